/* Running a script, on operands that are in the memory of its engine. */
#ifndef EK_RUNTIME_SCRIPT_RUN_H
#define EK_RUNTIME_SCRIPT_RUN_H

#include "runtime/context.h"
#include "runtime/memory/slot.h"
#include "runtime/script/script.h"

typedef struct ek_run {
    ek_engine *engine;
    /* The inputs: slots, or if that is NULL, plain pointers to host memory. */
    const ek_slot *inputs;
    const void *const *pointers;
    ek_slot output;
    /* The queue, the progress callback and is_awaited, for every step. With `is_scaled` it also has
     * the scalars and the epilogue of the steps that write the output. */
    const ek_call *call;
    bool is_scaled;
    /* The engine's memory, with room for the intermediates from its first aligned byte on. A step
     * that finds too little after those borrows its own. */
    ek_region scratch;
    const ek_step *first; /* to begin with; NULL for the script's first */

    /* Takes over each product that has an unbound operand. See jobs.h. */
    ek_status (*run_as_job)(const struct ek_run *run, const ek_step *step, const ek_call *call);
    ek_context *context;
    ek_dtype accumulator; /* if not 0, it replaces that of the job that writes the output */
} ek_run;

ek_status ek_run_script(const ek_script *script, const ek_run *run);

/* Where a buffer is in a run. */
ek_slot ek_locate(const ek_run *run, ek_buffer_ref ref);

/* Gives a step's call, with its operands and scalars. Returns false if any operand is unbound. */
bool ek_call_of(const ek_run *run, const ek_step *step, ek_call *call);

/* Runs a solution of the engine's, in the call's workspace if it has one. */
ek_status ek_run_solution(ek_engine *engine, const ek_solution *solution, const ek_call *call);

/* Runs a problem whose output overlaps no input: at once if it is small, else by its solution. */
ek_status ek_run_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call);

/* The same, but on the host it cannot fail: if there is no memory, it does without. */
ek_status ek_finish_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call);

static inline void ek_move_operand(const ek_engine *engine, ek_call *call, int operand,
                                   int64_t bytes) {
    if (engine->device.space)
        call->offset[operand] += bytes;
    else
        call->data[operand] = ek_advance(call->data[operand], bytes);
}

static inline ek_status ek_check_workspace(size_t given, int64_t needed) {
    if (given < (size_t)needed)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the workspace has %zu bytes, but %zu are needed", given,
                       (size_t)needed);
    return EK_OK;
}

#endif
