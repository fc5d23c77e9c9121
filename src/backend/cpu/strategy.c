/* The first choices about a problem. */
#include "backend/cpu/strategy.h"

#include "backend/cpu/sizes.h"
#include "base/memory.h"

int32_t ek_count_threads(const ek_planner *planner, int64_t work, int32_t most) {
    if (!ek_planner_reaches(planner, CPU_THREADS_MIN_WORK, work))
        return 1;
    return (int32_t)ek_min(most, 1 + work / ek_planner_size(planner, CPU_THREADS_MIN_WORK));
}

int64_t ek_crowding(int64_t step_bytes) {
    return ek_max(ek_min(step_bytes & -step_bytes, EK_PAGE) / EK_CACHE_LINE / 4, 1);
}

int ek_innermost(const ek_problem *problem, int operand) {
    int innermost = -1;
    int64_t smallest = INT64_MAX;
    for (int d = 0; d < problem->rank; d++) {
        const int64_t stride = ek_abs(problem->dimensions[d].stride[operand]);
        if (stride != 0 && stride < smallest) {
            innermost = d;
            smallest = stride;
        }
    }
    return innermost;
}

static bool runs_along(const ek_problem *problem, int operand, ek_role role) {
    const int innermost = ek_innermost(problem, operand);
    return innermost >= 0 && ek_role_at(problem, innermost) == role;
}

/* Vectors follow C's smaller stride, so that they can be stored as they are. Only if that side
 * would leave them half empty throughout a long sum does it pay to transpose C instead. */
bool ek_prefers_m(const ek_isa *isa, const ek_problem *problem) {
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    if (m == 1 || n == 1 || problem->is_prepacked)
        return n == 1 && m > 1;
    const bool m_is_inner = problem->dimensions[ek_role_begin(problem, EK_M)].stride[EK_C] <
                            problem->dimensions[ek_role_begin(problem, EK_N)].stride[EK_C];
    const int64_t lanes = isa->kernels[problem->accumulator]->lane_count;
    const int64_t inner = m_is_inner ? m : n, outer = m_is_inner ? n : m;
    const bool transposes_c =
        2 * inner <= lanes && outer >= lanes && problem->extent[EK_K] >= lanes &&
        runs_along(problem, m_is_inner ? EK_B : EK_A, m_is_inner ? EK_N : EK_M);
    return m_is_inner != transposes_c;
}

/* Whether it is separate dot products, or a batch of matrix-vector products that are as good. */
static bool is_list_of_dots(const ek_problem *problem, int64_t lanes) {
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    return m * n == 1 ||
           (ek_min(m, n) == 1 && problem->extent[EK_BATCH] > 1 && problem->extent[EK_K] >= lanes &&
            runs_along(problem, m > n ? EK_A : EK_B, EK_K));
}

/* Whether it is a batch of tiles that the outer form can take where they are, in one call. */
static bool is_tiny_batch(const ek_isa *isa, const ek_problem *problem) {
    const bool along_m = ek_prefers_m(isa, problem);
    const ek_role role = along_m ? EK_M : EK_N;
    const int64_t rows = problem->extent[along_m ? EK_N : EK_M];
    return ek_role_rank(problem, EK_BATCH) == 1 && ek_role_rank(problem, role) == 1 && rows > 1 &&
           rows <= EK_MAX_TINY_ROWS &&
           problem->extent[role] <= isa->kernels[problem->accumulator]->lane_count &&
           runs_along(problem, along_m ? EK_A : EK_B, role) && runs_along(problem, EK_C, role);
}

/* What vectorising across the batch must transpose for each product, less what the other forms
 * would have to. */
static int64_t elements_to_transpose(const ek_problem *problem, int64_t lanes) {
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    const int64_t k = problem->extent[EK_K];
    const int64_t elements[EK_OPERANDS] = {m * k, problem->inputs == 2 ? k * n : 0, m * n};
    int64_t balance = 0;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        balance += runs_along(problem, operand, EK_BATCH) ? -elements[operand] : elements[operand];
    /* A list of dot products has next to no overhead, so transposing must win by more. */
    return ek_saturating_multiply(ek_max(balance, 0), is_list_of_dots(problem, lanes) ? 4 : 1);
}

ek_form ek_choose_form(const ek_planner *planner, const ek_problem *problem) {
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    const int64_t k = problem->extent[EK_K], batch = problem->extent[EK_BATCH];
    const int64_t lanes = planner->isa->kernels[problem->accumulator]->lane_count;
    if (ek_is_routine(problem) || problem->is_prepacked || is_tiny_batch(planner->isa, problem))
        return EK_FORM_OUTER;
    if (m * n * k == 1 || (ek_planner_reaches(planner, CPU_BATCHED_MIN_COUNT, batch) &&
                           !ek_planner_reaches(planner, CPU_MATRICES_MIN_ELEMENTS,
                                               elements_to_transpose(problem, lanes))))
        return EK_FORM_LANES;
    if (is_list_of_dots(problem, lanes))
        return EK_FORM_DOT;

    /* Outer products read the larger input in place unless vectors run along it, and then even a
     * side of a single vector is wide enough for them. */
    const int64_t narrow = ek_min(m, n), wide = ek_max(m, n);
    const bool streams = ek_prefers_m(planner->isa, problem) != (m > n) &&
                         wide / ek_planner_size(planner, CPU_SKINNY_ASPECT) >= narrow;
    if (ek_planner_reaches(planner, CPU_OUTER_MIN_SIDE, streams ? narrow * 16 / lanes : narrow))
        return EK_FORM_OUTER;
    const bool suits_dot = wide < lanes || runs_along(problem, m >= n ? EK_A : EK_B, EK_K);
    const int64_t bytes = ek_saturating_multiply(k, ek_size_of(problem->accumulator));
    return ek_planner_reaches(planner, CPU_DOT_MIN_BYTES, suits_dot ? bytes / narrow : 0)
               ? EK_FORM_DOT
               : EK_FORM_OUTER;
}
