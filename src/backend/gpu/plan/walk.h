/* Ordering a problem's dimensions into the walks of kernels/arguments.h. */
#ifndef EK_BACKEND_GPU_PLAN_WALK_H
#define EK_BACKEND_GPU_PLAN_WALK_H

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

/* A walk follows `first`'s memory until it has covered a run of so many bytes, then `second`'s
 * likewise, and from there `last`'s. So a few dozen neighbouring positions touch whole runs of
 * both. If C is "abc" and A is "acb", runs of 8 elements give the axes c(8), b(8), c(the rest),
 * b(the rest) and a. */
typedef struct {
    ek_dimension_set dimensions;
    int first, second, last;
    int64_t first_run_bytes, second_run_bytes;
} ek_walk_order;

static inline ek_walk_order ek_order_of(ek_dimension_set dimensions, int operand) {
    return (ek_walk_order){dimensions, operand, operand, operand, 0, 0};
}

/* Sets one of the walks, as one partition, and appends its axes. */
void ek_add_walk(ek_gpu_arguments *arguments, int walk, const ek_problem *problem,
                 ek_walk_order order);

/* The walk of sum.cl: takes a run of at most `longest` terms off an operand's innermost dimension
 * of the sum, and walks over the rest. */
void ek_add_runs(ek_gpu_arguments *arguments, const ek_problem *problem, int operand,
                 int64_t longest);

/* The longest vector, of at most `most` elements, that an operand has at every position of a walk
 * that is a multiple of its length. See aligned_bytes() in kernels/walk.cl. */
int32_t ek_vector_along(const ek_gpu_arguments *arguments, int walk, int operand, int64_t most);

/* Once the walks, their partitions and their steps are settled. */
void ek_set_reciprocals(ek_gpu_arguments *arguments);

#endif
