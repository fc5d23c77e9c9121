/* A step's spec, for people: in the caller's letters, or else in numbers. */
#include "ops/network/network.h"

typedef struct {
    const ek_compiled_tree *tree;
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

static void write_index(writer *out, int axis, int32_t index) {
    const int32_t label = out->tree->network->indices[index].label;
    if (out->lettered)
        ek_append(out->text, sizeof out->text, "%c",
                  label < 0 ? out->ellipsis[index] : (char)label);
    else
        ek_append(out->text, sizeof out->text, "%s%d", axis ? " " : "", label);
}

/* The caller's tensors are shown with all their axes, as they were given. */
static void write_term(writer *out, const char *separator, int32_t operand) {
    const ek_network *const network = out->tree->network;
    ek_append(out->text, sizeof out->text, "%s", separator);
    if (operand < network->inputs || operand == ek_root_of(out->tree)) {
        const ek_network_tensor *const tensor = &network->tensors[ek_min(operand, network->inputs)];
        for (int axis = 0; axis < tensor->rank; axis++)
            write_index(out, axis, tensor->indices[axis]);
    } else {
        const ek_layout *const layout = &out->tree->operands[operand].layout;
        for (int axis = 0; axis < layout->rank; axis++)
            write_index(out, axis, layout->axes[axis].index);
    }
}

ek_status ek_step_text(const ek_compiled_tree *tree, int32_t result, const char **text) {
    writer out = {.tree = tree};
    out.lettered = tree->network->lettered && spell_ellipsis(tree->network, out.ellipsis);
    write_term(&out, "", tree->operands[result].sources[0]);
    write_term(&out, ",", tree->operands[result].sources[1]);
    write_term(&out, "->", result);
    return ek_arena_copy_text(tree->arena, out.text, text);
}
