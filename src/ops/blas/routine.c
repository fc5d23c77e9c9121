/* Reading a BLAS routine's operands, and running its problem. */
#include "ops/blas/routine.h"

#include "problem/layout.h"
#include "problem/shape.h"
#include "runtime/memory/factors.h"
#include "runtime/memory/placement.h"
#include "runtime/run.h"

static const char *const factor_names[EK_FACTORS] = {"alpha", "beta"};

static bool has_one_element(const ek_view *view) {
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] != 1)
            return false;
    return true;
}

static ek_status read_layout(const ek_routine *routine, int operand, const char *name,
                             const ek_view *view, int rank, int64_t strides[EK_MAX_RANK]) {
    const ek_status status = ek_read_strides(view, operand, strides);
    if (status != EK_OK)
        return EK_FAIL(status, "%s, %s: %s", routine->name, name, ek_last_error());
    static const char *const kinds[] = {"have one element", "be a vector", "be a matrix",
                                        "be a stack of matrices"};
    if (rank == 0 ? !has_one_element(view) : view->rank != rank)
        return EK_FAIL(EK_ERROR_SHAPE, "%s: %s must %s, but has the shape %s", routine->name, name,
                       kinds[rank], ek_format_shape(view->rank, view->shape).text);
    return EK_OK;
}

static ek_status check_dtype(const ek_routine *routine, const char *name, const ek_view *view,
                             ek_dtype wanted) {
    if (view->dtype != wanted)
        return EK_FAIL(EK_ERROR_DTYPE, "%s: %s must have the type %s, but has %s", routine->name,
                       name, ek_dtype_name(wanted), ek_dtype_name(view->dtype));
    return EK_OK;
}

static ek_status read_operand(ek_routine *routine, int operand, const char *name,
                              const ek_view *view, int rank) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(read_layout(routine, operand, name, view, rank, strides));
    const int row = rank == 3;
    routine->views[operand] = view;
    routine->names[operand] = name;
    routine->conjugates[operand] = view->flags & EK_CONJUGATED;
    routine->matrices[operand] = rank == 0   ? (ek_matrix){1, 1, 0, 0}
                                 : rank == 1 ? (ek_matrix){view->shape[0], 1, strides[0], 0}
                                             : (ek_matrix){view->shape[row], view->shape[row + 1],
                                                           strides[row], strides[row + 1]};
    if (rank == 3)
        routine->batch.stride[operand] = strides[0];
    return EK_OK;
}

ek_status ek_routine_read(ek_routine *routine, int operand, const char *name, const ek_view *view,
                          int rank) {
    EK_TRY(read_operand(routine, operand, name, view, rank));
    if (routine->dtype != EK_DTYPE_AUTO)
        return check_dtype(routine, name, view, routine->dtype);
    if (view->dtype < EK_F32)
        return EK_FAIL(EK_ERROR_DTYPE,
                       "%s: %s must have the type f32, f64, c64 or c128, but has %s", routine->name,
                       name, ek_dtype_name(view->dtype));
    routine->dtype = view->dtype;
    return EK_OK;
}

ek_status ek_routine_read_result(ek_routine *routine, const ek_view *view, ek_dtype dtype) {
    EK_TRY(read_operand(routine, EK_C, "the result", view, 0));
    return check_dtype(routine, "the result", view, dtype);
}

ek_status ek_routine_check_choice(const ek_routine *routine, const char *name, int value,
                                  int last) {
    if (value < 0 || value > last)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s: %d is no %s", routine->name, value, name);
    return EK_OK;
}

ek_status ek_routine_transpose(ek_routine *routine, int operand, ek_transposition op) {
    EK_TRY(ek_routine_check_choice(routine, "ek_transposition", (int)op, EK_CONJUGATE_TRANSPOSE));
    routine->matrices[operand] =
        ek_transposed_if(op != EK_NO_TRANSPOSE, routine->matrices[operand]);
    routine->conjugates[operand] ^= op == EK_CONJUGATE_TRANSPOSE;
    return EK_OK;
}

ek_status ek_routine_check_fit(const ek_routine *routine, bool fits, const char *rule) {
    if (fits)
        return EK_OK;
    char shapes[EK_ERROR_CAPACITY] = "";
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const ek_view *const view = routine->views[operand];
        if (view && (operand != EK_B || routine->names[EK_B] != routine->names[EK_A]))
            ek_append(shapes, sizeof shapes, "%s%s is %s", *shapes ? ", " : "",
                      routine->names[operand], ek_format_shape(view->rank, view->shape).text);
    }
    return EK_FAIL(EK_ERROR_SHAPE, "%s: %s, but %s", routine->name, rule, shapes);
}

static ek_status read_factor(const ek_routine *routine, const ek_problem *problem, int which,
                             ek_value *number) {
    const ek_factor *const factor = &routine->factors[which];
    const char *const name = factor_names[which];
    const bool is_real = ek_has_structure(problem, EK_C) && problem->structure.kind == EK_HERMITIAN;
    *number = ek_value_of(routine->dtype, which == EK_ALPHA || factor->tensor, 0);
    if (ek_read_scalar(factor->number, name, routine->dtype, number) != EK_OK)
        return EK_FAIL(EK_ERROR_DTYPE, "%s: %s", routine->name, ek_last_error());
    if (is_real && ek_part_of(number, routine->dtype, 1) != 0)
        return EK_FAIL(EK_ERROR_DTYPE, "%s: %s must be real", routine->name, name);
    if (!factor->tensor)
        return EK_OK;
    int64_t strides[EK_MAX_RANK];
    EK_TRY(read_layout(routine, EK_FACTOR, name, factor->tensor, 0, strides));
    if (factor->tensor->flags & EK_CONJUGATED)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s: %s cannot be conjugated", routine->name, name);
    const ek_dtype real = ek_real_type_of(routine->dtype);
    return check_dtype(routine, name, factor->tensor,
                       is_real || factor->tensor->dtype == real ? real : routine->dtype);
}

static ek_status read_options(const ek_routine *routine, const ek_options *options,
                              ek_context **context) {
    EK_TRY(ek_check_reserved(options->reserved, EK_COUNT_OF(options->reserved), "ek_options"));
    if (options->alpha.dtype || options->beta.dtype || options->accumulator)
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "%s: the options cannot have an alpha, a beta or an accumulator",
                       routine->name);
    *context = options->context;
    return ek_resolve_context(context);
}

/* Chooses the job's device and runs it there. The device comes first, since it decides whether an
 * alpha or a beta that is a tensor can be read before the job is queued. */
static ek_status run_job(const ek_routine *routine, ek_job *job, ek_problem *problem,
                         ek_call *call) {
    ek_demand demand = {0};
    ek_weigh_job(job, EK_ALL_OPERANDS, &demand);
    for (const ek_factor *factor = routine->factors; factor < routine->factors + EK_FACTORS;
         factor++)
        demand.needs_device |= factor->tensor && factor->tensor->flags & EK_ON_DEVICE;
    ek_engine *const engine = ek_choose_engine(job->context, &demand, NULL);
    EK_TRY(ek_check_dtypes(&engine->device, problem));
    for (int which = 0; which < EK_FACTORS; which++)
        if (routine->factors[which].tensor)
            EK_TRY(ek_bind_factor(job, engine, routine->factors[which].tensor, which, call));
    if (!ek_apply_blas_rules(problem, call))
        return EK_OK;
    EK_TRY(ek_problem_settle(problem));
    return ek_run_job(job, engine);
}

ek_status ek_routine_run(const ek_routine *routine, ek_problem *problem) {
    const ek_options *const options = routine->options ? routine->options : &ek_default_options;
    const ek_residency where = ek_residency_of(routine->views);
    ek_call call = {.progress = options->progress, .progress_data = options->progress_data};
    ek_job job = {.problem = problem, .call = &call, .where = &where, .queue = options->queue};
    EK_TRY(read_options(routine, options, &job.context));
    EK_TRY(read_factor(routine, problem, EK_ALPHA, &call.alpha));
    EK_TRY(read_factor(routine, problem, EK_BETA, &call.beta));
    call.beta_class = ek_is_zero(&call.beta, routine->dtype) ? EK_BETA_ZERO : EK_BETA_OTHER;
    for (int input = EK_A; input <= EK_B; input++) {
        call.data[input] = routine->views[input] ? routine->views[input]->data : NULL;
        problem->conjugate[input] = routine->conjugates[input] && ek_is_complex(routine->dtype);
    }
    call.data[EK_C] = routine->views[EK_C]->data;
    problem->dtype[EK_C] = (uint8_t)routine->views[EK_C]->dtype;

    if (ek_is_empty(routine->views[EK_C]))
        return EK_OK;
    if (problem->extent[EK_K] == 0)
        ek_problem_drop_product(problem);
    const ek_status status = run_job(routine, &job, problem, &call);
    return status == EK_OK ? EK_OK : EK_FAIL(status, "%s: %s", routine->name, ek_last_error());
}

ek_status ek_routine_lower_product(const ek_routine *routine, const char *rule,
                                   ek_problem *problem) {
    const ek_matrix a = routine->matrices[EK_A], b = routine->matrices[EK_B],
                    c = routine->matrices[EK_C];
    ek_problem_of_product(problem, routine->dtype, a, b, c);
    return ek_routine_check_fit(
        routine, a.rows == c.rows && b.columns == c.columns && a.columns == b.rows, rule);
}

ek_status ek_routine_multiply(const ek_routine *routine, const char *rule) {
    ek_problem problem;
    EK_TRY(ek_routine_lower_product(routine, rule, &problem));
    return ek_routine_run(routine, &problem);
}
