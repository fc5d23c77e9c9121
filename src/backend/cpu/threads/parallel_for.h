/* Sharing work among a device's threads. */
#ifndef EK_BACKEND_CPU_THREADS_PARALLEL_FOR_H
#define EK_BACKEND_CPU_THREADS_PARALLEL_FOR_H

#include "backend/backend.h"

/* Calls task(argument, i) for each i in [0, count), through the device's parallel-for if it has
 * one. Otherwise index 0 runs on this thread, and so does whatever no worker takes: when the pool
 * is serving another call, or threads cannot be created. So tasks must not wait for each other. */
void ek_parallel_for(const ek_device *device, int32_t count,
                     void (*task)(void *argument, int32_t index), void *argument);

#endif
