/* Choosing between the caller's threads and the library's own. */
#include "backend/cpu/threads/parallel_for.h"

#include "backend/cpu/sizes.h"
#include "base/os/pool.h"
#include "base/os/range_flags.h"

#include <stdatomic.h>

typedef struct {
    void (*task)(void *argument, int32_t index);
    void *argument;
    _Atomic int flags;
} flagged_tasks;

/* A thread of the caller's may have flags from other work. */
static void run_and_gather_flags(void *argument, int32_t index) {
    flagged_tasks *const all = argument;
    const int earlier = ek_take_range_flags();
    all->task(all->argument, index);
    const int flags = ek_range_flags();
    if (flags)
        all->flags |= flags;
    ek_raise_range_flags(earlier);
}

static void run_tasks(const ek_device *device, int32_t count,
                      void (*task)(void *argument, int32_t index), void *argument) {
    if (device->parallel_for)
        device->parallel_for(device->parallel_for_data, count, task, argument);
    else
        ek_run_on_pool(count, task, argument,
                       1e-6 * (double)ek_size_value(&device->sizes, CPU_SPIN_MICROSECONDS));
}

/* The calling thread learns of an overflow or underflow on any thread, unless it knows of one. */
void ek_parallel_for(const ek_device *device, int32_t count,
                     void (*task)(void *argument, int32_t index), void *argument) {
    if (count <= 1) {
        task(argument, 0);
    } else if (ek_range_flags()) {
        run_tasks(device, count, task, argument);
    } else {
        flagged_tasks all = {task, argument, 0};
        run_tasks(device, count, run_and_gather_flags, &all);
        ek_raise_range_flags(all.flags);
    }
}
