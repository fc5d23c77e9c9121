/* Problems that are steps of another. */
#include "problem/derived.h"

#include "base/dtype.h"
#include "base/error.h"

/* Begins a one-input problem from an operand of `from` to the same one of `to`. It sums along the
 * dimensions that the first moves along and the second does not. */
static void begin_move(const ek_problem *from, const ek_problem *to, int operand,
                       ek_problem *move) {
    ek_problem_begin(move, 1);
    move->dtype[EK_A] = move->dtype[EK_B] = from->dtype[operand];
    move->dtype[EK_C] = to->dtype[operand];
    move->accumulator = from->accumulator;
    move->offset[EK_A] = from->offset[operand];
    move->offset[EK_C] = to->offset[operand];
    for (int d = 0; d < from->rank; d++)
        if (from->dimensions[d].stride[operand] != 0)
            ek_problem_add(move, from->dimensions[d].extent, from->dimensions[d].stride[operand], 0,
                           to->dimensions[d].stride[operand]);
}

ek_status ek_derive_copy(const ek_problem *from, const ek_problem *to, int operand,
                         ek_problem *copy) {
    begin_move(from, to, operand, copy);
    copy->accumulator = (uint8_t)ek_widened(to->dtype[operand]);
    return ek_problem_canonicalize(copy);
}

int64_t ek_derive_partial(const ek_problem *problem, ek_problem *partial) {
    *partial = *problem;
    partial->dtype[EK_C] = problem->accumulator;
    return ek_problem_make_dense(partial, EK_C);
}

ek_status ek_derive_total(const ek_problem *problem, const ek_problem *partial, int64_t parts,
                          ek_problem *total) {
    begin_move(partial, problem, EK_C, total);
    total->has_epilogue = problem->has_epilogue;
    ek_problem_add_sum(total, parts, ek_problem_elements(partial, EK_C), 0);
    return ek_problem_canonicalize(total);
}

static bool is_lone_sum(const ek_dimension *dimension, int input) {
    return dimension->stride[EK_C] == 0 && dimension->stride[!input] == 0;
}

ek_status ek_derive_early_sum(const ek_problem *problem, int input, ek_early_sum *early) {
    ek_problem *const rest = &early->rest;
    *rest = *problem;
    int64_t lone_extent = 1;
    for (int d = 0; d < problem->rank; d++)
        if (is_lone_sum(&problem->dimensions[d], input)) {
            lone_extent *= problem->dimensions[d].extent;
            rest->dimensions[d].stride[input] = 0;
        }
    early->elements = early->reuse = 0;
    if (lone_extent == 1)
        return EK_OK;
    early->elements = ek_problem_make_dense(rest, input);
    early->reuse = ek_problem_flops(problem) / 2 / (early->elements * lone_extent);
    rest->dtype[input] = problem->accumulator;

    begin_move(problem, rest, input, &early->sum);
    rest->rank = 0;
    for (int d = 0; d < problem->rank; d++)
        if (!is_lone_sum(&problem->dimensions[d], input))
            rest->dimensions[rest->rank++] = rest->dimensions[d];
        else if (problem->dimensions[d].stride[input] == 0) /* it only repeats each term */
            ek_problem_add_sum(&early->sum, problem->dimensions[d].extent, 0, 0);
    EK_TRY(ek_problem_canonicalize(&early->sum));
    return ek_problem_canonicalize(rest);
}
