/* What a back end provides. Checking, caching and overlap are dealt with above it: it sees only
 * canonical problems whose output has elements and shares no memory with an input. */
#ifndef EK_BACKEND_BACKEND_H
#define EK_BACKEND_BACKEND_H

#include "base/dtype.h"
#include "problem/problem.h"
#include "tuning/sizes.h"

typedef struct ek_backend ek_backend;

/* An open back end with its settings. */
typedef struct {
    const ek_backend *backend;
    const void *state; /* the back end's own */
    ek_device_info info;
    ek_sizes sizes;
    _Atomic int32_t threads;
    ek_parallel_for_fn parallel_for; /* NULL for the library's own pool */
    void *parallel_for_data;
} ek_device;

/* All that changes from one run of a problem to the next. */
typedef struct {
    void *data[EK_OPERANDS];
    ek_value alpha, beta; /* in the accumulator's type */
    /* This run's. It need not be the planned problem's, which is only the one to be fast for. */
    ek_beta_class beta_class;
    void *workspace; /* as many bytes as the plan asks for, at any alignment */
    ek_progress_fn progress;
    void *progress_data;
} ek_call;

/* A call with alpha = 1 and beta = 0, and no pointers yet. */
static inline ek_call ek_plain_call(ek_dtype accumulator) {
    return (ek_call){.alpha = ek_one(accumulator), .beta_class = EK_BETA_ZERO};
}

/* The first member of each back end's plan. */
typedef struct {
    const char *strategy;
    char details[256];
    int32_t threads;
    size_t workspace_bytes;
    ek_trace trace;
} ek_backend_plan;

struct ek_backend {
    const char *name;

    /* Describes device `index`, or returns false if there are not so many. */
    bool (*describe)(int index, ek_device_info *info);

    /* Sets state, info and sizes from `options`, the "key=value,..." after the name. */
    ek_status (*open)(const char *options, ek_device *device);

    /* Optional. Runs a problem that is too small to be worth a plan, with no allocation, lock or
     * thread and the bits that its plan would give. Returns false if it is not one. */
    bool (*run_small)(const ek_device *device, const ek_problem *problem, const ek_call *call);

    /* May answer EK_ERROR_UNSUPPORTED. The device outlives the plan. */
    ek_status (*plan)(const ek_device *device, const ek_problem *problem, ek_backend_plan **plan);

    /* Any number of threads may run one plan at once. */
    ek_status (*run)(const ek_backend_plan *plan, const ek_call *call);

    void (*destroy_plan)(ek_backend_plan *plan);

    ek_status (*measure)(const ek_device *device, ek_dtype dtype, int64_t working_set,
                         ek_roofline *roofline);
};

/* Opens "name[:key=value,...]". The error for an unknown name lists the known ones. */
ek_status ek_open_device(const char *selector, ek_device *device);

#endif
