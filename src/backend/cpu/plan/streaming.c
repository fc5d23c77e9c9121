/* The model of streaming that blocks and tasks are both chosen by. */
#include "backend/cpu/plan/streaming.h"

#include <math.h>

void ek_find_layouts(const ek_planner *planner, const ek_schedule *schedule, ek_layouts *layouts) {
    layouts->schedule = schedule;
    layouts->run_bytes = (double)ek_planner_size(planner, CPU_RUN_BYTES);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        layouts->ranks[operand] =
            ek_problem_memory_order(&schedule->problem, operand, layouts->orders[operand]);
}

double ek_streaming_cost(const ek_layouts *layouts, int operand, const int64_t *block) {
    const ek_schedule *const schedule = layouts->schedule;
    const ek_problem *const problem = &schedule->problem;
    const int64_t size = ek_size_of(problem->dtype[operand]);
    const bool is_non_temporal =
        operand == EK_C && schedule->is_non_temporal; /* no line of C is fetched */
    const double start = layouts->run_bytes / (is_non_temporal ? 4 : 1);
    if (operand == EK_B && problem->is_prepacked)
        return 1 + start / (double)(size * ek_strip_width(schedule) *
                                    ek_role_product(problem, block, EK_K));
    int64_t run = size;
    double least = 1 + start / (double)run, carried = 1;
    for (int i = 0; i < layouts->ranks[operand]; i++) {
        const int d = layouts->orders[operand][i];
        const int64_t stride = ek_abs(problem->dimensions[d].stride[operand]) * size;
        if (stride > run + EK_CACHE_LINE / 2)
            break;
        run += stride * (block[d] - 1);
        least = fmin(least, carried * (1 + start / (double)run));
        carried *= (double)problem->dimensions[d].extent / (double)block[d];
    }
    return least;
}
