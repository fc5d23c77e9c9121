/* The one place that names the back ends. */
#include "backend/backend.h"
#include "base/error.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* Each is the ek_NAME_backend of its folder. "auto" looks for a GPU in this order. */
#define BACKENDS(EACH) EACH(cpu) EACH(cuda) EACH(opencl)

#define DECLARE(name) extern const ek_backend *const ek_##name##_backend;
#define LIST(name) &ek_##name##_backend,

BACKENDS(DECLARE)
static const ek_backend *const *const backends[] = {BACKENDS(LIST)};

static ek_status open_with(const ek_backend *backend, const char *options, void *queue,
                           ek_device *device) {
    for (const char *rest = options; ek_has_assignment(&rest);) {
        ek_assignment option;
        EK_TRY(ek_read_assignment(&rest, &option));
        if (!ek_is_listed(backend->options, option.name))
            return EK_FAIL(EK_ERROR_ARGUMENT, "the %s back end has no option '%s'; it has: %s",
                           backend->name, option.name, backend->options);
    }
    device->backend = backend;
    EK_TRY(backend->open(options, queue, device));
    ek_sizes_init(&device->sizes, backend->sizes, &device->info);
    return EK_OK;
}

ek_status ek_open_device(const char *selector, void *queue, ek_device *device) {
    const size_t length = strcspn(selector, ":");
    char known[128] = "";
    for (int i = 0; i < EK_COUNT_OF(backends); i++) {
        const char *const name = (*backends[i])->name;
        if (strlen(name) == length && strncmp(selector, name, length) == 0)
            return open_with(*backends[i], selector + length + (selector[length] == ':'), queue,
                             device);
        ek_append(known, sizeof known, " %s", name);
    }
    return EK_FAIL(EK_ERROR_BACKEND, "unknown back end '%.*s'; the back ends are:%s, and auto",
                   (int)ek_min((int64_t)length, 64), selector, known);
}

/* A back end without devices is no failure of the caller's, so their last error stays. `problem`
 * may be NULL. */
static int list_quietly(const ek_backend *backend, ek_device_info *devices, int capacity,
                        ek_backend_info *problem) {
    char earlier[EK_ERROR_CAPACITY];
    snprintf(earlier, sizeof earlier, "%s", ek_last_error());
    int count;
    if (backend->list(backend, devices, capacity, &count) == EK_OK)
        return count;
    if (problem)
        ek_append(problem->problem, sizeof problem->problem, "%s", ek_last_error());
    ek_set_error("%s", earlier);
    return 0;
}

ek_status ek_list_backends(ek_backend_info *list, int32_t capacity, int32_t *count) {
    EK_TRY(ek_check_list(list, capacity, count));
    *count = EK_COUNT_OF(backends);
    for (int i = 0; i < *count && i < capacity; i++) {
        list[i] = (ek_backend_info){0};
        ek_append(list[i].name, sizeof list[i].name, "%s", (*backends[i])->name);
        ek_append(list[i].options, sizeof list[i].options, "%s", (*backends[i])->options);
        list[i].devices = list_quietly(*backends[i], NULL, 0, &list[i]);
    }
    return EK_OK;
}

ek_status ek_list_devices(ek_device_info *devices, int32_t capacity, int32_t *count) {
    EK_TRY(ek_check_list(devices, capacity, count));
    *count = 0;
    for (int i = 0; i < EK_COUNT_OF(backends); i++) {
        const int room = (int)ek_max(capacity - *count, 0);
        *count += list_quietly(*backends[i], room ? devices + *count : NULL, room, NULL);
    }
    return EK_OK;
}

bool ek_find_gpu(ek_device_info *device) {
    for (int i = 0; i < EK_COUNT_OF(backends); i++) {
        ek_device_info first[8];
        const int count = list_quietly(*backends[i], first, EK_COUNT_OF(first), NULL);
        for (int index = 0; index < count && index < EK_COUNT_OF(first); index++)
            if (strcmp(first[index].kind, "gpu") == 0) {
                *device = first[index];
                return true;
            }
    }
    return false;
}

bool ek_is_size_of_any_backend(const char *name) {
    for (int i = 0; i < EK_COUNT_OF(backends); i++)
        if (ek_table_declares((*backends[i])->sizes, name))
            return true;
    return false;
}
