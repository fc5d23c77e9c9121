/* The first choices about a problem: how much work it is, and which index runs along the vectors.
 */
#ifndef EK_BACKEND_CPU_PLAN_STRATEGY_H
#define EK_BACKEND_CPU_PLAN_STRATEGY_H

#include "backend/cpu/isa.h"
#include "backend/cpu/sizes.h"

/* Named for the kernels in isa.h. Their lanes run along N, K and the batch. */
typedef enum { EK_FORM_OUTER, EK_FORM_DOT, EK_FORM_LANES } ek_form;

/* What all planning looks at. */
typedef struct {
    const ek_sizes *sizes;
    const ek_isa *isa;
    ek_trace *trace; /* may be NULL */
} ek_planner;

static inline int64_t ek_planner_size(const ek_planner *planner, int index) {
    return ek_size_value(planner->sizes, index);
}

static inline bool ek_planner_reaches(const ek_planner *planner, int threshold, int64_t quantity) {
    return ek_reaches(planner->sizes, threshold, quantity, planner->trace);
}

/* The bytes that may be counted on to stay in a cache. */
static inline int64_t ek_room_in(const ek_planner *planner, int cache) {
    return ek_max(
        ek_planner_size(planner, cache) * ek_planner_size(planner, CPU_CACHE_PERCENT) / 100, 1);
}

enum { EK_BYTES_PER_CYCLE = 16 };

/* The cycles that one core needs, at two vector multiply-adds a cycle and then so many bytes. */
static inline int64_t ek_work_of(const ek_isa *isa, ek_dtype dtype, int64_t products,
                                 int64_t elements) {
    const int64_t size = ek_size_of(dtype);
    const int64_t computed = ek_saturating_multiply(products, size << ek_is_complex(dtype));
    return 1 + (computed >> __builtin_ctz(2 * (unsigned)isa->vector_bytes)) +
           (int64_t)((uint64_t)ek_saturating_multiply(elements, size) / EK_BYTES_PER_CYCLE);
}

static inline int64_t ek_estimate_work(const ek_isa *isa, const ek_problem *problem) {
    const int64_t batch = problem->extent[EK_BATCH], m = problem->extent[EK_M];
    const int64_t n = problem->extent[EK_N], k = problem->extent[EK_K];
    return ek_work_of(isa, problem->accumulator, batch * m * n * k,
                      batch * (m * k + (problem->inputs == 2 ? k * n : 0) + m * n));
}

/* Given the costs of costs.h. Only a trace needs the division. */
static inline bool ek_prefers_dot(const ek_planner *planner, int64_t outer_cost, int64_t dot_cost) {
    return planner->trace
               ? ek_planner_reaches(planner, CPU_DOT_MIN_PERCENT, 100 * outer_cost / dot_cost)
               : 100 * outer_cost >= ek_saturating_multiply(
                                         ek_planner_size(planner, CPU_DOT_MIN_PERCENT), dot_cost);
}

/* How many of `most` threads so much work deserves. */
int32_t ek_count_threads(const ek_planner *planner, int64_t work, int32_t most);

/* Rows this far apart fall in only one of every so many sets of L1. */
int64_t ek_crowding(int64_t step_bytes);

ek_form ek_choose_form(const ek_planner *planner, const ek_problem *problem);

/* Whether a batch is better taken in one call of a kernel than product by product. */
bool ek_prefers_whole_batch(const ek_planner *planner, const ek_problem *problem);

static inline int64_t ek_operand_bytes(const ek_problem *problem, int operand) {
    return ek_saturating_multiply(ek_problem_elements(problem, operand),
                                  ek_size_of(problem->dtype[operand]));
}

/* Of two operands the one with more bytes, or else the first. */
int ek_larger_of(const ek_problem *problem, int first, int second);

int ek_largest_operand(const ek_problem *problem);

/* The dimension with an operand's smallest stride, or -1 if the operand is one element. */
int ek_innermost(const ek_problem *problem, int operand);

/* For the outer form: whether vectors should run along M instead, so that A and B change places. */
bool ek_prefers_m(const ek_isa *isa, const ek_problem *problem);

#endif
