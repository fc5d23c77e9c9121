/* What a structure tag changes in a schedule's blocks. A symmetric input is mirrored as it is
 * packed. Of a triangular output, blocks and tiles on the far side of the diagonal are left out,
 * and those that it runs through are computed aside and merged. */
#ifndef EK_BACKEND_CPU_RUN_STRUCTURE_H
#define EK_BACKEND_CPU_RUN_STRUCTURE_H

#include "backend/cpu/run/block.h"
#include "problem/routine.h"

static inline bool ek_is_outside_triangle(const ek_problem *problem, const ek_box *box) {
    return ek_has_structure(problem, EK_C) &&
           (problem->structure.is_upper ? box->diagonal >= box->extents[EK_AT_N]
                                        : box->diagonal + box->extents[EK_AT_M] <= 0);
}

void ek_pack_mirroring(const ek_worker *worker, int input, char *buffer, const char *from);

/* `outer` for one tile's rows of a triangular C, the first of which is `row` of its block. */
void ek_multiply_trapezoid(const ek_worker *worker, const ek_block *rows, int64_t row);

/* C = beta * C within its triangle, plus the dense parts of a split sum that start at `sums`. */
void ek_merge_triangles(const ek_isa *isa, const ek_problem *problem, const ek_call *call,
                        const char *sums, int64_t parts);

/* Runs a tiny product by the direct strategy, with a general square on the stack standing in for
 * the operand that has a structure. Returns false if it has done nothing. */
bool ek_try_whole_square(const ek_device *device, const ek_problem *problem, const ek_call *call);

#endif
