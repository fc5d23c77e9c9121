/* Handing a block to the kernels. */
#include "backend/cpu/block.h"
#include "backend/cpu/lookahead.h"
#include "backend/cpu/structure.h"
#include "base/memory.h"

/* The extent that vectors run along, in one line of the block. */
static int64_t line_length(const ek_worker *worker, ek_role role) {
    int64_t length = 1;
    for (int d = ek_role_begin(&worker->schedule->problem, role);
         d < ek_table_begin(worker->schedule, role); d++)
        length *= worker->extents[d];
    return length;
}

static void look_at_rows(ek_worker *worker, const ek_block *whole, int64_t first) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator);
    worker->ahead = ek_no_lookahead(ek_runs_of(worker));
    for (int64_t row = first; row < ek_min(first + schedule->sweep_rows, whole->m); row++)
        ek_look_at(&worker->ahead, ek_runs_of(worker) + schedule->lookahead_runs,
                   (const char *)whole->a + whole->a_rows[row] * size, whole->k * size);
}

/* One product of the batch, in the sweeps that the schedule asks for. */
static void sweep_outer(ek_worker *worker, const ek_block *whole) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator),
                  lines = worker->table_lengths[EK_N];
    const ek_kernel kernel = schedule->quads     ? schedule->quads->outer
                             : schedule->is_thin ? schedule->isa->thin->outer
                                                 : schedule->kernels->outer;
    const bool finishes =
        worker->call->epilogue && worker->box->ends_sum && ek_finishes_by_rows(worker);
    ek_block sweep = *whole;
    /* Lines of a single strip are too little for a call each, so the kernel steps through them. */
    sweep.strips = 1;
    if (lines > 1 && whole->n <= ek_strip_width(schedule) && schedule->sweep_columns > whole->n &&
        kernel == schedule->kernels->outer) {
        const int next = ek_table_begin(schedule, EK_N);
        sweep.strips = worker->extents[next];
        sweep.b_strip = worker->strides[EK_B][next];
        sweep.c_strip = worker->strides[EK_C][next];
    }
    for (int64_t row = 0, finished = 0; row < whole->m; row += schedule->sweep_rows) {
        sweep.m = ek_min(schedule->sweep_rows, whole->m - row);
        sweep.a_rows = whole->a_rows + row;
        sweep.c_rows = whole->c_rows + row;
        if (schedule->looks_at_rows)
            look_at_rows(worker, whole, row + sweep.m);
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
        /* The epilogue waits until it has enough rows to repay setting it up. */
        const int64_t waiting = row + sweep.m - finished;
        if (finishes && (finished + waiting == whole->m ||
                         waiting * lines * whole->n * size >= schedule->epilogue_bytes)) {
            ek_run_epilogue(worker, whole->c, finished, waiting);
            finished += waiting;
        }
    }
}

/* Each line of each product, or each strip of it if B is packed so, is a small product. */
static void multiply_plainly(const ek_worker *worker, const ek_block *block) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator);
    const ek_epilogue *const given = &block->epilogue;
    const bool is_bare =
        !given->reads_c && !given->conjugate_a && !given->conjugate_b && !block->scales;
    const int64_t width = block->b_strip ? ek_min(ek_strip_width(schedule), block->n) : block->n;
    const int64_t strips = block->n / width, last_row = block->m > 1;
    ek_product products[2];
    ek_product_fn kernels[2];
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        products[is_rest] = (ek_product){block->m,
                                         is_rest ? block->n % width : width,
                                         block->k,
                                         block->a_rows[last_row],
                                         block->a_step,
                                         block->b_step,
                                         1,
                                         block->c_rows[last_row],
                                         1};
        kernels[is_rest] =
            products[is_rest].n ? schedule->kernels->product_for(&products[is_rest]) : NULL;
    }
    const int64_t *const a_items = ek_table_of(worker, EK_BATCH, EK_A);
    const int64_t *const b_items = ek_table_of(worker, EK_BATCH, EK_B);
    const int64_t *const c_items = ek_table_of(worker, EK_BATCH, EK_C);
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++)
        for (int64_t line = 0; line < worker->table_lengths[EK_N]; line++) {
            const char *const a = (const char *)block->a + a_items[item] * size;
            const char *b =
                (const char *)block->b + (b_items[item] + block->b_columns[line]) * size;
            char *c = (char *)block->c + (c_items[item] + block->c_columns[line]) * size;
            for (int64_t strip = 0; strip < strips + (kernels[1] != NULL); strip++)
                kernels[strip == strips](&products[strip == strips], a,
                                         b + strip * block->b_strip * size,
                                         c + strip * width * size, is_bare ? NULL : given);
        }
}

/* What only the outer kernel is told. */
static void describe_for_outer(ek_worker *worker, ek_block *block) {
    const ek_schedule *const schedule = worker->schedule;
    block->n = line_length(worker, EK_N);
    block->vectors = schedule->tile_vectors;
    block->scales = !ek_is_one(&block->epilogue.alpha, schedule->problem.accumulator);
    const int n = ek_role_begin(&schedule->problem, EK_N);
    if (ek_is_in_strips(schedule, EK_B))
        block->b_strip = worker->strides[EK_B][n] * (schedule->quads ? 4 : 1);
    else if (schedule->problem.is_prepacked)
        block->b_strip = worker->strides[EK_B][n] * ek_strip_width(schedule);
    block->a_is_signed = schedule->problem.dtype[EK_A] == EK_I8;
    block->bypasses_cache = schedule->bypasses_cache && !block->epilogue.reads_c &&
                            (uintptr_t)block->c % EK_CACHE_LINE == 0;
    block->ahead = schedule->lookahead_runs ? &worker->ahead : NULL;
    block->c_ahead = schedule->c_ahead;
    block->prefetches_c =
        (block->ahead || block->c_ahead) && !schedule->packed[EK_C] && !block->bypasses_cache;
}

/* Its first two dimensions are the rows and the items, and a table has the rest. */
static void multiply_short_dots(const ek_worker *worker, ek_block block) {
    const int rank = ek_role_begin(&worker->schedule->problem, EK_K);
    const ek_block first = block;
    block.m = worker->extents[0];
    block.a_step = worker->strides[EK_A][0];
    block.b_step = worker->strides[EK_B][0];
    block.items = rank > 1 ? worker->extents[1] : 1;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        block.item_steps[operand] = rank > 1 ? worker->strides[operand][1] : 0;
    const int64_t size = ek_size_of(worker->schedule->problem.accumulator);
    for (int64_t i = 0; i < first.m; i++) {
        block.a = (const char *)first.a + first.a_rows[i] * size;
        block.b = (const char *)first.b + first.b_columns[i] * size;
        block.c = (char *)first.c + first.c_rows[i] * size;
        worker->schedule->kernels->short_dots(&block);
    }
}

void ek_multiply(ek_worker *worker, char *const data[EK_OPERANDS], ek_epilogue epilogue) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    const ek_kernels *const kernels = schedule->kernels;
    const int k = ek_role_begin(problem, EK_K);
    const bool has_k = k < problem->rank, is_dot = schedule->form == EK_FORM_DOT;
    /* With no M or N, the batch takes their place as a list. */
    const bool is_list = schedule->form != EK_FORM_OUTER && problem->role_end[EK_BATCH] == k;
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
                      .weights = problem->dtype[is_dot ? EK_A : EK_B],
                      .epilogue = epilogue};
    if (schedule->has_short_dots) {
        multiply_short_dots(worker, block);
        return;
    }
    if (is_list) {
        (is_dot ? kernels->dot_list : kernels->lanes_list)(&block);
        return;
    }
    if (schedule->form == EK_FORM_OUTER)
        describe_for_outer(worker, &block);
    int64_t steps[2][EK_SHALLOW_DEPTH];
    if (schedule->is_shallow) {
        for (int input = EK_A; input <= EK_B; input++)
            ek_list_offsets(worker, EK_K, input, steps[input]);
        block.a_steps = steps[EK_A];
        block.b_steps = steps[EK_B];
        block.items = worker->table_lengths[EK_N];
    }
    if (schedule->form == EK_FORM_OUTER && ek_role_rank(problem, EK_BATCH) == 1 &&
        !schedule->is_shallow && block.m <= EK_MAX_TINY_ROWS && block.n <= kernels->lane_count &&
        worker->table_lengths[EK_N] == 1 && !schedule->is_thin && !schedule->quads &&
        !problem->has_epilogue) {
        block.items = worker->extents[0];
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            block.item_steps[operand] = worker->strides[operand][0];
        kernels->tiny(&block);
        return;
    }
    if (schedule->is_plain) {
        multiply_plainly(worker, &block);
        return;
    }
    const ek_kernel other = schedule->is_shallow ? kernels->shallow
                            : !is_dot            ? kernels->lanes
                            : schedule->is_thin  ? schedule->isa->thin->dot
                                                 : kernels->dot;
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++) {
        char *at[EK_OPERANDS];
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            at[operand] = data[operand] + ek_table_of(worker, EK_BATCH, operand)[item] *
                                              ek_kernel_size(schedule, operand);
        block.a = at[EK_A];
        block.b = at[EK_B];
        block.c = at[EK_C];
        if (schedule->form == EK_FORM_OUTER && !schedule->is_shallow)
            sweep_outer(worker, &block);
        else
            other(&block);
    }
}
