/* The labels of a contraction's operands. They come from a spec, in which a label is a code point,
 * or from a file that names them, and then a label is the number of its name. */
#ifndef CLI_EQUATION_H
#define CLI_EQUATION_H

#include "tensor.h"

/* It owns what it points to, but for `file`. The zero value is empty. */
typedef struct equation {
    const char *file; /* that it was read from, or NULL */
    char *spec;       /* with names, only for showing */
    int32_t inputs;
    ek_labels *terms;    /* the inputs', then the output's */
    int32_t *labels;     /* that the terms point into */
    bool has_output;     /* else the result has the labels that appear once */
    int32_t label_limit; /* every label is below it */
    char **names;        /* one for each label, or NULL */
    bool is_spaced;      /* whether a spec needs spaces between the names */
} equation;

/* Makes room for the terms of so many inputs and an output, with so many labels in all. */
outcome equation_create(equation *made, int32_t inputs, size_t labels);

/* The spec need not be sound. */
outcome equation_from_spec(const char *spec, equation *made);

/* Sets `spec` and `is_spaced`, once the terms and the names are there. */
outcome equation_spell(equation *named);

void equation_free(equation *unwanted);

/* As check(), but an error is blamed on the file, if there is one. */
outcome equation_check(const equation *subject, ek_status status);

/* Sets the shape of the result from those of the inputs. */
outcome equation_shape_result(const equation *subject, operands *all);

/* These call their namesakes in plan.h, for a spec or for labels. */
ek_status equation_plan(const equation *subject, const ek_view *inputs, const ek_view *output,
                        const ek_options *options, ek_plan **plan);
ek_status equation_explain(const equation *subject, const ek_view *inputs, const ek_view *output,
                           const ek_options *options, ek_plan **plan);

/* The user's name for a label of the plan's, which may be written to `room`. */
const char *equation_label_name(const equation *subject, int32_t label, ek_text *room);

/* A step's spec with the user's names, from malloc(), or NULL if memory runs out. */
char *equation_step_spec(const equation *subject, const char *spec);

#endif
