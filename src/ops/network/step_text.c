/* A step's spec, for people: in the caller's letters, or else in numbers. */
#include "ops/network/schedule.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ek_tree_schedule *schedule;
    bool lettered;
    char ellipsis[EK_MAX_RANK]; /* a letter for each of its axes, which are the first indices */
    char text[3 * (EK_MAX_RANK * sizeof "2147483647" + sizeof "->")];
} writer;

static bool is_label(const ek_network *network, char letter) {
    for (int i = 0; i < network->index_count; i++)
        if (network->indices[i].label == letter)
            return true;
    return false;
}

/* Gives the ellipsis letters that the spec does not use. Returns false if there are too few. */
static bool spell_ellipsis(const ek_network *network, char *letters) {
    const char *spare = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    for (int i = 0; i < network->index_count && network->indices[i].label < 0; i++) {
        while (*spare && is_label(network, *spare))
            spare++;
        if (!*spare)
            return false;
        letters[i] = *spare++;
    }
    return true;
}

static void write_indices(writer *out, int rank, const int32_t *indices) {
    for (int axis = 0; axis < rank; axis++) {
        const int32_t label = out->schedule->network->indices[indices[axis]].label;
        if (out->lettered)
            ek_append(out->text, sizeof out->text, "%c",
                      label < 0 ? out->ellipsis[indices[axis]] : (char)label);
        else
            ek_append(out->text, sizeof out->text, "%s%d", axis ? " " : "", label);
    }
}

/* The caller's tensors are shown with all their axes, as they were given. */
static void write_term(writer *out, const char *separator, int32_t operand) {
    const ek_tree_schedule *const schedule = out->schedule;
    const ek_network *const network = schedule->network;
    ek_append(out->text, sizeof out->text, "%s", separator);
    if (operand < network->inputs || operand == schedule->count - 1) {
        const ek_network_tensor *const tensor = &network->tensors[ek_min(operand, network->inputs)];
        write_indices(out, tensor->rank, tensor->indices);
    } else {
        const ek_layout *const layout = &schedule->operands[operand].layout;
        write_indices(out, layout->rank, layout->indices);
    }
}

ek_status ek_step_text(const ek_tree_schedule *schedule, int32_t result, char **text) {
    const ek_operand *const step = &schedule->operands[result];
    writer out = {.schedule = schedule};
    out.lettered = schedule->network->lettered && spell_ellipsis(schedule->network, out.ellipsis);
    for (int side = 0; side < step->operand_count; side++)
        write_term(&out, side ? "," : "", step->operands[side]);
    write_term(&out, "->", result);
    const size_t bytes = strlen(out.text) + 1;
    *text = malloc(bytes);
    EK_REQUIRE_MEMORY(*text, "a plan");
    memcpy(*text, out.text, bytes);
    return EK_OK;
}
