/* The canonical form of a problem. */
#include "base/error.h"
#include "problem/dimensions.h"
#include "problem/problem.h"

#define MAX_VOLUME (INT64_C(1) << 61)

static ek_role role_of(const int64_t stride[EK_OPERANDS], int inputs) {
    const bool in_a = stride[EK_A] != 0, in_b = stride[EK_B] != 0;
    if (stride[EK_C] == 0)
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

static int64_t leading_stride(const int64_t stride[EK_OPERANDS]) {
    return stride[EK_C] ? stride[EK_C] : stride[EK_A] ? stride[EK_A] : stride[EK_B];
}

static inline bool precedes(const int64_t *x, const int64_t *y, int inputs) {
    if (role_of(x, inputs) != role_of(y, inputs))
        return role_of(x, inputs) < role_of(y, inputs);
    if (x[EK_C] != y[EK_C])
        return x[EK_C] < y[EK_C];
    return x[EK_A] != y[EK_A] ? x[EK_A] < y[EK_A] : x[EK_B] < y[EK_B];
}

static void find_roles(ek_problem *problem) {
    const ek_dimension *const dimensions = problem->dimensions;
    for (int role = 0, d = 0; role < EK_ROLES; role++) {
        problem->extent[role] = 1;
        for (; d < problem->rank && (int)role_of(dimensions[d].stride, problem->inputs) == role;
             d++)
            problem->extent[role] *= dimensions[d].extent;
        problem->role_end[role] = (uint8_t)d;
    }
}

/* Two dimensions that can be folded always have the same role. */
static ek_status canonicalize_dimensions(ek_problem *problem) {
    if (problem->empty_output || problem->empty_sum)
        drop_inputs(problem);
    const ek_dimension_list list = EK_LIST_OF(problem->dimensions);
    int64_t volume = 1;
    int output_rank = 0;
    for (int d = 0; d < problem->rank; d++) {
        volume = ek_saturating_multiply(volume, problem->dimensions[d].extent);
        output_rank += problem->dimensions[d].stride[EK_C] != 0;
        if (leading_stride(problem->dimensions[d].stride) < 0)
            ek_reverse_dimension(list, d, problem->offset);
    }
    if (volume > MAX_VOLUME || problem->too_many_dimensions)
        return EK_FAIL(EK_ERROR_OVERFLOW, "the extents multiply to more than 2^61");
    ek_sort_dimensions(list, problem->rank, precedes, problem->inputs);
    problem->rank =
        (uint8_t)ek_fold_dimensions(list, problem->has_epilogue ? output_rank : 0, problem->rank);
    find_roles(problem);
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
