/* Copying an operand to another layout, and so serving an output that overlaps an input: it is
 * computed elsewhere, and then copied into place. */
#include "base/os/memory.h"
#include "problem/derived.h"
#include "runtime/memory/job.h"
#include "runtime/run.h"

__attribute__((noinline)) ek_status ek_run_copy(ek_engine *engine, int operand, ek_placed from,
                                                ek_placed to, void *queue) {
    ek_problem copy;
    EK_TRY(ek_derive_copy(from.problem, to.problem, operand, &copy));
    ek_call call = ek_plain_call(copy.accumulator);
    call.data[EK_A] = from.data;
    call.data[EK_C] = to.data;
    call.offset[EK_A] = from.offset;
    call.offset[EK_C] = to.offset;
    call.queue = queue;
    return ek_run_problem(engine, &copy, &call);
}

/* Apart, as the copy is, so that their problems are not on the stack at the same time. */
__attribute__((noinline)) static ek_status run_diverted(ek_engine *engine, const ek_call *call,
                                                        ek_placed aside) {
    ek_problem folded = *aside.problem;
    EK_TRY(ek_problem_canonicalize(&folded));
    ek_call diverted = *call;
    diverted.data[EK_C] = aside.data;
    diverted.offset[EK_C] = aside.offset;
    return ek_run_work(engine, &folded, &diverted);
}

static ek_status run_aside(ek_engine *engine, const ek_problem *problem, const ek_call *call,
                           ek_placed aside) {
    const ek_placed output = {problem, call->data[EK_C], call->offset[EK_C]};
    if (ek_is_read(problem, call, EK_C))
        EK_TRY(ek_run_copy(engine, EK_C, output, aside, call->queue));
    EK_TRY(run_diverted(engine, call, aside));
    return ek_run_copy(engine, EK_C, aside, output, call->queue);
}

ek_status ek_run_overlapping(ek_engine *engine, const ek_problem *problem, const ek_call *call) {
    ek_space *const space = engine->device.space;
    ek_problem dense = *problem;
    const int64_t bytes = ek_problem_make_dense(&dense, EK_C) * ek_size_of(problem->dtype[EK_C]);
    _Alignas(EK_CACHE_LINE) char on_stack[EK_PAGE / 2];
    if (!space && bytes <= (int64_t)sizeof on_stack)
        return run_aside(engine, problem, call, (ek_placed){&dense, on_stack, 0});
    void *memory;
    EK_TRY(ek_space_allocate(space, call->queue, bytes, NULL, &memory));
    const ek_status status = run_aside(engine, problem, call, (ek_placed){&dense, memory, 0});
    ek_space_free(space, call->queue, memory);
    return status;
}
