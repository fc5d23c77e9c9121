/* The process's worker threads. */
#ifndef EK_BASE_OS_POOL_H
#define EK_BASE_OS_POOL_H

#include <stdint.h>

/* Calls `task` once with each index below `count`, on as many threads as it can get, the caller's
 * among them. Afterwards the workers spin for `spin_seconds`, waiting for more work, and then
 * sleep. */
void ek_run_on_pool(int32_t count, void (*task)(void *argument, int32_t index), void *argument,
                    double spin_seconds);

#endif
