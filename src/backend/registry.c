/* The one place that names the back ends. */
#include "backend/backend.h"
#include "backend/cpu/cpu.h"
#include "base/error.h"

#include <string.h>

static const ek_backend *const backends[] = {&ek_cpu_backend};

ek_status ek_open_device(const char *selector, ek_device *device) {
    const size_t length = strcspn(selector, ":");
    char known[128] = "";
    for (int i = 0; i < EK_COUNT_OF(backends); i++) {
        const char *const name = backends[i]->name;
        if (strlen(name) == length && strncmp(selector, name, length) == 0) {
            device->backend = backends[i];
            return backends[i]->open(selector + length + (selector[length] == ':'), device);
        }
        ek_append(known, sizeof known, " %s", name);
    }
    return EK_FAIL(EK_ERROR_BACKEND, "unknown back end '%.*s'; the back ends are:%s",
                   (int)ek_min((int64_t)length, 64), selector, known);
}

ek_status ek_list_devices(ek_device_info *devices, int32_t capacity, int32_t *count) {
    EK_TRY(ek_check_list(devices, capacity, count));
    *count = 0;
    for (int i = 0; i < EK_COUNT_OF(backends); i++) {
        ek_device_info info;
        for (int index = 0; backends[i]->describe(index, &info); index++, ++*count)
            if (*count < capacity)
                devices[*count] = info;
    }
    return EK_OK;
}
