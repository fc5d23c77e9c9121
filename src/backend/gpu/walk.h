/* Ordering a problem's dimensions into the walks of kernels/arguments.h. */
#ifndef EK_BACKEND_GPU_WALK_H
#define EK_BACKEND_GPU_WALK_H

#include "backend/gpu/driver.h"

/* Some of a problem's dimensions, a bit for each. */
typedef uint64_t ek_dimension_set;

static inline ek_dimension_set ek_dimension_bit(int dimension) {
    return dimension < 0 ? 0 : (ek_dimension_set)1 << dimension;
}

/* Those whose roles are from `first` to `last`. */
ek_dimension_set ek_dimensions_of(const ek_problem *problem, ek_role first, ek_role last);

/* The one of them along which an operand has its smallest stride, or -1 if it moves along none. */
int ek_innermost_of(const ek_problem *problem, ek_dimension_set set, int operand);

/* Whether an operand's smallest stride of all is along one of them. */
bool ek_is_contiguous_along(const ek_problem *problem, ek_dimension_set set, int operand);

/* A walk follows `first`'s memory for `run` elements or a few more, and from there `second`'s. So a
 * few dozen neighbouring positions touch whole runs of both. */
typedef struct {
    ek_dimension_set dimensions;
    int first, second;
    int64_t run;
} ek_walk_order;

/* Sets one of the walks, as one piece, and appends its axes. */
void ek_add_walk(ek_gpu_arguments *arguments, int walk, const ek_problem *problem,
                 ek_walk_order order);

/* The walk of sum.cl: takes a run of at most `longest` terms off an operand's innermost dimension
 * of the sum, and walks over the rest. */
void ek_add_runs(ek_gpu_arguments *arguments, const ek_problem *problem, int operand,
                 int64_t longest);

#endif
