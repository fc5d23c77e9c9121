/* Running long loops of levels 1 and 2 on threads. Sums are cut into chunks by the shape alone, so
 * their rounding does not depend on the number of threads. */
#include "backend/cpu/linalg/loops.h"

#include "backend/cpu/plan/strategy.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/threads/parallel_for.h"
#include "base/os/memory.h"
#include "problem/routine.h"

enum { MAX_PARTS = 64 };

static int32_t count_threads(const ek_device *device, int64_t bytes, int64_t most) {
    const ek_planner planner = {&device->sizes, ek_isa_of(device), NULL};
    return ek_count_threads(&planner, bytes / EK_BYTES_PER_CYCLE,
                            (int32_t)ek_min(device->threads, most));
}

/* Where a share of n elements begins. Each share is whole granules, and the last also has the
 * remainder. */
static int64_t share_begin(int64_t n, int64_t granule, int64_t shares, int64_t index) {
    return index == shares ? n : ek_share_begin(n / granule, shares, index) * granule;
}

static ek_vector from_element(ek_vector v, int64_t i, int64_t size) {
    return (ek_vector){(char *)v.data + i * v.step * size, v.step};
}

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
    int32_t threads;
    ek_outcome outcomes[MAX_PARTS];
} vector_run;

/* Pairwise summation: a stretch is halved until it is a single chunk. */
static ek_outcome run_stretch(const vector_run *run, int64_t begin, int64_t end) {
    if (end - begin > run->chunk) {
        const int64_t middle = begin + ek_divide_up(end - begin, 2 * run->chunk) * run->chunk;
        const ek_outcome earlier = run_stretch(run, begin, middle);
        return combine(run->loop, earlier, run_stretch(run, middle, end));
    }
    const ek_vector_task *const task = run->task;
    ek_outcome outcome = run->function(end - begin, from_element(task->x, begin, run->size),
                                       from_element(task->y, begin, run->size), task->scalars);
    outcome.second += run->loop == EK_LOOP_LARGEST ? (double)begin : 0;
    return outcome;
}

static void run_parts(void *argument, int32_t thread) {
    vector_run *const run = argument;
    const int64_t n = run->task->n, end = ek_share_begin(run->parts, run->threads, thread + 1);
    for (int64_t part = ek_share_begin(run->parts, run->threads, thread); part < end; part++)
        run->outcomes[part] = run_stretch(run, share_begin(n, EK_CACHE_LINE, run->parts, part),
                                          share_begin(n, EK_CACHE_LINE, run->parts, part + 1));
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
    run.parts =
        ek_min(ek_power_above(ek_divide_up(task->n, ek_max(run.chunk, EK_CACHE_LINE))), MAX_PARTS);
    const int64_t vectors = task->x.data == task->y.data ? 1 : 2;
    run.threads = loop >= EK_LOOP_SCALE && needs_order(task, run.size)
                      ? 1
                      : count_threads(device, vectors * task->n * run.size, run.parts);
    ek_parallel_for(device, run.threads, run_parts, &run);
    for (int64_t apart = 1; apart < run.parts; apart *= 2)
        for (int64_t part = 0; part < run.parts; part += 2 * apart)
            run.outcomes[part] = combine(loop, run.outcomes[part], run.outcomes[part + apart]);
    return run.outcomes[0];
}

/* A full matrix, cut into parts along its rows or its columns. */
typedef struct {
    void (*function)(const ek_column_task *task);
    const ek_column_task *task;
    bool cuts_rows;
    int64_t size, granule, parts;
    int32_t threads;
    char *partial_sums; /* NULL, or if the sum is cut, EK_SHORT_BYTES for each part's y */
} column_run;

static void run_column_parts(void *argument, int32_t thread) {
    const column_run *const run = argument;
    const ek_columns *const a = &run->task->a;
    const int64_t length = run->cuts_rows ? a->rows : a->columns;
    const int64_t end = ek_share_begin(run->parts, run->threads, thread + 1);
    for (int64_t part = ek_share_begin(run->parts, run->threads, thread); part < end; part++) {
        const int64_t begin = share_begin(length, run->granule, run->parts, part);
        ek_column_task task = *run->task;
        *(run->cuts_rows ? &task.a.rows : &task.a.columns) =
            share_begin(length, run->granule, run->parts, part + 1) - begin;
        task.a.data = (char *)a->data + begin * (run->cuts_rows ? a->down : a->across) * run->size;
        if (run->partial_sums) {
            task.x = from_element(task.x, begin, run->size);
            task.y = (ek_vector){run->partial_sums + part * EK_SHORT_BYTES, 1};
            task.beta = (ek_value){{0, 0}};
        } else {
            task.y = from_element(task.y, begin, run->size);
        }
        run->function(&task);
    }
}

/* Each part sums into a y of its own. Those are the columns of a matrix, whose product with a
 * vector of ones adds them up. */
__attribute__((noinline)) static void run_split_sum(const ek_device *device, ek_dtype dtype,
                                                    column_run *run, int64_t outputs) {
    _Alignas(EK_CACHE_LINE) char sums[MAX_PARTS / 2 * EK_SHORT_BYTES];
    run->partial_sums = sums;
    ek_parallel_for(device, run->threads, run_column_parts, run);
    ek_value one = ek_one(dtype);
    run->function(&(ek_column_task){
        .a = {sums, outputs, run->parts, outputs, run->parts, 1, EK_SHORT_BYTES / run->size, 0},
        .x = {&one, 0},
        .y = run->task->y,
        .alpha = one,
        .beta = run->task->beta});
}

void ek_cpu_run_columns(const ek_device *device, ek_dtype dtype, ek_column_loop loop,
                        const ek_column_task *task) {
    const ek_columns *const a = &task->a;
    column_run run = {device->loops[dtype]->columns[loop], task, .size = ek_size_of(dtype)};
    const bool is_product = loop == EK_GENERAL_PRODUCT, y_is_down = is_product && !task->transposes;
    const int64_t outputs = y_is_down ? a->rows : a->columns,
                  bytes = a->rows * a->columns * run.size;
    const bool cuts_sum = is_product && outputs * run.size <= EK_SHORT_BYTES;
    run.cuts_rows = y_is_down != cuts_sum;
    /* Each part keeps more rows than a short y has, since a short y goes to another kernel, which
     * rounds differently. */
    run.granule = (run.cuts_rows ? 2 * EK_SHORT_BYTES : EK_CACHE_LINE) / run.size;
    const int64_t most = ek_max((run.cuts_rows ? a->rows : a->columns) / run.granule, 1);
    const int64_t chunks = ek_divide_up(bytes, ek_size_value(&device->sizes, CPU_CHUNK_BYTES));
    run.parts = cuts_sum ? ek_min(ek_min(ek_power_above(chunks), MAX_PARTS / 2), most) : most;
    if (!(is_product || loop == EK_GENERAL_UPDATE) || !ek_is_full(a) || run.parts == 1) {
        run.function(task);
        return;
    }
    run.threads = count_threads(device, bytes, run.parts);
    if (cuts_sum) {
        run_split_sum(device, dtype, &run, outputs);
        return;
    }
    run.parts = run.threads;
    ek_parallel_for(device, run.threads, run_column_parts, &run);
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
        .a = {.data = from_element(diagonals, band->above, ek_size_of(problem->accumulator)).data,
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
