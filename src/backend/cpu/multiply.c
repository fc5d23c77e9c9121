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
    ek_set_pace(&worker->ahead, schedule, schedule->sweep_rows,
                whole->n * worker->table_lengths[EK_N], whole->k);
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

/* Some columns of each line of each product, as small products of one shape. */
static void multiply_small(const ek_worker *worker, const ek_block *block, int64_t strip,
                           int64_t strips, int64_t columns) {
    const ek_schedule *const schedule = worker->schedule;
    const int rows = ek_role_begin(&schedule->problem, EK_M);
    const ek_product product = {block->m,
                                columns,
                                block->k,
                                .a_row = block->m > 1 ? worker->strides[EK_A][rows] : 0,
                                .a_step = block->a_step,
                                .b_step = block->b_step,
                                .b_column = 1,
                                .c_row = block->m > 1 ? worker->strides[EK_C][rows] : 0,
                                .c_column = 1};
    const ek_product_fn kernel = schedule->kernels->product_for(&product);
    const ek_epilogue *const epilogue = &block->epilogue;
    const bool is_bare =
        !(epilogue->reads_c || epilogue->conjugate_a || epilogue->conjugate_b || block->scales);
    const int64_t size = ek_size_of(schedule->problem.accumulator),
                  width = ek_strip_width(schedule);
    const int64_t *const a_items = ek_table_of(worker, EK_BATCH, EK_A);
    const int64_t *const b_items = ek_table_of(worker, EK_BATCH, EK_B);
    const int64_t *const c_items = ek_table_of(worker, EK_BATCH, EK_C);
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++)
        for (int64_t line = 0; line < worker->table_lengths[EK_N]; line++)
            for (int64_t s = strip; s < strip + strips; s++) {
                const int64_t b = b_items[item] + block->b_columns[line] + s * block->b_strip;
                const int64_t c = c_items[item] + block->c_columns[line] + s * width;
                kernel(&product, (const char *)block->a + a_items[item] * size,
                       (const char *)block->b + b * size, (char *)block->c + c * size,
                       is_bare ? NULL : epilogue);
            }
}

/* A line is one product, unless B is packed in strips. */
static void multiply_small_lines(const ek_worker *worker, const ek_block *block) {
    const int64_t width = ek_strip_width(worker->schedule);
    const int64_t strips = block->b_strip ? block->n / width : 0;
    if (strips > 0)
        multiply_small(worker, block, 0, strips, width);
    if (strips * width < block->n)
        multiply_small(worker, block, strips, 1, block->n - strips * width);
}

static void multiply_tiny(const ek_worker *worker, ek_block *block) {
    block->items = worker->extents[0];
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        block->item_steps[operand] = worker->strides[operand][0];
    worker->schedule->kernels->tiny(block);
}

/* One product of the batch, taking as many rows of B at a time as may stream. */
static void sweep_shallow(const ek_worker *worker, ek_block block) {
    const ek_schedule *const schedule = worker->schedule;
    int64_t a_steps[EK_SHALLOW_DEPTH], b_steps[EK_SHALLOW_DEPTH];
    ek_list_offsets(worker, EK_K, EK_A, a_steps);
    const int64_t k = ek_list_offsets(worker, EK_K, EK_B, b_steps);
    const int64_t depth = schedule->streams ? schedule->streams : k;
    block.items = worker->table_lengths[EK_N];
    for (int64_t t = 0; t < k; t += depth) {
        block.k = ek_min(depth, k - t);
        block.a_steps = a_steps + t;
        block.b_steps = b_steps + t;
        schedule->kernels->shallow(&block);
        ek_continue_sum(&block.epilogue, schedule->problem.accumulator);
    }
}

/* What only the outer form's kernels are told. */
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

static void multiply_one_by_one(ek_worker *worker, ek_block *block) {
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
        if (schedule->is_shallow)
            sweep_shallow(worker, *block);
        else if (schedule->form == EK_FORM_OUTER)
            sweep_outer(worker, block);
        else if (schedule->form == EK_FORM_LANES)
            schedule->kernels->lanes(block);
        else
            (schedule->is_thin ? schedule->isa->thin->dot : schedule->kernels->dot)(block);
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
    if (schedule->form == EK_FORM_OUTER)
        describe_for_outer(worker, &block);
    if (schedule->has_short_dots)
        multiply_short_dots(worker, block);
    else if (is_list)
        (is_dot ? kernels->dot_list : kernels->lanes_list)(&block);
    else if (schedule->is_tiny)
        multiply_tiny(worker, &block);
    else if (schedule->is_plain)
        multiply_small_lines(worker, &block);
    else
        multiply_one_by_one(worker, &block);
}
