/* Sharing work among a device's threads. */
#ifndef EK_BACKEND_CPU_THREADS_PARALLEL_FOR_H
#define EK_BACKEND_CPU_THREADS_PARALLEL_FOR_H

#include "backend/backend.h"

/* Calls task(argument, i) for each i in [0, count), through the device's parallel-for if it has
 * one. Otherwise index 0 runs on this thread. Indices that find no thread of their own run one
 * after another, so tasks must not wait for each other. */
void ek_parallel_for(const ek_device *device, int32_t count,
                     void (*task)(void *argument, int32_t index), void *argument);

/* Calls `run` on each of at most so many threads, with a hand to take the tasks from. Threads that
 * share an L3 get neighbouring seats. */
void ek_deal(const ek_device *device, ek_dealing how, ek_hand_fn run, void *argument);

#endif
