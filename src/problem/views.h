/* The rules of slicing, transposing and reshaping, for tensors and for expressions alike. */
#ifndef EK_PROBLEM_VIEWS_H
#define EK_PROBLEM_VIEWS_H

#include "base/error.h"

#include <einkern/view.h>

#include <stdbool.h>

enum { EK_NO_INDEX = -1 };

/* The position along an input's axis is start + step * index. A negative start counts from the end.
 */
typedef struct {
    int64_t index, start, step;
} ek_axis_map;

/* Makes an axis of some rank count from the start, or fails. */
ek_status ek_resolve_axis(int32_t axis, int rank, int *resolved);

/* Gives the axes of a transposition, counted from the start. NULL reverses them. */
ek_status ek_read_permutation(const int32_t *axes, int rank, int order[EK_MAX_RANK]);

/* Fails unless the first `count` positions of an axis map are all inside an axis. */
ek_status ek_check_positions(ek_axis_map axis_map, int64_t count, int axis, int64_t extent);

/* Two shapes with as many elements, and not with none. */
typedef struct {
    int from_rank, to_rank;
    const int64_t *from, *to;
} ek_reshape;

/* The fewest neighbouring axes of the old shape that have the same elements as some of the new.
 * From (6, 1, 4, 5) to (2, 3, 20), they are (6) and (2, 3); (1) and none; and (4, 5) and (20). */
typedef struct {
    int from, from_end, to, to_end;
} ek_regrouping;

/* Goes on from a regrouping that is all zero at first. Returns false after the last. */
bool ek_next_regrouping(const ek_reshape *reshape, ek_regrouping *axes);

/* Gives the new axes of a regrouping their strides. Returns false if its old axes do not lie as one
 * would, so that it takes a copy. An old axis along which only one position is used has no say:
 * `counts` has how many are. */
bool ek_regroup_strides(const ek_reshape *reshape, ek_regrouping axes, const int64_t *counts,
                        const int64_t *old_strides, int64_t *strides);

#endif
