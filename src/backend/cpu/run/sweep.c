/* Describing a block to the kernels, and the loops that solvers call them in. */
#include "backend/cpu/run/sweep.h"

#include "backend/cpu/run/prefetch.h"
#include "backend/cpu/run/structure.h"
#include "base/os/memory.h"

int64_t ek_list_offsets(const ek_worker *worker, ek_role role, int operand, int64_t *table) {
    int64_t length = 1;
    table[0] = 0;
    for (int d = ek_table_begin(worker->schedule, role);
         d < worker->schedule->problem.role_end[role]; d++) {
        const int64_t stride = worker->strides[operand][d], extent = worker->extents[d];
        if (length == 1) /* the usual case, as one loop that the compiler can vectorise */
            for (int64_t step = 1, offset = stride; step < extent; step++, offset += stride)
                table[step] = offset;
        for (int64_t step = 1; length > 1 && step < extent; step++)
            for (int64_t i = 0; i < length; i++)
                table[step * length + i] = table[i] + step * stride;
        length *= extent;
    }
    return length;
}

/* The extent that vectors run along, in one line of the block. */
static int64_t line_length(const ek_worker *worker, ek_role role) {
    int64_t length = 1;
    for (int d = ek_role_begin(&worker->schedule->problem, role);
         d < ek_table_begin(worker->schedule, role); d++)
        length *= worker->extents[d];
    return length;
}

/* Lists the share of the output that goes with rows [first, end) of m, for each of its terms. */
static void prefetch_output(ek_worker *worker, int64_t first, int64_t end, int64_t m) {
    const ek_run_of_bytes *const limit = ek_runs_of(worker) + worker->schedule->prefetch_runs;
    const ek_run_of_bytes *const runs = worker->output.next;
    const ek_mixture *const mixture = &worker->mixtures[EK_C];
    const int64_t size = ek_size_of(worker->schedule->problem.dtype[EK_C]);
    const int64_t count = worker->output.last - runs, last = count * end / m;
    for (int64_t at = count * first / m; at < last; at++)
        for (int term = 0; term < mixture->count && worker->ahead.last < limit; term++) {
            const uintptr_t shift = (uintptr_t)(mixture->offsets[term] * size);
            *worker->ahead.last++ = (ek_run_of_bytes){runs[at].begin + shift, runs[at].end + shift};
        }
}

/* Lists for prefetching the rows of A that the sweep from row `first` on will read. */
static void prefetch_rows(ek_worker *worker, const ek_block *whole, int64_t first) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator);
    worker->ahead = ek_no_prefetch(ek_runs_of(worker));
    for (int64_t row = first; row < ek_min(first + schedule->sweep_rows, whole->m); row++)
        ek_prefetch_run(&worker->ahead, ek_runs_of(worker) + schedule->prefetch_runs,
                        (const char *)whole->a + whole->a_rows[row] * size, whole->k * size);
    if (schedule->needs.passes)
        prefetch_output(worker, ek_max(first - schedule->sweep_rows, 0), first, whole->m);
    ek_set_pace(&worker->ahead, schedule, schedule->sweep_rows,
                whole->n * worker->table_lengths[EK_N], whole->k);
}

void ek_sweep(ek_worker *worker, const ek_block *whole, ek_kernel kernel, bool joins_lines) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator),
                  lines = worker->table_lengths[EK_N];
    const bool finishes = ek_has_to_finish(worker) && ek_finishes_by_rows(worker);
    ek_block sweep = *whole;
    sweep.strips = 1;
    if (lines > 1 && whole->n <= ek_strip_width(schedule) && schedule->sweep_columns > whole->n &&
        joins_lines) {
        const int next = ek_table_begin(schedule, EK_N);
        sweep.strips = worker->extents[next];
        sweep.b_strip = worker->strides[EK_B][next];
        sweep.c_strip = worker->strides[EK_C][next];
    }
    for (int64_t row = 0, finished = 0; row < whole->m; row += schedule->sweep_rows) {
        sweep.m = ek_min(schedule->sweep_rows, whole->m - row);
        sweep.a_rows = whole->a_rows + row;
        sweep.c_rows = whole->c_rows + row;
        if (schedule->prefetches_rows)
            prefetch_rows(worker, whole, row + sweep.m);
        if (ek_has_structure(&schedule->problem, EK_C)) {
            ek_multiply_trapezoid(worker, &sweep, row);
            continue;
        }
        for (int64_t line = 0; line < lines; line += sweep.strips)
            for (int64_t column = 0; column < whole->n; column += schedule->sweep_columns) {
                sweep.n = ek_min(schedule->sweep_columns, whole->n - column);
                sweep.b = (const char *)whole->b +
                          (whole->b_columns[line] + column) * ek_kernel_size(schedule, EK_B);
                sweep.c = (char *)whole->c + (whole->c_columns[line] + column) * size;
                kernel(&sweep);
            }
        /* Finished rows wait until there are enough to repay setting up the epilogue. */
        const int64_t waiting = row + sweep.m - finished;
        if (finishes && (finished + waiting == whole->m ||
                         waiting * lines * whole->n * size >= schedule->epilogue_bytes)) {
            ek_finish_rows(worker, whole->c, finished, waiting);
            finished += waiting;
        }
    }
}

/* A load waits for an earlier store to the same place within another page ("4K aliasing"), and on
 * Zen 3 a non-temporal store makes it wait so long that a product takes four times its time. A B
 * that is streamed beside C meets that if it starts just behind C, as one from malloc() does. */
static bool would_alias(const ek_schedule *schedule, const ek_block *block) {
    const uintptr_t lag = ((uintptr_t)block->c - (uintptr_t)block->b) % EK_PAGE;
    return !schedule->packed[EK_B] && lag > 0 && lag < 2 * EK_CACHE_LINE;
}

/* What only the outer form's kernels are told. */
static void describe_for_outer(ek_worker *worker, ek_block *block) {
    const ek_schedule *const schedule = worker->schedule;
    block->n = line_length(worker, EK_N);
    block->vectors = schedule->tile_vectors;
    const int n = ek_role_begin(&schedule->problem, EK_N);
    if (ek_is_in_strips(schedule, EK_B))
        block->b_strip = worker->strides[EK_B][n];
    else if (schedule->problem.is_prepacked)
        block->b_strip = worker->strides[EK_B][n] * ek_strip_width(schedule);
    block->is_non_temporal = schedule->is_non_temporal && !block->scaling.reads_c &&
                             (uintptr_t)block->c % EK_CACHE_LINE == 0 &&
                             !would_alias(schedule, block);
    block->ahead = schedule->prefetch_runs ? &worker->ahead : NULL;
    block->c_ahead = schedule->c_ahead;
    /* A packed block of C is in L2 as a rule, but a task with passes has more sums than that holds.
     */
    const bool is_far = !schedule->packed[EK_C] || schedule->needs.passes;
    block->prefetches_c = (block->ahead || block->c_ahead) && is_far && !block->is_non_temporal;
}

void ek_for_each_product(ek_worker *worker, ek_block *block,
                         void (*multiply)(ek_worker *worker, const ek_block *product)) {
    const ek_schedule *const schedule = worker->schedule;
    const void *const data[EK_OPERANDS] = {block->a, block->b, block->c};
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++) {
        char *at[EK_OPERANDS];
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            at[operand] = (char *)data[operand] + ek_table_of(worker, EK_BATCH, operand)[item] *
                                                      ek_kernel_size(schedule, operand);
        block->a = at[EK_A];
        block->b = at[EK_B];
        block->c = at[EK_C];
        multiply(worker, block);
    }
}

static void sweep_by_tiles(ek_worker *worker, const ek_block *product) {
    ek_sweep(worker, product, worker->schedule->kernels->outer, true);
}

void ek_multiply_by_tiles(ek_worker *worker, ek_block *block) {
    ek_for_each_product(worker, block, sweep_by_tiles);
}

ek_block ek_describe_block(ek_worker *worker, char *const data[EK_OPERANDS], ek_scaling scaling) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    const int k = ek_role_begin(problem, EK_K);
    const bool has_k = k < problem->rank;
    const bool is_list = ek_is_list(schedule);
    const ek_role rows = is_list ? EK_BATCH : EK_M, columns = is_list ? EK_BATCH : EK_N;
    ek_block block = {.a = data[EK_A],
                      .b = data[EK_B],
                      .c = data[EK_C],
                      .a_rows = ek_table_of(worker, rows, EK_A),
                      .b_columns = ek_table_of(worker, columns, EK_B),
                      .c_rows = ek_table_of(worker, rows, EK_C),
                      .c_columns = ek_table_of(worker, columns, EK_C),
                      .a_step = has_k ? worker->strides[EK_A][k] : 0,
                      .b_step = has_k && data[EK_B] ? worker->strides[EK_B][k] : 0,
                      .m = worker->table_lengths[rows],
                      .n = worker->table_lengths[columns],
                      .k = ek_role_product(problem, worker->extents, EK_K),
                      .lanes = line_length(worker, EK_BATCH),
                      .scaling = scaling};
    if (schedule->form == EK_FORM_OUTER)
        describe_for_outer(worker, &block);
    return block;
}
