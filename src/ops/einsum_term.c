/* The messages for terms that do not fit their inputs. */
#include "ops/einsum_term.h"

#include "problem/shape.h"

#include <einkern/expr.h>

void ek_explain_rank(const ek_einsum_spec *spec, const ek_view *view, int input) {
    const ek_term *const term = &spec->inputs[input];
    const int named = term->count - term->has_ellipsis;
    ek_set_error("input %d has rank %d, with shape %s, but the spec gives it %d label%s", input,
                 view->rank, ek_format_shape(view->rank, view->shape).text, named,
                 named == 1 ? "" : "s");
    int i = 0;
    for (int axes = view->rank; i < term->count; i++)
        if (term->labels[i] != EK_ELLIPSIS && axes-- == 0)
            break;
    ek_spec_point_at(spec, term, i);
}

void ek_explain_mismatch(const ek_einsum_spec *spec, int32_t label, const ek_view *inputs,
                         ek_term_place earlier, ek_term_place later) {
    ek_set_error("%s has extent %s on axis %d of input %d, but %s on axis %d of input %d",
                 label < 0 ? "the ellipsis" : ek_spec_label_name(spec, label).text,
                 ek_format_extent(inputs[earlier.input].shape[earlier.axis]).text, earlier.axis,
                 earlier.input, ek_format_extent(inputs[later.input].shape[later.axis]).text,
                 later.axis, later.input);
}
