/* Opening the CPU back end. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/hardware.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/sizes.h"
#include "base/error.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(CPU_SIZES <= EK_MAX_SIZES, "a device has room for every size");

static ek_device_info describe_with(const ek_isa *isa) {
    ek_device_info info = {.backend = "cpu", .vector_bytes = isa->vector_bytes};
    snprintf(info.isa, sizeof info.isa, "%s", isa->name);
    ek_list_isas(info.available_isas, sizeof info.available_isas);
    ek_probe_cpu(&info);
    return info;
}

static bool describe(int index, ek_device_info *info) {
    const ek_isa *best;
    if (index > 0 || ek_select_isa(NULL, &best) != EK_OK)
        return false;
    *info = describe_with(best);
    return true;
}

static ek_status open_cpu(const char *options, ek_device *device) {
    const ek_isa *isa = NULL;
    while (ek_has_assignment(&options)) {
        ek_assignment option;
        EK_TRY(ek_read_assignment(&options, &option));
        if (strcmp(option.name, "isa") != 0)
            return EK_FAIL(EK_ERROR_ARGUMENT, "the cpu back end has no option '%s'; it has: isa",
                           option.name);
        EK_TRY(ek_select_isa(option.value, &isa));
    }
    if (!isa && ek_select_isa(ek_environment("EINKERN_ISA"), &isa) != EK_OK)
        return EK_FAIL(EK_ERROR_BACKEND, "EINKERN_ISA: %s", ek_last_error());
    device->state = isa;
    device->info = describe_with(isa);
    ek_sizes_init(&device->sizes, ek_cpu_sizes, CPU_SIZES, &device->info);
    return EK_OK;
}

static void destroy_plan(ek_backend_plan *plan) {
    free(plan);
}

const ek_backend ek_cpu_backend = {
    .name = "cpu",
    .describe = describe,
    .open = open_cpu,
    .run_small = ek_cpu_run_small,
    .plan = ek_cpu_make_plan,
    .run = ek_cpu_run,
    .destroy_plan = destroy_plan,
    .measure = ek_cpu_measure,
};
