/* Sequences: planned steps that hand their results on through one block of memory. Only the last
 * step writes to the output, so only it has alpha and beta, and only it need mind an overlap. */
#ifndef EK_RUNTIME_SEQUENCE_H
#define EK_RUNTIME_SEQUENCE_H

#include "runtime/plan.h"
#include "runtime/script/replay.h"

typedef struct {
    int32_t operands[2], positions[2]; /* as in ek_plan_step */
    char *spec;                        /* from malloc() */
    size_t offset;                     /* of its result among the intermediates */
    double work;                       /* its weight in the progress of a run */
    ek_plan plan;
} ek_step;

/* It never changes once it is finished, and lasts while anyone holds it. */
struct ek_sequence {
    _Atomic int holders;
    ek_sequence_key key;
    ek_plan_info info;
    char details[96];
    double work;
    bool needs_jobs;
    ek_replayer *replayer; /* of all the steps but the last, or NULL */
    int32_t inputs, count;
    ek_step steps[];
};

/* Gives a sequence of `count` steps that are all zero, for ek_sequence_release(). */
ek_status ek_sequence_create(int inputs, int count, ek_sequence **sequence);

/* Once the steps' plans are initialised: settles them all on one engine, and sets the totals. */
ek_status ek_sequence_finish(ek_sequence *sequence, int64_t intermediate_bytes);

/* NULL is ignored. */
void ek_sequence_release(ek_sequence *sequence);

/* `options` have been checked. `is_repeated` is as for ek_borrow_intermediates(). */
ek_status ek_sequence_run(const ek_sequence *sequence, const void *const *inputs, void *output,
                          const ek_options *options, bool is_repeated);

#endif
