/* Listing a driver's devices, and opening the one that the options choose. */
#include "backend/gpu/driver.h"
#include "base/error.h"
#include "base/text.h"

#include <string.h>

static ek_status describe(const ek_gpu_driver *driver, int index, ek_device_info *info) {
    *info = (ek_device_info){.index = index};
    ek_append(info->backend, sizeof info->backend, "%s", driver->backend.name);
    return driver->describe(index, info);
}

ek_status ek_gpu_list(const ek_backend *backend, ek_device_info *devices, int capacity,
                      int *count) {
    const ek_gpu_driver *const driver = (const ek_gpu_driver *)backend;
    EK_TRY(driver->count_devices(count));
    for (int index = 0; index < *count && index < capacity; index++)
        EK_TRY(describe(driver, index, &devices[index]));
    return EK_OK;
}

ek_status ek_gpu_list_libraries(const ek_backend *backend, ek_library_info *list, int capacity,
                                int *count) {
    const ek_gpu_driver *const driver = (const ek_gpu_driver *)backend;
    *count = 0;
    return driver->list_libraries ? driver->list_libraries(list, capacity, count) : EK_OK;
}

/* That of the queue, else the one that is asked for, else the first GPU, else the first. */
static ek_status choose_device(const ek_gpu_driver *driver, const char *options, void *queue,
                               ek_device_info *info) {
    int count, asked = -1;
    EK_TRY(driver->count_devices(&count));
    EK_TRY(ek_read_option(driver->backend.name, options, "device", count - 1, EK_ERROR_BACKEND,
                          &asked));
    int index = asked;
    if (queue && driver->device_of_queue)
        EK_TRY(driver->device_of_queue(queue, &index));
    if (asked >= 0 && index != asked)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the queue is on device %d, not %d", index, asked);
    for (int i = 0; index < 0 && i < count; i++)
        if (describe(driver, i, info) == EK_OK && strcmp(info->kind, "gpu") == 0)
            return EK_OK;
    return describe(driver, index < 0 ? 0 : index, info);
}

ek_status ek_gpu_open(const char *options, void *queue, ek_device *device) {
    static const ek_gpu_settings settings[] = {{.allows_tf32 = false}, {.allows_tf32 = true}};
    const ek_gpu_driver *const driver = (const ek_gpu_driver *)device->backend;
    int tf32 = 0;
    EK_TRY(ek_read_option(driver->backend.name, options, "tf32", 1, EK_ERROR_ARGUMENT, &tf32));
    device->state = &settings[tf32];
    EK_TRY(choose_device(driver, options, queue, &device->info));
    device->space = ek_space_find(driver->backend.name, device->info.index, queue);
    if (device->space)
        return EK_OK;

    ek_gpu *gpu;
    EK_TRY(driver->open(&device->info, queue, &gpu));
    gpu->space.info = device->info;
    gpu->space.adopted_queue = queue != NULL;
    gpu->driver = driver;
    ek_mutex_init(&gpu->kernels_mutex);
    device->space = ek_space_publish(&gpu->space);
    return EK_OK;
}
