/* What the caller can ask of a context's device. */
#include "backend/parts.h"
#include "base/error.h"
#include "runtime/context.h"

#include <string.h>

_Static_assert(offsetof(ek_counters, reserved) == EK_COUNTERS * sizeof(int64_t),
               "a space has a counter for each field");

static ek_status device_of(ek_context *context, const ek_device **device) {
    EK_TRY(ek_resolve_context(&context));
    *device = &ek_main_engine(context)->device;
    return EK_OK;
}

ek_status ek_context_get_device(ek_context *context, ek_device_info *device) {
    EK_REQUIRE(device);
    const ek_device *own;
    EK_TRY(device_of(context, &own));
    *device = own->info;
    return EK_OK;
}

ek_status ek_context_wait(ek_context *context) {
    const ek_device *device;
    EK_TRY(device_of(context, &device));
    return device->space ? ek_space_wait(device->space, device->space->queue) : EK_OK;
}

ek_status ek_context_get_queue(ek_context *context, void **queue) {
    EK_REQUIRE(queue);
    const ek_device *device;
    EK_TRY(device_of(context, &device));
    *queue = ek_own_queue(device->space);
    return EK_OK;
}

ek_status ek_context_join_queue(ek_context *context, void *queue) {
    const ek_device *device;
    EK_TRY(device_of(context, &device));
    ek_space *const space = device->space;
    EK_TRY(ek_space_check_queue(space, queue));
    return space && queue != space->queue ? space->operations->join(space, queue) : EK_OK;
}

ek_status ek_context_get_counters(ek_context *context, ek_counters *counters) {
    EK_REQUIRE(counters);
    const ek_device *device;
    EK_TRY(device_of(context, &device));
    int64_t values[EK_COUNTERS];
    for (int i = 0; i < EK_COUNTERS; i++)
        values[i] = device->space ? device->space->counters[i] : 0;
    *counters = (ek_counters){0};
    memcpy(counters, values, sizeof values);
    return EK_OK;
}

ek_status ek_context_measure_roofline(ek_context *context, ek_dtype dtype, int64_t working_set,
                                      ek_roofline *roofline) {
    EK_REQUIRE(roofline);
    const ek_device *device;
    EK_TRY(device_of(context, &device));
    if (!ek_is_dtype(dtype))
        return EK_FAIL(EK_ERROR_DTYPE, "unknown type %d", (int)dtype);
    if (working_set < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the working set is negative");
    EK_TRY(ek_check_built(1u << dtype));
    return device->backend->measure(device, ek_widened(dtype), working_set, roofline);
}
