/* What every sliced script needs: the tree of one slice, and loops that move it from slice to
 * slice.
 *
 * Intermediates are laid out once, for slices of the full width. An index whose last range is
 * shorter gets that range a loop of its own, with the same layouts and smaller problems. */
#ifndef EK_COMPILE_TREE_SLICES_H
#define EK_COMPILE_TREE_SLICES_H

#include "compile/tree/tree.h"

typedef struct {
    ek_compiled_tree *tree; /* whose network is that of a slice */
    const ek_sliced_order *order;
    const ek_network *whole;
    ek_network_index *indices; /* with the extents of the slice whose steps are being added */
} ek_slicing;

/* Makes a tree that of one slice, and cuts its inputs and its output. */
ek_status ek_begin_slicing(ek_compiled_tree *tree, const ek_sliced_order *order,
                           ek_slicing *slicing);

/* Makes the layout of a whole tensor that of its first slice, and sets its cuts. */
ek_status ek_cut_operand(const ek_slicing *slicing, ek_operand *operand);

/* The loops over some of the cuts. */
typedef struct {
    int axis_count, term_axes;      /* the output stands still along the first */
    int cuts[EK_MAX_SLICED_LABELS]; /* by axis */
    /* The present loop, and by axis the range that it begins with. */
    ek_loop_nest *nest;
    int64_t firsts[EK_MAX_SLICED_LABELS];
} ek_slice_loops;

/* Begins the loop of that number, with an empty body, and gives the slice its extents. After the
 * last, the nest is NULL and the slice has the full widths again. */
ek_status ek_begin_slice_loop(const ek_slicing *slicing, unsigned number, int32_t most_inputs,
                              ek_slice_loops *loops);

/* Gives a tensor's strides along the axes of the present loop, and moves it to the first turn.
 * `cut_strides` is as in ek_operand. */
ek_status ek_follow_loop(const ek_slicing *slicing, const ek_slice_loops *loops,
                         const int64_t *cut_strides, ek_buffer_ref *ref, const int64_t **strides);

/* Makes a tensor an input of the present loop, and gives the buffer that the body knows it by. */
ek_status ek_pass_into_loop(const ek_slicing *slicing, const ek_slice_loops *loops,
                            const int64_t *cut_strides, ek_buffer_ref ref, ek_buffer **slot);

#endif
