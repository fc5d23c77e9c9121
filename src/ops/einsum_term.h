/* Fitting a spec's terms to the inputs' axes, and what to say when they do not fit.
 *
 * An ellipsis that stands for n axes is spelt out as the labels -n to -1. That aligns the inputs'
 * ellipses at their last axes, as broadcasting does, and sorts them before all other labels, as an
 * implicit output does. */
#ifndef EK_OPS_EINSUM_TERM_H
#define EK_OPS_EINSUM_TERM_H

#include "ops/einsum_spec.h"
#include "problem/layout.h"

/* The first of the labels that an entry of a term stands for. The last is the entry itself, since
 * EK_ELLIPSIS is -1. */
static inline int64_t ek_first_label(int32_t entry, int ellipsis_rank) {
    return entry == EK_ELLIPSIS ? -ellipsis_rank : entry;
}

/* The axes that a term's labels leave over. */
static inline int ek_ellipsis_rank(const ek_term *term, const ek_view *view) {
    return view->rank - (term->count - term->has_ellipsis);
}

/* Sets the error for a term that does not fit its input's rank, and points at the first label that
 * has no axis, or else at where one is missing. */
__attribute__((cold)) void ek_explain_rank(const ek_einsum_spec *spec, const ek_view *view,
                                           int input);

/* Checks an input's shape, and its rank against its term. */
static inline ek_status ek_fit_term(const ek_einsum_spec *spec, const ek_view *view, int input,
                                    int *ellipsis_rank) {
    EK_TRY(ek_check_shape(view, ek_input(input)));
    *ellipsis_rank = ek_ellipsis_rank(&spec->inputs[input], view);
    if (*ellipsis_rank == 0 || (*ellipsis_rank > 0 && spec->inputs[input].has_ellipsis))
        return EK_OK;
    ek_explain_rank(spec, view, input);
    return EK_ERROR_SHAPE;
}

typedef struct {
    int input, axis;
} ek_term_place;

/* Sets the error for two axes with one label whose extents do not go together. */
__attribute__((cold)) void ek_explain_mismatch(const ek_einsum_spec *spec, int32_t label,
                                               const ek_view *inputs, ek_term_place earlier,
                                               ek_term_place later);

static inline ek_status ek_refuse_dropped_ellipsis(const ek_einsum_spec *spec, int rank) {
    return EK_FAIL_AT(
        spec, &spec->output, 0, EK_ERROR_SPEC,
        "the output drops the ellipsis (\"...\"), which stands for %d %s: keep it, or "
        "use labels for what is to be summed",
        rank, rank == 1 ? "axis" : "axes");
}

/* Fails for the output's entry `i`, whose label is in the output twice or else is in no input. */
static inline ek_status ek_refuse_output_label(const ek_einsum_spec *spec, int i, bool twice) {
    return EK_FAIL_AT(spec, &spec->output, i, EK_ERROR_SPEC, "%s is in the output %s",
                      ek_spec_label_name(spec, spec->output.labels[i]).text,
                      twice ? "twice" : "but in no input");
}

#endif
