/* Choosing between the caller's threads and the library's own. */
#include "backend/cpu/threads/parallel_for.h"

#include "backend/cpu/sizes.h"
#include "base/os/pool.h"

void ek_parallel_for(const ek_device *device, int32_t count,
                     void (*task)(void *argument, int32_t index), void *argument) {
    if (count > 1 && device->parallel_for)
        device->parallel_for(device->parallel_for_data, count, task, argument);
    else
        ek_run_on_pool(count, task, argument,
                       1e-6 * (double)ek_size_value(&device->sizes, CPU_SPIN_MICROSECONDS));
}
