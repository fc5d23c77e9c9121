/* Hands a contraction's labels to the library, and gives them back their user's names. */
#include "equation.h"

#include "printable.h"
#include "spec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

outcome equation_create(equation *made, int32_t inputs, size_t labels) {
    made->inputs = inputs;
    made->terms = calloc((size_t)inputs + 1, sizeof *made->terms);
    made->labels = calloc(labels + 1, sizeof *made->labels);
    return made->terms && made->labels ? DONE : FAIL(FAILED, "out of memory");
}

outcome equation_from_spec(const char *spec, equation *made) {
    TRY(equation_create(made, count_inputs(spec), strlen(spec)));
    if (!(made->spec = strdup(spec)))
        return FAIL(FAILED, "out of memory");
    made->label_limit = CODE_POINTS;
    int32_t *next = made->labels;
    for (int32_t i = 0; i <= made->inputs; i++) {
        if (i == made->inputs && *spec == '-') {
            made->has_output = true;
            spec++;
        }
        made->terms[i].labels = next;
        for (int label; (label = next_label(&spec)); made->terms[i].count++)
            *next++ = label == ELLIPSIS ? EK_ELLIPSIS : label;
    }
    return DONE;
}

/* Closes a stream of open_memstream() and returns its text, or NULL if it could not be held. */
static char *take_text(FILE *stream, char **text) {
    const bool has_failed = ferror(stream);
    if (fclose(stream) == 0 && !has_failed)
        return *text;
    free(*text);
    return NULL;
}

static bool is_one_character(const char *name) {
    uint32_t character;
    return *name && !name[decode_character(name, &character)];
}

outcome equation_spell(equation *named) {
    for (int32_t label = 0; label < named->label_limit; label++)
        named->is_spaced |= !is_one_character(named->names[label]);
    char *text = NULL;
    size_t length;
    FILE *const stream = open_memstream(&text, &length);
    if (!stream)
        return FAIL(FAILED, "out of memory");
    for (int32_t i = 0; i <= named->inputs; i++) {
        fputs(i == 0 ? "" : i < named->inputs ? "," : "->", stream);
        for (int32_t axis = 0; axis < named->terms[i].count; axis++)
            fprintf(stream, "%s%s", axis > 0 && named->is_spaced ? " " : "",
                    named->names[named->terms[i].labels[axis]]);
    }
    named->spec = take_text(stream, &text);
    return named->spec ? DONE : FAIL(FAILED, "out of memory");
}

void equation_free(equation *unwanted) {
    for (int32_t label = 0; unwanted->names && label < unwanted->label_limit; label++)
        free(unwanted->names[label]);
    free(unwanted->names);
    free(unwanted->spec);
    free(unwanted->terms);
    free(unwanted->labels);
}

outcome equation_check(const equation *subject, ek_status status) {
    return status != EK_OK && subject->file ? FAIL(FAILED, "%s: %s", subject->file, ek_last_error())
                                            : check(status);
}

static ek_label_spec label_spec(const equation *named) {
    return (ek_label_spec){named->terms, &named->terms[named->inputs]};
}

outcome equation_shape_result(const equation *subject, operands *all) {
    const ek_label_spec labels = label_spec(subject);
    const ek_view *const inputs = operands_views(all);
    ek_shape *const shape = &all->result.shape;
    return equation_check(subject, subject->names
                                       ? ek_einsum_labels_shape(&labels, all->count, inputs, shape)
                                       : ek_einsum_shape(subject->spec, all->count, inputs, shape));
}

ek_status equation_plan(const equation *subject, const ek_view *inputs, const ek_view *output,
                        const ek_options *options, ek_plan **plan) {
    const ek_label_spec labels = label_spec(subject);
    return subject->names
               ? ek_einsum_labels_plan(&labels, subject->inputs, inputs, output, options, plan)
               : ek_einsum_plan(subject->spec, subject->inputs, inputs, output, options, plan);
}

ek_status equation_explain(const equation *subject, const ek_view *inputs, const ek_view *output,
                           const ek_options *options, ek_plan **plan) {
    const ek_label_spec labels = label_spec(subject);
    return subject->names
               ? ek_einsum_labels_explain(&labels, subject->inputs, inputs, output, options, plan)
               : ek_einsum_explain(subject->spec, subject->inputs, inputs, output, options, plan);
}

const char *equation_label_name(const equation *subject, int32_t label, ek_text *room) {
    if (subject->names)
        return subject->names[label];
    if (label < 0)
        snprintf(room->text, sizeof room->text, "...[%d]", label);
    else
        *room = label_text(label);
    return room->text;
}

/* With names, the library's spec is in numbers: "0 1,1 2->0 2". */
char *equation_step_spec(const equation *subject, const char *spec) {
    if (!subject->names)
        return strdup(spec);
    char *text = NULL;
    size_t length;
    FILE *const stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    for (char *end; *spec; spec++)
        if (isdigit((unsigned char)*spec)) {
            fputs(subject->names[strtol(spec, &end, 10)], stream);
            spec = end - 1;
        } else if (*spec != ' ' || subject->is_spaced) {
            fputc(*spec, stream);
        }
    return take_text(stream, &text);
}
