/* The rules of views. */
#include "problem/views.h"

#include "base/arithmetic.h"

#include <inttypes.h>

ek_status ek_resolve_axis(int32_t axis, int rank, int *resolved) {
    if (axis < -rank || axis >= rank)
        return EK_FAIL(EK_ERROR_SPEC, "axis %d is out of range for rank %d", axis, rank);
    *resolved = axis < 0 ? axis + rank : axis;
    return EK_OK;
}

ek_status ek_read_permutation(const int32_t *axes, int rank, int order[EK_MAX_RANK]) {
    uint64_t listed = 0;
    for (int i = 0; i < rank; i++) {
        EK_TRY(ek_resolve_axis(axes ? axes[i] : rank - 1 - i, rank, &order[i]));
        if (listed >> order[i] & 1)
            return EK_FAIL(EK_ERROR_SPEC, "axis %d is listed twice", order[i]);
        listed |= UINT64_C(1) << order[i];
    }
    return EK_OK;
}

ek_status ek_check_positions(ek_axis_map axis_map, int64_t count, int axis, int64_t extent) {
    const int64_t first = axis_map.start < 0 ? axis_map.start + extent : axis_map.start;
    int64_t last;
    if (count == 0 ||
        (first >= 0 && first < extent && ek_checked_multiply(count - 1, axis_map.step, &last) &&
         ek_checked_add(first, last, &last) && last >= 0 && last < extent))
        return EK_OK;
    if (axis_map.index == EK_NO_INDEX)
        return EK_FAIL(EK_ERROR_SHAPE,
                       "position %" PRId64 " is outside axis %d, which has extent %" PRId64,
                       axis_map.start, axis, extent);
    return EK_FAIL(EK_ERROR_SHAPE,
                   "%" PRId64 " positions from %" PRId64 ", %" PRId64
                   " apart, reach outside axis %d, which has extent %" PRId64,
                   count, axis_map.start, axis_map.step, axis, extent);
}

bool ek_next_regrouping(const ek_reshape *reshape, ek_regrouping *axes) {
    const int64_t *const from = reshape->from, *const to = reshape->to;
    axes->from = axes->from_end;
    axes->to = axes->to_end;
    if (axes->from < reshape->from_rank && from[axes->from] == 1) {
        axes->from_end++;
    } else if (axes->to < reshape->to_rank && to[axes->to] == 1) {
        axes->to_end++;
    } else if (axes->from < reshape->from_rank) {
        for (int64_t have = from[axes->from_end++], want = to[axes->to_end++]; have != want;)
            if (have < want)
                have *= from[axes->from_end++];
            else
                want *= to[axes->to_end++];
    }
    return axes->from_end > axes->from || axes->to_end > axes->to;
}

bool ek_regroup_strides(const ek_reshape *reshape, ek_regrouping axes, const int64_t *counts,
                        const int64_t *old_strides, int64_t *strides) {
    const int64_t unit = axes.from_end > axes.from ? old_strides[axes.from_end - 1] : 0;
    int64_t weight = 1;
    for (int axis = axes.from_end - 1; axis >= axes.from; weight *= reshape->from[axis--])
        if (counts[axis] > 1 && old_strides[axis] != unit * weight)
            return false;
    weight = 1;
    for (int axis = axes.to_end - 1; axis >= axes.to; weight *= reshape->to[axis--])
        strides[axis] = unit * weight;
    return true;
}
