/* XLA's DotGeneral: a contraction given by lists of batch and contracting axes, and its sizes. */
#include "base/dtype.h"
#include "base/error.h"
#include "ops/contraction.h"
#include "problem/layout.h"
#include "problem/shape.h"

#include <einkern/expr.h>

#include <inttypes.h>

static int resolve_axis(int32_t axis, const ek_view *view) {
    return axis < 0 ? axis + view->rank : axis;
}

/* Checks one operand's axes in a list of pairs, and adds them to `listed`. `kind` is the list's
 * name. */
static ek_status claim_axes(const char *kind, int32_t count, const int32_t *axes,
                            const ek_view *view, int operand, ek_axis_set *listed) {
    if (count > 0 && !axes)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the %s axes of %s are NULL", kind,
                       ek_operand_name(operand).text);
    for (int i = 0; i < count; i++) {
        const int axis = resolve_axis(axes[i], view);
        if (axis < 0 || axis >= view->rank)
            return EK_FAIL(EK_ERROR_SPEC, "%s axis %d is out of range for %s, which has rank %d",
                           kind, axes[i], ek_operand_name(operand).text, view->rank);
        if (*listed & ek_axis(axis))
            return EK_FAIL(EK_ERROR_SPEC, "axis %d of %s is listed again, as %s axis %d", axis,
                           ek_operand_name(operand).text, kind, axes[i]);
        *listed |= ek_axis(axis);
    }
    return EK_OK;
}

static ek_status check_pairs(const char *kind, const ek_axis_pairs *pairs, const ek_view *left,
                             const ek_view *right, ek_axis_set listed[2]) {
    if (pairs->count < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the count of %s axes is %d", kind, pairs->count);
    EK_TRY(claim_axes(kind, pairs->count, pairs->left, left, EK_A, &listed[EK_A]));
    EK_TRY(claim_axes(kind, pairs->count, pairs->right, right, EK_B, &listed[EK_B]));
    for (int i = 0; i < pairs->count; i++) {
        const int l = resolve_axis(pairs->left[i], left), r = resolve_axis(pairs->right[i], right);
        if (left->shape[l] != right->shape[r])
            return EK_FAIL(EK_ERROR_SHAPE,
                           "%s pair %d has extent %s on axis %d of %s, but %s on axis %d of %s",
                           kind, i, ek_format_extent(left->shape[l]).text, l,
                           ek_operand_name(EK_A).text, ek_format_extent(right->shape[r]).text, r,
                           ek_operand_name(EK_B).text);
    }
    return EK_OK;
}

static ek_index pair_index(const ek_axis_pairs *pairs, int i, const ek_view *left,
                           const ek_view *right) {
    const int l = resolve_axis(pairs->left[i], left), r = resolve_axis(pairs->right[i], right);
    return (ek_index){left->shape[l], {ek_axis(l), ek_axis(r)}};
}

ek_status ek_analyse_dot_general(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                                 ek_contraction *contraction) {
    EK_REQUIRE(axes);
    EK_TRY(ek_check_shape(left, EK_A));
    EK_TRY(ek_check_shape(right, EK_B));
    ek_axis_set listed[2] = {0, 0};
    EK_TRY(check_pairs("contracting", &axes->contracting, left, right, listed));
    EK_TRY(check_pairs("batch", &axes->batch, left, right, listed));

    ek_contraction_begin(contraction, left, right);
    for (int i = 0; i < axes->batch.count; i++)
        ek_contraction_keep(contraction, pair_index(&axes->batch, i, left, right));
    for (int axis = 0; axis < left->rank; axis++)
        if (!(listed[EK_A] & ek_axis(axis)))
            ek_contraction_keep(contraction, (ek_index){left->shape[axis], {ek_axis(axis), 0}});
    for (int axis = 0; axis < right->rank; axis++)
        if (!(listed[EK_B] & ek_axis(axis)))
            ek_contraction_keep(contraction, (ek_index){right->shape[axis], {0, ek_axis(axis)}});
    for (int i = 0; i < axes->contracting.count; i++)
        ek_contraction_sum(contraction, pair_index(&axes->contracting, i, left, right));
    return EK_OK;
}

ek_status ek_dot_general(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                         const ek_view *output, const ek_options *options) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_dot_general(axes, left, right, &contraction));
    return ek_contraction_run(&contraction, output, options);
}

ek_status ek_dot_general_plan(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                              const ek_view *output, const ek_options *options, ek_plan **plan) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_dot_general(axes, left, right, &contraction));
    return ek_contraction_plan(&contraction, output, options, plan);
}

ek_status ek_dot_general_shape(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                               ek_shape *result) {
    ek_contraction contraction;
    EK_TRY(ek_analyse_dot_general(axes, left, right, &contraction));
    return ek_contraction_shape(&contraction, result);
}

static ek_role role_of(const ek_contraction *contraction, int i) {
    const ek_axis_set *const axes = contraction->indices[i].axes;
    if (i >= contraction->result_rank)
        return EK_K;
    return !axes[EK_B] ? EK_M : !axes[EK_A] ? EK_N : EK_BATCH;
}

/* The extents of the indices in one role, in order, and their product. */
static ek_status measure_role(const ek_contraction *contraction, ek_role role, ek_shape *shape,
                              int64_t *size) {
    static const char *const names[] = {[EK_BATCH] = "batch",
                                        [EK_M] = "left cross",
                                        [EK_N] = "right cross",
                                        [EK_K] = "contracting"};
    shape->rank = 0;
    for (int i = 0; i < contraction->count; i++)
        if (role_of(contraction, i) == role)
            shape->extents[shape->rank++] = contraction->indices[i].extent;
    if (!ek_checked_product(shape->rank, shape->extents, size))
        return EK_FAIL(EK_ERROR_OVERFLOW,
                       "the product of the %s extents %s does not fit in 64 bits", names[role],
                       ek_format_shape(shape->rank, shape->extents).text);
    return EK_OK;
}

/* Fills in the flops and the bytes from the rest. */
static ek_status count_costs(ek_dot_sizes *sizes, ek_dtype output_dtype) {
    const int64_t batch = sizes->batch, m = sizes->left_cross, n = sizes->right_cross,
                  k = sizes->contracting;
    const int64_t flops[] = {2, batch, m, n, k};
    if (!ek_checked_product(EK_COUNT_OF(flops), flops, &sizes->flops))
        return EK_FAIL(EK_ERROR_OVERFLOW,
                       "the FLOPs, 2 * %" PRId64 " * %" PRId64 " * %" PRId64 " * %" PRId64
                       ", do not fit in 64 bits",
                       batch, m, n, k);

    const int64_t factors[EK_OPERANDS][4] = {
        [EK_A] = {batch, m, k, ek_size_of(sizes->left_cross_shape.dtype)},
        [EK_B] = {batch, k, n, ek_size_of(sizes->right_cross_shape.dtype)},
        [EK_C] = {batch, m, n, ek_size_of(output_dtype)}};
    sizes->bytes = 0;
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        int64_t bytes;
        if (!ek_checked_product(EK_COUNT_OF(factors[operand]), factors[operand], &bytes) ||
            !ek_checked_add(sizes->bytes, bytes, &sizes->bytes))
            return EK_FAIL(EK_ERROR_OVERFLOW, "the operands' bytes do not fit in 64 bits");
    }
    return EK_OK;
}

ek_status ek_dot_general_sizes(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                               ek_dtype output_dtype, ek_dot_sizes *sizes) {
    EK_REQUIRE(sizes);
    ek_contraction contraction;
    EK_TRY(ek_analyse_dot_general(axes, left, right, &contraction));
    if (output_dtype == EK_DTYPE_AUTO)
        output_dtype = ek_dtype_promote(left->dtype, right->dtype);
    if (!ek_is_dtype(output_dtype))
        return EK_FAIL(EK_ERROR_DTYPE, "the output has the unknown type %d", (int)output_dtype);

    ek_dot_sizes found = {.left_cross_shape.dtype = left->dtype,
                          .right_cross_shape.dtype = right->dtype};
    ek_shape unreported;
    EK_TRY(measure_role(&contraction, EK_BATCH, &unreported, &found.batch));
    EK_TRY(measure_role(&contraction, EK_M, &found.left_cross_shape, &found.left_cross));
    EK_TRY(measure_role(&contraction, EK_N, &found.right_cross_shape, &found.right_cross));
    EK_TRY(measure_role(&contraction, EK_K, &unreported, &found.contracting));
    EK_TRY(count_costs(&found, output_dtype));
    *sizes = found;
    return EK_OK;
}
