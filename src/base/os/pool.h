/* The process's worker threads. */
#ifndef EK_BASE_OS_POOL_H
#define EK_BASE_OS_POOL_H

#include <stdint.h>

typedef struct {
    void (*task)(void *argument, int32_t index);
    void *argument;
    int32_t count;
    /* Calls at the same time get workers of their own until the pool has this many threads. */
    int32_t cpus;
    double spin_seconds; /* how long the workers then wait for more, before they sleep */
} ek_pool_call;

/* Calls the task once with each index below the count, on as many threads as it can get. Index 0
 * runs on the calling thread. Workers that are busy with other calls join in as they come free. */
void ek_run_on_pool(const ek_pool_call *call);

#endif
