/* Einsum specs, from text or from numbers, for any number of inputs. Nothing here knows a shape. */
#ifndef EK_OPS_EINSUM_SPEC_H
#define EK_OPS_EINSUM_SPEC_H

#include "base/error.h"

#include <einkern/contract.h>
#include <einkern/units.h>

/* The longest term: a label for every axis, and an ellipsis that stands for no axes. */
#define EK_MAX_TERM (EK_MAX_RANK + 1)

/* One operand's labels. A character's label is its code point. */
typedef struct {
    int count;                   /* with the ellipsis */
    bool has_ellipsis;           /* EK_ELLIPSIS is among the labels, once */
    int32_t labels[EK_MAX_TERM]; /* at most EK_MAX_RANK others */
    /* Where each label is in the text, and then where the term ends. Not set without a text. */
    size_t positions[EK_MAX_TERM + 1];
} ek_term;

typedef struct {
    const char *text; /* NULL if the spec came as numbers */
    int count;
    ek_term *inputs;
    bool has_output;
    ek_term output;
} ek_einsum_spec;

/* Each reads a spec for `count` inputs, at least one, into `terms`, which has room for that many.
 * The spec points to `terms` and `text`. */
ek_status ek_spec_from_text(const char *text, int count, ek_term *terms, ek_einsum_spec *spec);
ek_status ek_spec_from_labels(const ek_label_spec *labels, int count, ek_term *terms,
                              ek_einsum_spec *spec);

/* Whether a label of a text can be shown as it is, and its UTF-8. */
bool ek_is_printable_label(int32_t label);
ek_text ek_label_text(int32_t label);

/* How messages name a label: "label 'j'", or in a spec of numbers "label 7". */
__attribute__((cold)) ek_text ek_spec_label_name(const ek_einsum_spec *spec, int32_t label);

/* Adds to the last error the spec's text, if it has one, with a caret under a term's label `i`, or
 * with i = term->count under its end. */
__attribute__((cold)) void ek_spec_point_at(const ek_einsum_spec *spec, const ek_term *term, int i);

/* EK_FAIL, for a fault that has a place in the spec. */
#define EK_FAIL_AT(spec, term, i, status, ...)                                                     \
    (ek_set_error(__VA_ARGS__), ek_spec_point_at(spec, term, i), (status))

static inline ek_status ek_check_input_count(int32_t count) {
    if (count < 1)
        return EK_FAIL(EK_ERROR_ARGUMENT, "einsum needs an input, but `count` is %d", count);
    if (count > EK_MAX_INPUTS)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "einsum takes at most %d inputs, not %d",
                       EK_MAX_INPUTS, count);
    return EK_OK;
}

#endif
