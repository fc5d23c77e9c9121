/* A workload: the distinct problems in a record, a table or the general sweep. */
#ifndef EK_TOOLS_TUNER_WORKLOAD_H
#define EK_TOOLS_TUNER_WORKLOAD_H

#include "base/arena.h"
#include "runtime/context.h"

typedef struct ek_case {
    struct ek_case *next;
    const char *name;
    const ek_problem *problem; /* NULL for the application's own work, and a row without one */
    int64_t calls;
    const char *obstacle; /* why it has not been measured, or NULL if it has */

    /* What the tuner learns. Times are of one call. */
    uint64_t outcome;       /* a hash of the right result */
    double before, seconds; /* with the sizes at the start, and with the best so far */
    double standard;        /* with the sizes for the whole device */
    uint64_t digest;        /* of its plan, likewise */
    struct ek_bucket *bucket;
    struct ek_case *next_in_bucket;
    struct {
        uint64_t digest;
        double gain, best_gain;
    } trial; /* of the change that is being measured */
} ek_case;

typedef struct {
    int64_t count;
    ek_case *cases;
} ek_workload;

/* The arguments are those of ek_tune_options. The context only plans. */
ek_status ek_read_workload(const char *path, ek_dtype dtype, ek_context *context, ek_arena *arena,
                           ek_workload *workload);

#endif
