/* One thread's work on one block. */
#include "backend/cpu/block.h"

#include "backend/cpu/copy.h"
#include "backend/cpu/lookahead.h"

#include "base/memory.h"

#include <string.h>

/* Whether converting A straight to C gives what going through the accumulator would. */
static bool is_plain_copy(const ek_problem *problem, const ek_call *call) {
    const ek_dtype from = problem->dtype[EK_A], to = problem->dtype[EK_C],
                   through = problem->accumulator;
    const ek_value one = ek_one(through);
    return problem->inputs == 1 && ek_role_rank(problem, EK_K) == 0 && !problem->conjugate[EK_A] &&
           call->beta_class == EK_BETA_ZERO &&
           memcmp(&call->alpha, &one, (size_t)ek_size_of(through)) == 0 &&
           (from == through || to == through || (from == to && ek_widened(from) == through));
}

void ek_start_worker(ek_worker *worker, const ek_schedule *schedule, const ek_call *call,
                     char *scratch) {
    worker->schedule = schedule;
    worker->call = call;
    worker->scratch = scratch;
    worker->map = ek_map_scratch(schedule, schedule->block);
    worker->only_copies = is_plain_copy(&schedule->problem, call);
    worker->is_laid_out = false;
    worker->packed_from[EK_A] = worker->packed_from[EK_B] = NULL;
}

static int64_t *table_of(const ek_worker *worker, ek_role role, int operand) {
    return (void *)(worker->scratch + worker->map.tables[role][operand]);
}

static void fill_table(ek_worker *worker, ek_role role, int operand) {
    int64_t *const table = table_of(worker, role, operand);
    int64_t length = 1;
    table[0] = 0;
    for (int d = ek_table_begin(worker->schedule, role);
         d < worker->schedule->problem.role_end[role]; d++) {
        const int64_t stride = worker->strides[operand][d], extent = worker->extents[d];
        for (int64_t step = 1; step < extent; step++)
            for (int64_t i = 0; i < length; i++)
                table[step * length + i] = table[i] + step * stride;
        length *= extent;
    }
    worker->table_lengths[role] = length;
}

/* Brings the strides and tables up to date with a block's extents. */
static void lay_out(ek_worker *worker, const int64_t *extents) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    bool has_changed[EK_ROLES];
    for (ek_role role = 0; role < EK_ROLES; role++) {
        has_changed[role] = !worker->is_laid_out;
        for (int d = ek_role_begin(problem, role); d < problem->role_end[role]; d++) {
            has_changed[role] = has_changed[role] || worker->extents[d] != extents[d];
            worker->extents[d] = extents[d];
        }
    }
    worker->is_laid_out = true;
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        bool is_stale = false;
        for (ek_role role = 0; role < EK_ROLES; role++)
            is_stale |= has_changed[role] && ek_operand_has(problem, operand, role);
        if (!is_stale)
            continue;
        if (operand != EK_C)
            worker->packed_from[operand] = NULL;
        if (schedule->packed[operand])
            ek_pack_layout(schedule, operand, extents, worker->strides[operand]);
        for (int d = 0; d < problem->rank && !schedule->packed[operand]; d++)
            worker->strides[operand][d] = problem->dimensions[d].stride[operand];
        for (ek_role role = 0; role < EK_K; role++)
            if (ek_operand_has(problem, operand, role) &&
                (has_changed[role] || schedule->packed[operand]))
                fill_table(worker, role, operand);
    }
}

/* Starts the copy of an operand's block into its buffer, along all its dimensions but one. */
static void begin_packing(const ek_worker *worker, int operand, int except, ek_copy *copy) {
    const ek_problem *const problem = &worker->schedule->problem;
    copy->from_dtype = problem->dtype[operand];
    copy->to_dtype = problem->accumulator;
    copy->follows_target = false;
    copy->rank = 0;
    for (int d = 0; d < problem->rank; d++)
        if (d != except && worker->strides[operand][d] != 0)
            ek_copy_add(copy, worker->extents[d], problem->dimensions[d].stride[operand],
                        worker->strides[operand][d]);
}

/* The whole strips make one box, and a last narrower strip another. */
static void pack_strips(const ek_worker *worker, char *buffer, const char *from) {
    const ek_schedule *const schedule = worker->schedule;
    const int n = ek_role_begin(&schedule->problem, EK_N);
    const int64_t width = ek_strip_width(schedule), strips = worker->extents[n] / width;
    const int64_t column = schedule->problem.dimensions[n].stride[EK_B],
                  strip = worker->strides[EK_B][n];
    ek_copy copy;
    if (strips > 0) {
        begin_packing(worker, EK_B, n, &copy);
        ek_copy_add(&copy, width, column, 1);
        ek_copy_add(&copy, strips, width * column, strip);
        ek_copy_box(schedule->isa, &copy, buffer, from);
    }
    if (worker->extents[n] > strips * width) {
        begin_packing(worker, EK_B, n, &copy);
        ek_copy_add(&copy, worker->extents[n] - strips * width, column, 1);
        ek_copy_box(schedule->isa, &copy, buffer + strips * strip * ek_size_of(copy.to_dtype),
                    from + strips * width * column * ek_size_of(copy.from_dtype));
    }
}

static void pack(const ek_worker *worker, int operand, char *buffer, const char *from) {
    if (ek_is_in_strips(worker->schedule, operand)) {
        pack_strips(worker, buffer, from);
        return;
    }
    ek_copy copy;
    begin_packing(worker, operand, -1, &copy);
    ek_copy_box(worker->schedule->isa, &copy, buffer, from);
}

/* Writes a block of C from a block of the same extents with other strides. */
static void copy_out(const ek_worker *worker, const int64_t *extents, char *to, const char *from,
                     bool is_from_a) {
    const ek_problem *const problem = &worker->schedule->problem;
    ek_copy copy;
    copy.from_dtype = is_from_a ? problem->dtype[EK_A] : problem->accumulator;
    copy.to_dtype = problem->dtype[EK_C];
    copy.follows_target = true;
    copy.rank = 0;
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++) {
        const int64_t *const stride = problem->dimensions[d].stride;
        ek_copy_add(&copy, extents[d], is_from_a ? stride[EK_A] : worker->strides[EK_C][d],
                    stride[EK_C]);
    }
    ek_copy_box(worker->schedule->isa, &copy, to, from);
}

/* The extent that vectors run along, in one line of the block. */
static int64_t line_length(const ek_worker *worker, ek_role role) {
    int64_t length = 1;
    for (int d = ek_role_begin(&worker->schedule->problem, role);
         d < ek_table_begin(worker->schedule, role); d++)
        length *= worker->extents[d];
    return length;
}

static ek_run_of_bytes *runs_of(const ek_worker *worker) {
    return (void *)(worker->scratch + worker->map.runs);
}

static void look_at_rows(ek_worker *worker, const ek_block *whole, int64_t first) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator);
    worker->ahead = ek_no_lookahead(runs_of(worker));
    for (int64_t row = first; row < ek_min(first + schedule->sweep_rows, whole->m); row++)
        ek_look_at(&worker->ahead, runs_of(worker) + schedule->lookahead_runs,
                   (const char *)whole->a + whole->a_rows[row] * size, whole->k * size);
}

/* One product of the batch, in the sweeps that the schedule asks for. */
static void sweep_outer(ek_worker *worker, const ek_block *whole) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t size = ek_size_of(schedule->problem.accumulator),
                  lines = worker->table_lengths[EK_N];
    ek_block sweep = *whole;
    /* Lines of a single strip are too little for a call each, so the kernel steps through them. */
    sweep.strips = 1;
    if (lines > 1 && whole->n <= ek_strip_width(schedule) && schedule->sweep_columns > whole->n) {
        const int next = ek_table_begin(schedule, EK_N);
        sweep.strips = worker->extents[next];
        sweep.b_strip = worker->strides[EK_B][next];
        sweep.c_strip = worker->strides[EK_C][next];
    }
    for (int64_t row = 0; row < whole->m; row += schedule->sweep_rows) {
        sweep.m = ek_min(schedule->sweep_rows, whole->m - row);
        sweep.a_rows = whole->a_rows + row;
        sweep.c_rows = whole->c_rows + row;
        if (schedule->looks_at_rows)
            look_at_rows(worker, whole, row + sweep.m);
        for (int64_t line = 0; line < lines; line += sweep.strips)
            for (int64_t column = 0; column < whole->n; column += schedule->sweep_columns) {
                sweep.n = ek_min(schedule->sweep_columns, whole->n - column);
                sweep.b = (const char *)whole->b + (whole->b_columns[line] + column) * size;
                sweep.c = (char *)whole->c + (whole->c_columns[line] + column) * size;
                schedule->kernels->outer(&sweep);
            }
    }
}

static void multiply(ek_worker *worker, char *const data[EK_OPERANDS], ek_epilogue epilogue) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    const ek_kernels *const kernels = schedule->kernels;
    const int k = ek_role_begin(problem, EK_K);
    const bool has_k = k < problem->rank, is_dot = schedule->form == EK_FORM_DOT;
    /* With no M or N, the batch takes their place as a list. */
    const bool is_list = schedule->form != EK_FORM_OUTER && problem->role_end[EK_BATCH] == k;
    const ek_role rows = is_list ? EK_BATCH : EK_M, columns = is_list ? EK_BATCH : EK_N;
    const bool bypasses_cache =
        schedule->bypasses_cache && !epilogue.reads_c && (uintptr_t)data[EK_C] % EK_CACHE_LINE == 0;
    ek_block block = {.a = data[EK_A],
                      .b = data[EK_B],
                      .c = data[EK_C],
                      .a_rows = table_of(worker, rows, EK_A),
                      .b_columns = table_of(worker, columns, EK_B),
                      .c_rows = table_of(worker, rows, EK_C),
                      .c_columns = table_of(worker, columns, EK_C),
                      .a_step = has_k ? worker->strides[EK_A][k] : 0,
                      .b_step = has_k && data[EK_B] ? worker->strides[EK_B][k] : 0,
                      .m = worker->table_lengths[rows],
                      .n = schedule->form == EK_FORM_OUTER ? line_length(worker, EK_N)
                                                           : worker->table_lengths[columns],
                      .k = ek_role_product(problem, worker->extents, EK_K),
                      .lanes = line_length(worker, EK_BATCH),
                      .b_strip = ek_is_in_strips(schedule, EK_B)
                                     ? worker->strides[EK_B][ek_role_begin(problem, EK_N)]
                                     : 0,
                      .vectors = schedule->tile_vectors,
                      .prefetches_c =
                          schedule->lookahead_runs && !schedule->packed[EK_C] && !bypasses_cache,
                      .bypasses_cache = bypasses_cache,
                      .ahead = schedule->lookahead_runs ? &worker->ahead : NULL,
                      .epilogue = epilogue};
    if (is_list) {
        (is_dot ? kernels->dot_list : kernels->lanes_list)(&block);
        return;
    }
    const int64_t size = ek_size_of(problem->accumulator);
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++) {
        block.a = data[EK_A] + table_of(worker, EK_BATCH, EK_A)[item] * size;
        block.b = data[EK_B] + table_of(worker, EK_BATCH, EK_B)[item] * size;
        block.c = data[EK_C] + table_of(worker, EK_BATCH, EK_C)[item] * size;
        if (schedule->form == EK_FORM_OUTER)
            sweep_outer(worker, &block);
        else
            (is_dot ? kernels->dot : kernels->lanes)(&block);
    }
}

static char *address_of(const ek_worker *worker, const ek_box *box, int operand) {
    const ek_schedule *const schedule = worker->schedule;
    if (!ek_operand_has(&schedule->problem, operand, EK_BATCH))
        return NULL;
    return (char *)worker->call->data[schedule->swapped && operand != EK_C ? !operand : operand] +
           box->offsets[operand] * ek_size_of(schedule->problem.dtype[operand]);
}

static void look_at_block(ek_worker *worker, const ek_box *box, const ek_box *next) {
    const ek_schedule *const schedule = worker->schedule;
    worker->ahead = ek_no_lookahead(runs_of(worker));
    if (!next || !schedule->lookahead_runs || schedule->looks_at_rows)
        return;
    for (int input = EK_B; input >= EK_A; input--)
        if (next->offsets[input] != box->offsets[input])
            ek_look_at_box(&worker->ahead, runs_of(worker) + schedule->lookahead_runs,
                           &schedule->problem, input, next->extents,
                           address_of(worker, next, input));
}

void ek_compute_block(ek_worker *worker, const ek_box *box, const ek_box *next) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    char *data[] = {address_of(worker, box, EK_A), address_of(worker, box, EK_B),
                    address_of(worker, box, EK_C)};
    char *const output = data[EK_C];
    if (worker->only_copies) {
        copy_out(worker, box->extents, output, data[EK_A], true);
        return;
    }

    lay_out(worker, box->extents);
    for (int input = EK_A; input <= EK_B; input++) {
        if (!schedule->packed[input])
            continue;
        char *const buffer = worker->scratch + worker->map.packed[input];
        if (worker->packed_from[input] != data[input])
            pack(worker, input, buffer, data[input]);
        worker->packed_from[input] = data[input];
        data[input] = buffer;
    }
    ek_epilogue epilogue = ek_first_epilogue(worker->call, problem->conjugate);
    if (schedule->packed[EK_C]) {
        data[EK_C] = worker->scratch + worker->map.packed[EK_C] + box->slot * worker->map.c_bytes;
        if (box->starts_sum && epilogue.reads_c)
            pack(worker, EK_C, data[EK_C], output);
    }
    if (!box->starts_sum)
        ek_continue_sum(&epilogue, problem->accumulator);
    look_at_block(worker, box, next);
    multiply(worker, data, epilogue);
    if (schedule->packed[EK_C] && box->ends_sum)
        copy_out(worker, box->extents, output, data[EK_C], false);
}
