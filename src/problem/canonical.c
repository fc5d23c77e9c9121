/* The canonical form of a problem. */
#include "base/error.h"
#include "problem/problem.h"

#define MAX_VOLUME (INT64_C(1) << 61)

static ek_role role_of(const ek_dimension *dimension, int inputs) {
    const bool in_a = dimension->stride[EK_A] != 0, in_b = dimension->stride[EK_B] != 0;
    if (dimension->stride[EK_C] == 0)
        return EK_K;
    return inputs < 2 || in_a == in_b ? EK_BATCH : in_a ? EK_M : EK_N;
}

/* With nothing to sum, what is left is to scale the output, if there is one. */
static void drop_inputs(ek_problem *problem) {
    const int rank = problem->empty_output ? 0 : problem->rank;
    problem->rank = problem->inputs = 0;
    problem->conjugate[EK_A] = problem->conjugate[EK_B] = false;
    problem->too_many_dimensions &= !problem->empty_output;
    for (int d = 0; d < rank; d++)
        if (problem->dimensions[d].stride[EK_C] != 0)
            ek_problem_add(problem, problem->dimensions[d].extent, 0, 0,
                           problem->dimensions[d].stride[EK_C]);
}

/* Walks a dimension from its other end if that makes its leading stride positive. */
static void orient(ek_dimension *dimension, int64_t offset[EK_OPERANDS]) {
    int64_t *const stride = dimension->stride;
    if ((stride[EK_C] ? stride[EK_C] : stride[EK_A] ? stride[EK_A] : stride[EK_B]) >= 0)
        return;
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        offset[operand] += stride[operand] * (dimension->extent - 1);
        stride[operand] = -stride[operand];
    }
}

static bool precedes(const ek_dimension *x, const ek_dimension *y, int inputs) {
    if (role_of(x, inputs) != role_of(y, inputs))
        return role_of(x, inputs) < role_of(y, inputs);
    if (x->stride[EK_C] != y->stride[EK_C])
        return x->stride[EK_C] < y->stride[EK_C];
    if (x->stride[EK_A] != y->stride[EK_A])
        return x->stride[EK_A] < y->stride[EK_A];
    return x->stride[EK_B] < y->stride[EK_B];
}

static void sort(ek_problem *problem) {
    ek_dimension *const dimensions = problem->dimensions;
    for (int d = 1; d < problem->rank; d++) {
        const ek_dimension moving = dimensions[d];
        int place = d;
        for (; place > 0 && precedes(&moving, &dimensions[place - 1], problem->inputs); place--)
            dimensions[place] = dimensions[place - 1];
        dimensions[place] = moving;
    }
}

/* Whether `outer` goes on where `inner` ends, in every operand. Such a pair has one role. */
static bool continues(const ek_dimension *inner, const ek_dimension *outer) {
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (outer->stride[operand] != inner->stride[operand] * inner->extent)
            return false;
    return true;
}

static void fold(ek_problem *problem) {
    ek_dimension *const dimensions = problem->dimensions;
    int rank = 0;
    for (int role = 0, d = 0; role < EK_ROLES; role++) {
        problem->extent[role] = 1;
        for (; d < problem->rank && (int)role_of(&dimensions[d], problem->inputs) == role; d++) {
            problem->extent[role] *= dimensions[d].extent;
            if (rank > 0 && (role == EK_K || !problem->has_epilogue) &&
                continues(&dimensions[rank - 1], &dimensions[d]))
                dimensions[rank - 1].extent *= dimensions[d].extent;
            else
                dimensions[rank++] = dimensions[d];
        }
        problem->role_end[role] = (uint8_t)rank;
    }
    problem->rank = (uint8_t)rank;
}

static ek_status canonicalize_dimensions(ek_problem *problem) {
    if (problem->empty_output || problem->empty_sum)
        drop_inputs(problem);
    int64_t volume = 1;
    for (int d = 0; d < problem->rank; d++) {
        volume = ek_saturating_multiply(volume, problem->dimensions[d].extent);
        orient(&problem->dimensions[d], problem->offset);
    }
    if (volume > MAX_VOLUME || problem->too_many_dimensions)
        return EK_FAIL(EK_ERROR_OVERFLOW, "the extents multiply to more than 2^61");
    sort(problem);
    fold(problem);
    return EK_OK;
}

ek_status ek_problem_canonicalize(ek_problem *problem) {
    if (!ek_is_routine(problem))
        EK_TRY(canonicalize_dimensions(problem));
    else if (ek_problem_flops(problem) > 2 * MAX_VOLUME)
        return EK_FAIL(EK_ERROR_OVERFLOW, "the extents multiply to more than 2^61");
    if (ek_problem_output_collides(problem))
        return EK_FAIL(EK_ERROR_SHAPE, "the output's strides put two of its elements at one "
                                       "address, so they would overwrite each other");
    return EK_OK;
}
