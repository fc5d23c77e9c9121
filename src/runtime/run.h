/* Running a canonical problem: what one-call functions and plans share. */
#ifndef EK_RUNTIME_RUN_H
#define EK_RUNTIME_RUN_H

#include "runtime/memory/checks.h"
#include "runtime/options.h"
#include "runtime/script/run.h"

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

/* As ek_finish_problem(), for EK_SOLVE and EK_APPLY of any size. */
ek_status ek_run_triangle(ek_engine *engine, const ek_problem *problem, const ek_call *call);

/* Runs a problem of any kind whose output overlaps no input. */
static inline ek_status ek_run_work(ek_engine *engine, const ek_problem *problem,
                                    const ek_call *call) {
    return problem->work == EK_SOLVE || problem->work == EK_APPLY
               ? ek_run_triangle(engine, problem, call)
               : ek_run_problem(engine, problem, call);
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
