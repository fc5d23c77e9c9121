/* Jobs: problems whose operands may be anywhere, and which may run on either of a context's
 * engines. A problem on plain host memory, in a context without an accelerator, needs none. */
#ifndef EK_RUNTIME_MEMORY_JOB_H
#define EK_RUNTIME_MEMORY_JOB_H

#include "problem/routine.h"
#include "runtime/context.h"
#include "runtime/memory/storage.h"

/* What an operand's `data` is. */
typedef enum {
    EK_HOST_MEMORY,
    EK_DEVICE_MEMORY, /* of whichever engine runs the job */
    EK_MANAGED_TENSOR,
    EK_CONSTANT /* an ek_value: the only input, and the same for every element */
} ek_residence;

typedef struct {
    uint8_t residence[EK_OPERANDS]; /* ek_residence */
    int64_t offset[EK_OPERANDS];    /* in bytes */
    int name[EK_OPERANDS];          /* for ek_operand_name() */
} ek_residency;

/* views[EK_B] is NULL with one input. */
ek_residency ek_residency_of(const ek_view *const views[EK_OPERANDS]);

static inline bool ek_needs_job(const ek_context *context, const ek_view *const views[EK_OPERANDS],
                                const ek_options *options) {
    uint64_t unusual = context->has_accelerator | (uintptr_t)options->queue;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (views[operand])
            unusual |= (views[operand]->flags & ~(uint64_t)EK_CONJUGATED) |
                       (uint64_t)views[operand]->offset;
    return unusual != 0;
}

typedef struct {
    ek_context *context;
    const ek_problem *problem; /* canonical, and its output has elements */
    const ek_call *call;       /* with the caller's data; in a plan that is yet to run, NULL ones */
    const ek_residency *where;
    void *queue;                   /* the caller's, or NULL */
    const ek_cache_entry *planned; /* optional: a plan to use, if it turns out to fit */
} ek_job;

static inline bool ek_has_operand(const ek_problem *problem, int operand) {
    return operand == EK_C || operand < problem->inputs;
}

static inline bool ek_is_read(const ek_problem *problem, const ek_call *call, int operand) {
    return operand != EK_C || call->beta_class != EK_BETA_ZERO || ek_keeps_output(problem);
}

static inline bool ek_is_written(const ek_problem *problem, int operand) {
    return operand == EK_C || (operand == EK_A && problem->work == EK_SWAP);
}

/* Brings the operands to an engine, or for NULL to the one that ek_choose_engine() gives, runs the
 * job there and puts the result where it belongs. */
ek_status ek_run_job(const ek_job *job, ek_engine *engine);

/* Checks an input of a job's, which is not in plain host memory, and makes it ready on an engine.
 * Sets its data and offset in `call`. */
ek_status ek_bind_resident_input(const ek_job *job, ek_engine *engine, int input, ek_call *call);

/* Brings a view's one element to an engine, for that job. On the host, the buffer points at it. */
ek_status ek_bind_element(const ek_job *job, ek_engine *engine, const ek_view *view,
                          ek_region *element);

/* Where a view's element (0, 0, ...) is, as a call has it, and where its span lies. */
typedef struct {
    void *data;
    int64_t offset;
    ek_region found;
} ek_bound_view;

/* Checks an input and makes it ready on an engine, but that host memory stays where it is. `name`
 * is for ek_operand_name(). */
ek_status ek_bind_input(ek_context *context, ek_engine *engine, const ek_view *view, int name,
                        void *queue, ek_bound_view *bound_view);

/* The same for an output, which will not be read. If it succeeds, ek_settle_output() must follow.
 */
ek_status ek_bind_output(ek_context *context, ek_engine *engine, const ek_view *view, void *queue,
                         ek_bound_view *bound_view, ek_write *write);

/* Notes what a run with that status has written to an output, and gives the status back. */
ek_status ek_settle_output(const ek_view *view, const ek_write *write, ek_status status);

#endif
