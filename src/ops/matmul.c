/* NumPy's matmul: stacks of matrices, or vectors, with leading axes that broadcast. */
#include "base/error.h"
#include "ops/contraction.h"
#include "problem/layout.h"
#include "problem/shape.h"
#include "runtime/execute.h"

#include <einkern/expr.h>

__attribute__((cold, noinline)) static void explain_mismatch(const char *what, const ek_view *left,
                                                             int left_axis, const ek_view *right,
                                                             int right_axis) {
    ek_set_error("cannot multiply shapes %s and %s: %s has extent %s on axis %d of %s, but %s on "
                 "axis %d of %s",
                 ek_format_shape(left->rank, left->shape).text,
                 ek_format_shape(right->rank, right->shape).text, what,
                 ek_format_extent(left->shape[left_axis]).text, left_axis,
                 ek_operand_name(EK_A).text, ek_format_extent(right->shape[right_axis]).text,
                 right_axis, ek_operand_name(EK_B).text);
}

static ek_status check_operand(const ek_view *view, int operand) {
    EK_TRY(ek_check_shape(view, operand));
    if (view->rank < 1)
        return EK_FAIL(EK_ERROR_SHAPE, "%s has rank 0, but matmul needs a vector or a matrix",
                       ek_operand_name(operand).text);
    return EK_OK;
}

/* The stacks are aligned at their last axes, and the shorter has extents of 1 before its first. */
static ek_status keep_stack(ek_contraction *contraction, const ek_view *left,
                            const ek_view *right) {
    for (int from_end = (int)ek_max(left->rank, right->rank); from_end > 2; from_end--) {
        const int l = left->rank - from_end, r = right->rank - from_end;
        ek_index index = {.axes = {l < 0 ? 0 : ek_axis(l), r < 0 ? 0 : ek_axis(r)}};
        if (!ek_broadcast(l < 0 ? 1 : left->shape[l], r < 0 ? 1 : right->shape[r], &index.extent)) {
            explain_mismatch("the batch", left, l, right, r);
            return EK_ERROR_SHAPE;
        }
        ek_contraction_keep(contraction, index);
    }
    return EK_OK;
}

ek_status ek_analyse_matmul(const ek_view *left, const ek_view *right,
                            ek_contraction *contraction) {
    EK_TRY(check_operand(left, EK_A));
    EK_TRY(check_operand(right, EK_B));
    const int m = left->rank - 2, left_k = left->rank - 1;
    const int n = right->rank - 1, right_k = right->rank == 1 ? 0 : right->rank - 2;
    if (left->shape[left_k] != right->shape[right_k]) {
        explain_mismatch("the sum", left, left_k, right, right_k);
        return EK_ERROR_SHAPE;
    }

    ek_contraction_begin(contraction, left, right);
    EK_TRY(keep_stack(contraction, left, right));
    if (left->rank > 1)
        ek_contraction_keep(contraction, (ek_index){left->shape[m], {ek_axis(m), 0}});
    if (right->rank > 1)
        ek_contraction_keep(contraction, (ek_index){right->shape[n], {0, ek_axis(n)}});
    ek_contraction_sum(contraction,
                       (ek_index){left->shape[left_k], {ek_axis(left_k), ek_axis(right_k)}});
    return EK_OK;
}

__attribute__((noinline)) static ek_status run_general(const ek_view *left, const ek_view *right,
                                                       const ek_view *output,
                                                       const ek_options *options) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_matmul(left, right, &contraction));
    return ek_contraction_run(&contraction, output, options);
}

ek_status ek_matmul(const ek_view *left, const ek_view *right, const ek_view *output,
                    const ek_options *options) {
    ek_status status;
    return ek_execute_matrices(left, right, output, options, &status)
               ? status
               : run_general(left, right, output, options);
}

ek_status ek_matmul_plan(const ek_view *left, const ek_view *right, const ek_view *output,
                         const ek_options *options, ek_plan **plan) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_matmul(left, right, &contraction));
    return ek_contraction_plan(&contraction, output, options, plan);
}

ek_status ek_matmul_shape(const ek_view *left, const ek_view *right, ek_shape *result) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_matmul(left, right, &contraction));
    return ek_contraction_shape(&contraction, result);
}
