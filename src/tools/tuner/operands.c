/* Making the tuner's operands, and hashing its results. */
#include "tools/tuner/operands.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/os/memory.h"
#include "base/os/topology.h"
#include "problem/routine.h"
#include "tools/whole.h"

#include <einkern/einkern.h>

/* The elements repeat after a prime number of them, which is no likely stride. */
enum { PERIOD = 4093 };

static void fill(char *memory, int64_t bytes, ek_dtype dtype, uint64_t seed) {
    const int64_t size = ek_size_of(dtype), period = PERIOD * size;
    const bool has_sign = ek_kind_of(dtype) >= EK_KIND_FLOAT || ek_is_signed_integer(dtype);
    for (int64_t at = 0; at < ek_min(bytes, period); at += size) {
        const uint64_t bits = ek_scramble(seed << 32 | (uint64_t)at);
        ek_encode_whole(has_sign ? bits % 3 - 1 : bits % 2, (bits >> 32) % 3 - 1, dtype,
                        memory + at);
    }
    for (int64_t at = period; at < bytes; at += period)
        memcpy(memory + at, memory, (size_t)ek_min(period, bytes - at));
}

/* Makes a triangular A into I + N, where N is 0 outside the even rows and the odd columns. The
 * square of N is 0, so the inverse is I - N, and applying or solving with A again and again does
 * not overflow. */
static void tame_triangle(const ek_problem *problem, char *a) {
    const ek_dimension *const m = &problem->dimensions[EK_AT_M], *const k =
                                                                     &problem->dimensions[EK_AT_K];
    const ek_dtype dtype = problem->dtype[EK_A];
    for (int64_t row = 0; row < m->extent; row++)
        for (int64_t column = 0; column < k->extent; column += 2 - row % 2)
            ek_encode_whole(
                row == column, 0, dtype,
                a + (problem->offset[EK_A] + row * m->stride[EK_A] + column * k->stride[EK_A]) *
                        ek_size_of(dtype));
}

static void unload(ek_tuner_operands *operands) {
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        ek_space_free(operands->space, ek_own_queue(operands->space), operands->buffers[operand]);
        operands->buffers[operand] = NULL;
    }
    operands->problem = NULL;
}

static ek_status load_operand(ek_tuner_operands *operands, const ek_problem *problem, int operand,
                              ek_span span) {
    const int64_t bytes = operands->bytes[operand] =
        ek_round_up(span.end - span.begin, sizeof(ek_value)) + EK_PAGE;
    if (bytes > operands->capacities[operand]) {
        void *larger;
        EK_TRY(ek_allocate((size_t)bytes, &larger));
        ek_free(operands->memory[operand]);
        operands->memory[operand] = larger;
        operands->capacities[operand] = bytes;
    }
    char *const memory = operands->memory[operand];
    fill(memory, bytes, problem->dtype[operand], (uint64_t)operand);
    if (operand == EK_A && problem->work != EK_CONTRACT)
        tame_triangle(problem, memory - span.begin);
    if (operands->space)
        EK_TRY(ek_space_allocate(operands->space, operands->space->queue, bytes, memory,
                                 &operands->buffers[operand]));
    operands->call.data[operand] =
        operands->space ? operands->buffers[operand] : memory - span.begin;
    operands->call.offset[operand] = operands->space ? -span.begin : 0;
    return EK_OK;
}

static ek_status reset_output(const ek_tuner_operands *operands) {
    const ek_region output = {operands->buffers[EK_C], 0, operands->bytes[EK_C]};
    fill(operands->memory[EK_C], output.bytes, operands->problem->dtype[EK_C], EK_C);
    return operands->space ? ek_space_upload(operands->space, operands->space->queue, output,
                                             operands->memory[EK_C])
                           : EK_OK;
}

ek_status ek_load_operands(ek_tuner_operands *operands, const ek_problem *problem,
                           ek_space *space) {
    if (operands->problem == problem)
        return reset_output(operands);
    unload(operands);
    ek_span spans[EK_OPERANDS];
    ek_problem_spans(problem, spans);
    if (problem->is_prepacked) /* the last strip of packed weights is padded to its full width */
        spans[EK_B].end += ek_size_of(problem->dtype[EK_B]) *
                           problem->dimensions[problem->rank - 1].stride[EK_B] *
                           problem->dimensions[problem->rank - 2].stride[EK_B];
    double all = 0;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        all += (double)spans[operand].end - (double)spans[operand].begin;
    if (all > (double)ek_physical_bytes() / 4)
        return EK_FAIL(EK_ERROR_MEMORY,
                       "its operands would take more than a quarter of the memory");
    operands->space = space;
    operands->call = ek_plain_call(problem->accumulator);
    operands->call.queue = ek_own_queue(space);
    operands->call.beta_class = (ek_beta_class)problem->beta_class;
    ek_encode_whole(problem->beta_class == EK_BETA_OTHER ? UINT64_MAX : problem->beta_class, 0,
                    problem->accumulator, &operands->call.beta);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (operand == EK_C || operand < problem->inputs)
            EK_TRY(load_operand(operands, problem, operand, spans[operand]));
    operands->problem = problem;
    return EK_OK;
}

ek_call ek_call_on_operands(const ek_tuner_operands *operands, uint64_t way) {
    ek_call call = operands->call;
    const bool can_move =
        operands->problem && !operands->space && operands->problem->work == EK_CONTRACT;
    for (int operand = 0; operand < EK_OPERANDS && can_move; operand++)
        if (call.data[operand])
            call.data[operand] = (char *)call.data[operand] +
                                 (ek_scramble(way) >> 16 * operand & (EK_PAGE - EK_CACHE_LINE));
    return call;
}

ek_status ek_hash_output(const ek_tuner_operands *operands, uint64_t *hash) {
    const ek_region output = {operands->buffers[EK_C], 0, operands->bytes[EK_C]};
    if (operands->space)
        EK_TRY(ek_space_download(operands->space, operands->space->queue, operands->memory[EK_C],
                                 output));
    const int bits = 8 * (int)ek_alignment_of(operands->problem->dtype[EK_C]);
    const uint64_t signs = UINT64_MAX / (UINT64_MAX >> (64 - bits)) << (bits - 1);
    uint64_t total = 0;
    for (int64_t at = 0; at < output.bytes; at += (int64_t)sizeof total) {
        uint64_t word;
        memcpy(&word, operands->memory[EK_C] + at, sizeof word);
        /* Adding all ones to a magnitude carries into its sign unless it is 0. */
        total = ek_mix(total, word & (~signs | ((word & ~signs) + ~signs)));
    }
    *hash = total;
    return EK_OK;
}

void ek_free_operands(ek_tuner_operands *operands) {
    unload(operands);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        ek_free(operands->memory[operand]);
}
