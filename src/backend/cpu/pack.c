/* Copying a block of an operand into its buffer, and a block of C out. */
#include "backend/cpu/block.h"
#include "backend/cpu/copy.h"

/* Bytes that will be quads lie close along k, from where each row or strip would start anyway. */
static int64_t stride_in_buffer(const ek_worker *worker, int operand, int d) {
    const ek_schedule *const schedule = worker->schedule;
    const bool skips_words =
        schedule->quads && operand != EK_C && d < ek_role_begin(&schedule->problem, EK_K);
    return worker->strides[operand][d] * (skips_words ? 4 : 1);
}

/* Starts the copy of an operand's block into its buffer, along all its dimensions but one. */
static void begin_packing(const ek_worker *worker, int operand, int except, ek_copy *copy) {
    const ek_problem *const problem = &worker->schedule->problem;
    copy->from_dtype = problem->dtype[operand];
    copy->to_dtype =
        worker->schedule->quads && operand != EK_C ? copy->from_dtype : problem->accumulator;
    copy->follows_target = false;
    copy->rank = 0;
    for (int d = 0; d < problem->rank; d++)
        if (d != except && worker->strides[operand][d] != 0)
            ek_copy_add(copy, worker->extents[d], problem->dimensions[d].stride[operand],
                        stride_in_buffer(worker, operand, d));
}

/* The whole strips make one box, and a last narrower strip another. */
static void pack_strips(const ek_worker *worker, char *buffer, const char *from) {
    const ek_schedule *const schedule = worker->schedule;
    const int n = ek_role_begin(&schedule->problem, EK_N);
    const int64_t width = ek_strip_width(schedule), strips = worker->extents[n] / width;
    const int64_t from_strip = width * schedule->problem.dimensions[n].stride[EK_B];
    const int64_t column = schedule->problem.is_prepacked ? 1 : from_strip / width;
    const int64_t strip = stride_in_buffer(worker, EK_B, n);
    ek_copy copy;
    if (strips > 0) {
        begin_packing(worker, EK_B, n, &copy);
        ek_copy_add(&copy, width, column, 1);
        ek_copy_add(&copy, strips, from_strip, strip);
        ek_copy_box(schedule->isa, &copy, buffer, from);
    }
    if (worker->extents[n] > strips * width) {
        begin_packing(worker, EK_B, n, &copy);
        ek_copy_add(&copy, worker->extents[n] - strips * width, column, 1);
        ek_copy_box(schedule->isa, &copy, buffer + strips * strip * ek_size_of(copy.to_dtype),
                    from + strips * from_strip * ek_size_of(copy.from_dtype));
    }
}

/* Puts the bytes of a packed input in the form that the kernel of quads reads. */
static void finish_quads(const ek_worker *worker, int input, uint8_t *buffer) {
    const ek_schedule *const schedule = worker->schedule;
    const ek_problem *const problem = &schedule->problem;
    const int64_t k = ek_role_product(problem, worker->extents, EK_K);
    const bool a_is_signed = problem->dtype[EK_A] == EK_I8,
               b_is_signed = problem->dtype[EK_B] == EK_I8;
    const bool flips = schedule->quads->wants_signed_b(a_is_signed) != b_is_signed;
    const int n = ek_role_begin(problem, EK_N);
    const int64_t strips = ek_divide_up(worker->extents[n], ek_strip_width(schedule));
    const ek_role role = input == EK_A ? EK_M : EK_N;
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++)
        for (int64_t line = 0; line < worker->table_lengths[role]; line++) {
            uint8_t *const at = buffer + 4 * (ek_table_of(worker, EK_BATCH, input)[item] +
                                              ek_table_of(worker, role, input)[line]);
            if (input == EK_A)
                schedule->quads->finish_row(at, k, a_is_signed,
                                            !flips        ? 0
                                            : b_is_signed ? -128
                                                          : 128);
            for (int64_t strip = 0; input == EK_B && strip < strips; strip++)
                schedule->quads->finish_strip(at + strip * stride_in_buffer(worker, EK_B, n), k,
                                              flips);
        }
}

void ek_pack(const ek_worker *worker, int operand, char *buffer, const char *from) {
    if (ek_is_in_strips(worker->schedule, operand)) {
        pack_strips(worker, buffer, from);
    } else {
        ek_copy copy;
        begin_packing(worker, operand, -1, &copy);
        ek_copy_box(worker->schedule->isa, &copy, buffer, from);
    }
    if (worker->schedule->quads && operand != EK_C)
        finish_quads(worker, operand, (uint8_t *)buffer);
}

void ek_copy_out(const ek_worker *worker, const int64_t *extents, char *to, const char *from,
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
