/* Contexts: a back end with its threads, its sizes and its cache of plans.
 *
 * Wherever a context is taken, NULL is the default one. It is made on first use from
 * EINKERN_BACKEND, EINKERN_ISA, EINKERN_NUM_THREADS and EINKERN_PARAMS; if one of those is wrong,
 * every call that needs it fails and says so. Any number of threads may share a context. */
#ifndef EINKERN_CONTEXT_H
#define EINKERN_CONTEXT_H

#include <einkern/dtype.h>

typedef struct ek_context ek_context;

/* Calls task(argument, i) once for each i in [0, count), on any threads and in any order, and
 * returns when all have returned. The tasks never wait for each other. */
typedef void (*ek_parallel_for_fn)(void *user_data, int32_t count,
                                   void (*task)(void *argument, int32_t index), void *argument);

typedef struct ek_context_options {
    /* "name[:key=value,...]", such as "cpu" or "cpu:isa=avx2". NULL: EINKERN_BACKEND, else "cpu".
     * The CPU's `isa` is avx512, avx2, neon or portable; else EINKERN_ISA, else the best. */
    const char *backend;
    /* "name=value,...", applied after EINKERN_PARAMS: see params.h. */
    const char *params;
    /* The most threads for one call. 0: EINKERN_NUM_THREADS, else OMP_NUM_THREADS, else what the
     * affinity mask and the cgroup's quota allow. The count never changes a result's bits. */
    int32_t threads;
    /* Runs parallel work in place of the library's own pool. The context keeps both. */
    ek_parallel_for_fn parallel_for;
    void *parallel_for_data;
    uint64_t reserved[11];
} ek_context_options;

/* `options` may be NULL. Fails if the back end or instruction set named is not there. */
EK_API ek_status ek_context_create(const ek_context_options *options, ek_context **context);

/* No call may be using the context. Its plans stay valid. NULL is ignored. */
EK_API void ek_context_destroy(ek_context *context);

/* Sets the most threads for later calls and plans; 0 restores the default. */
EK_API ek_status ek_context_set_threads(ek_context *context, int32_t threads);

EK_API ek_status ek_context_get_threads(ek_context *context, int32_t *threads);

typedef struct ek_device_info {
    char backend[32];        /* what selects it in ek_context_options */
    char name[128];          /* the maker's name for it */
    char isa[32];            /* the instruction set in use */
    char available_isas[96]; /* all that it can run, best first, separated by commas */
    int32_t compute_units;   /* the cores that this process may use */
    int32_t vector_bytes;    /* the width of a vector register */
    int64_t cache_bytes[3];  /* the data caches, from level 1; 0 where there is none */
    int64_t memory_bytes;
    uint64_t reserved[27];
} ek_device_info;

/* Sets *count to the number of devices on this machine and describes the first `capacity`. */
EK_API ek_status ek_list_devices(ek_device_info *devices, int32_t capacity, int32_t *count);

/* Describes the device that a context runs on. */
EK_API ek_status ek_context_get_device(ek_context *context, ek_device_info *device);

typedef struct ek_roofline {
    double flops_per_second; /* multiply-adds from registers, each counted as in ek_plan_info */
    double bytes_per_second; /* reading the working set over and over */
    uint64_t reserved[6];
} ek_roofline;

/* Measures the two limits on any call's speed, on all of the context's threads, for arithmetic in
 * `dtype` and operands that add up to `working_set` bytes. It takes a fraction of a second. */
EK_API ek_status ek_context_measure_roofline(ek_context *context, ek_dtype dtype,
                                             int64_t working_set, ek_roofline *roofline);

#endif
