/* Running the long loops of level 1 on threads, and the routines that are loops. Sums are cut into
 * chunks by the shape alone, so their rounding does not depend on the number of threads. */
#include "backend/cpu/linalg/loops.h"

#include "backend/cpu/sizes.h"
#include "backend/cpu/threads/parallel_for.h"
#include "base/os/memory.h"
#include "problem/routine.h"

/* The outcome of two neighbouring stretches together, from that of the earlier, a, and the later,
 * b. Sums of squares are brought to the larger of their units. */
static ek_outcome combine(ek_loop loop, ek_outcome a, ek_outcome b) {
    if (loop == EK_LOOP_LARGEST)
        return b.first > a.first ? b : a;
    if (loop != EK_LOOP_SQUARES)
        return (ek_outcome){a.first + b.first, a.second + b.second};
    const ek_outcome coarse = a.second < b.second ? b : a, fine = a.second < b.second ? a : b;
    const double ratio = fine.second / coarse.second;
    return (ek_outcome){coarse.first + fine.first * ratio * ratio, coarse.second};
}

typedef struct {
    ek_loop loop;
    ek_loop_fn function;
    const ek_vector_task *task;
    int64_t size, chunk, parts;
    ek_outcome outcomes[EK_MOST_LOOP_PARTS];
} vector_run;

/* Pairwise summation: a stretch is halved until it is a single chunk. */
static ek_outcome run_stretch(const vector_run *run, int64_t begin, int64_t end) {
    if (end - begin > run->chunk) {
        const int64_t middle = begin + ek_divide_up(end - begin, 2 * run->chunk) * run->chunk;
        const ek_outcome earlier = run_stretch(run, begin, middle);
        return combine(run->loop, earlier, run_stretch(run, middle, end));
    }
    const ek_vector_task *const task = run->task;
    ek_outcome outcome = run->function(end - begin, ek_from_element(task->x, begin, run->size),
                                       ek_from_element(task->y, begin, run->size), task->scalars);
    outcome.second += run->loop == EK_LOOP_LARGEST ? (double)begin : 0;
    return outcome;
}

static void run_parts(void *argument, ek_hand *hand) {
    vector_run *const run = argument;
    const int64_t n = run->task->n;
    for (int64_t part; ek_take_task(hand, &part);)
        run->outcomes[part] =
            run_stretch(run, ek_granular_share(n, EK_CACHE_LINE, run->parts, part),
                        ek_granular_share(n, EK_CACHE_LINE, run->parts, part + 1));
}

/* Whether a loop that writes must run in order, on one thread: a step is 0, or x and y overlap
 * without being the same vector. */
static bool needs_order(const ek_vector_task *task, int64_t size) {
    const ek_vector x = task->x, y = task->y;
    const int64_t x_reach = (task->n - 1) * x.step * size, y_reach = (task->n - 1) * y.step * size;
    const int64_t distance = (int64_t)((uintptr_t)y.data - (uintptr_t)x.data);
    return x.step == 0 || y.step == 0 ||
           ((distance != 0 || x.step != y.step) &&
            ek_abs(2 * distance + y_reach - x_reach) <
                ek_abs(x_reach) + ek_abs(y_reach) + 2 * size);
}

ek_outcome ek_cpu_run_loop(const ek_device *device, ek_dtype dtype, ek_loop loop,
                           const ek_vector_task *task) {
    vector_run run;
    run.loop = loop;
    run.function = device->loops[dtype]->vectors[loop];
    run.task = task;
    run.size = ek_size_of(dtype);
    run.chunk = ek_max(ek_size_value(&device->sizes, CPU_CHUNK_BYTES) / run.size, 1);
    run.parts = ek_min(ek_power_above(ek_divide_up(task->n, ek_max(run.chunk, EK_CACHE_LINE))),
                       EK_MOST_LOOP_PARTS);
    const int64_t vectors = task->x.data == task->y.data ? 1 : 2;
    const int32_t threads = loop >= EK_LOOP_SCALE && needs_order(task, run.size)
                                ? 1
                                : ek_threads_for_bytes(device, vectors * task->n * run.size);
    ek_deal(device, (ek_dealing){run.parts, threads, 0}, run_parts, &run);
    for (int64_t apart = 1; apart < run.parts; apart *= 2)
        for (int64_t part = 0; part < run.parts; part += 2 * apart)
            run.outcomes[part] = combine(loop, run.outcomes[part], run.outcomes[part + apart]);
    return run.outcomes[0];
}

static ek_vector vector_of(const ek_problem *problem, const ek_call *call, int operand, int along) {
    return (ek_vector){(char *)call->data[operand] +
                           problem->offset[operand] * ek_size_of(problem->dtype[operand]),
                       problem->dimensions[along].stride[operand]};
}

static void multiply_band(const ek_device *device, const ek_problem *problem, const ek_call *call) {
    const ek_structure *const band = &problem->structure;
    const ek_dimension *const at = problem->dimensions;
    const ek_vector diagonals = vector_of(problem, call, EK_A, EK_AT_DIAGONALS);
    const ek_column_task task = {
        .a = {.data =
                  ek_from_element(diagonals, band->above, ek_size_of(problem->accumulator)).data,
              .rows = at[band->is_transposed ? EK_AT_K : EK_AT_M].extent,
              .columns = at[EK_AT_BAND_COLUMNS].extent,
              .below = at[EK_AT_DIAGONALS].extent - 1 - band->above,
              .above = band->above,
              .down = diagonals.step,
              .across = at[EK_AT_BAND_COLUMNS].stride[EK_A] - diagonals.step},
        .x = vector_of(problem, call, EK_B, EK_AT_K),
        .y = vector_of(problem, call, EK_C, EK_AT_M),
        .alpha = call->alpha,
        .beta = call->beta,
        .transposes = band->is_transposed,
        .conjugates = problem->conjugate[EK_A],
        .conjugates_x = problem->conjugate[EK_B]};
    ek_cpu_run_columns(device, problem->accumulator, EK_GENERAL_PRODUCT, &task);
}

static void reduce(const ek_device *device, const ek_problem *problem, const ek_call *call) {
    const ek_dtype dtype = problem->accumulator;
    const ek_vector x = vector_of(problem, call, EK_A, EK_AT_K);
    const ek_loop loop = problem->work == EK_NORM      ? EK_LOOP_SQUARES
                         : problem->work == EK_LARGEST ? EK_LOOP_LARGEST
                                                       : EK_LOOP_ABSOLUTE_SUM;
    const ek_outcome outcome =
        ek_cpu_run_loop(device, dtype, loop, &(ek_vector_task){problem->extent[EK_K], x, x, NULL});
    const double value = loop == EK_LOOP_SQUARES ? ek_norm_from(outcome) : outcome.first;
    void *const result = vector_of(problem, call, EK_C, EK_AT_M).data;
    if (loop == EK_LOOP_LARGEST)
        *(int64_t *)result = ek_index_from(outcome, dtype, x.data);
    else if (problem->dtype[EK_C] == EK_F32)
        *(float *)result = (float)value;
    else
        *(double *)result = value;
}

bool ek_try_loops(const ek_device *device, const ek_problem *problem, const ek_call *call) {
    if (problem->structure.kind == EK_BANDED) {
        multiply_band(device, problem, call);
    } else if (problem->work >= EK_ABSOLUTE_SUM) {
        reduce(device, problem, call);
    } else if (problem->work >= EK_SCALE) {
        const bool swaps = problem->work == EK_SWAP;
        const ek_vector_task task = {problem->extent[EK_M],
                                     vector_of(problem, call, swaps ? EK_A : EK_C, EK_AT_M),
                                     vector_of(problem, call, EK_C, EK_AT_M), &call->alpha};
        ek_cpu_run_loop(device, problem->accumulator, swaps ? EK_LOOP_SWAP : EK_LOOP_SCALE, &task);
    } else {
        return false;
    }
    return true;
}
