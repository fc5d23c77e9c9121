/* Running a canonical problem: what one-call functions and plans share. */
#ifndef EK_RUNTIME_RUN_H
#define EK_RUNTIME_RUN_H

#include "base/error.h"

#include "runtime/context.h"
#include "runtime/options.h"

extern const ek_options ek_default_options;

/* Gives a front end's problem its types, and finds its context and its call. */
static inline ek_status ek_complete(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                                    const ek_options *options, ek_context **context,
                                    ek_call *call) {
    const ek_view *const a = views[EK_A], *const b = views[EK_B] ? views[EK_B] : a;
    const ek_dtype output = views[EK_C]->dtype;
    problem->dtype[EK_A] = (uint8_t)a->dtype;
    problem->dtype[EK_B] = (uint8_t)b->dtype;
    problem->dtype[EK_C] = (uint8_t)output;
    problem->conjugate[EK_A] = a->flags & EK_CONJUGATED && ek_is_complex(a->dtype);
    problem->conjugate[EK_B] = views[EK_B] && b->flags & EK_CONJUGATED && ek_is_complex(b->dtype);

    if (options == &ek_default_options && a->dtype == output && b->dtype == output) {
        problem->accumulator = (uint8_t)ek_widened(output);
        *call = ek_plain_call(problem->accumulator);
    } else {
        EK_TRY(ek_read_options(options, problem->dtype, &problem->accumulator, call));
    }
    problem->beta_class = (uint8_t)call->beta_class;
    call->data[EK_A] = a->data;
    call->data[EK_B] = b->data;
    call->data[EK_C] = views[EK_C]->data;
    *context = options->context;
    return ek_resolve_context(context);
}

__attribute__((cold, noinline)) void ek_explain_bad_pointer(int operand, ek_dtype dtype,
                                                            const void *data);

static inline ek_status ek_check_address(int operand, ek_dtype dtype, const void *data) {
    if (data && !((uintptr_t)data & (uintptr_t)(ek_alignment_of(dtype) - 1)))
        return EK_OK;
    ek_explain_bad_pointer(operand, dtype, data);
    return EK_ERROR_ARGUMENT;
}

/* A pointer that is NULL stays so, whatever an empty view's offset. */
static inline void *ek_advance(void *pointer, int64_t bytes) {
    return pointer ? (char *)pointer + bytes : NULL;
}

/* Checks an operand's bytes, in a space or (for NULL) on the host, and finds where they lie in a
 * form that can be compared with another's. */
ek_status ek_check_region(ek_space *space, int operand, ek_dtype dtype, ek_region region,
                          ek_region *found);

static inline ek_status ek_check_pointer(const ek_problem *problem, const ek_call *call,
                                         int operand) {
    return ek_check_address(operand, problem->dtype[operand], call->data[operand]);
}

static inline ek_status ek_check_input(const ek_problem *problem, const ek_call *call,
                                       const ek_span spans[EK_OPERANDS], int input,
                                       bool *overlaps) {
    const int64_t distance = (int64_t)((uintptr_t)call->data[input] - (uintptr_t)call->data[EK_C]);
    if (EK_UNLIKELY(distance + spans[input].begin < spans[EK_C].end &&
                    spans[EK_C].begin < distance + spans[input].end))
        *overlaps |= ek_problem_overlaps(problem, input,
                                         distance + spans[input].end - 1 - spans[EK_C].begin);
    return ek_check_pointer(problem, call, input);
}

/* Checks a call's pointers, and finds whether its output may overlap an input. */
static inline ek_status ek_check_data(const ek_problem *problem, const ek_call *call,
                                      const ek_span spans[EK_OPERANDS], bool *overlaps) {
    EK_TRY(ek_check_pointer(problem, call, EK_C));
    *overlaps = false;
    if (problem->inputs > 0)
        EK_TRY(ek_check_input(problem, call, spans, EK_A, overlaps));
    if (problem->inputs > 1)
        EK_TRY(ek_check_input(problem, call, spans, EK_B, overlaps));
    return EK_OK;
}

static inline ek_status ek_check_workspace(const ek_options *options, size_t needed) {
    if (options->workspace_bytes < needed)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the workspace has %zu bytes, but %zu are needed",
                       options->workspace_bytes, needed);
    return EK_OK;
}

/* Runs a plan in the workspace of `options`, or else in one of the engine's. */
ek_status ek_run_plan(ek_engine *engine, const ek_backend_plan *plan, const ek_call *call,
                      const ek_options *options);

/* Runs a problem whose output overlaps no input: at once if it is small, else by its cached plan.
 */
ek_status ek_run_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call,
                         const ek_options *options);

/* The same, but on the host it cannot fail: if there is no memory, it does without. */
ek_status ek_finish_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call);

/* The same for EK_SOLVE and EK_APPLY, of any size. */
ek_status ek_run_triangle(ek_engine *engine, const ek_problem *problem, const ek_call *call);

/* Whichever of those a problem needs. */
static inline ek_status ek_run_work(ek_engine *engine, const ek_problem *problem,
                                    const ek_call *call) {
    return problem->work == EK_SOLVE || problem->work == EK_APPLY
               ? ek_run_triangle(engine, problem, call)
               : ek_run_problem(engine, problem, call, &ek_default_options);
}

/* Moves a call's operand on by some elements. */
static inline void ek_shift_operand(const ek_engine *engine, ek_call *call,
                                    const ek_problem *problem, int operand, int64_t elements) {
    const int64_t bytes = elements * ek_size_of(problem->dtype[operand]);
    if (engine->device.space)
        call->offset[operand] += bytes;
    else
        call->data[operand] = ek_advance(call->data[operand], bytes);
}

/* Runs a problem whose output overlaps an input, by way of a copy of the output. */
ek_status ek_run_overlapping(ek_engine *engine, const ek_problem *problem, const ek_call *call);

/* An operand in an engine's memory, as one problem lays it out. */
typedef struct {
    const ek_problem *problem;
    void *data;
    int64_t offset;
} ek_placed;

/* Copies an operand between two problems that differ only in its layout. */
ek_status ek_run_copy(ek_engine *engine, int operand, ek_placed from, ek_placed to, void *queue);

#endif
