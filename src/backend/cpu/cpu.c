/* Opening the CPU back end. */
#include "backend/cpu/linalg/loops.h"
#include "backend/cpu/map/map.h"
#include "backend/cpu/plan/plan.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/solvers/solver.h"
#include "backend/cpu/threads/machine.h"
#include "backend/cpu/threads/parallel_for.h"
#include "base/error.h"
#include "base/os/topology.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

_Static_assert(CPU_SIZES <= EK_MAX_SIZES, "a device has room for every size");

static ek_device_info describe_with(const ek_isa *isa) {
    ek_device_info info = {.backend = "cpu",
                           .kind = "cpu",
                           .dtypes = EK_ALL_DTYPES,
                           .vector_bytes = isa->vector_bytes};
    snprintf(info.isa, sizeof info.isa, "%s", isa->name);
    ek_list_isas(info.available_isas, sizeof info.available_isas);
    ek_probe_cpu(&info);
    return info;
}

static ek_status list(const ek_backend *unused, ek_device_info *devices, int capacity, int *count) {
    (void)unused;
    const ek_isa *best;
    EK_TRY(ek_select_isa(NULL, &best));
    if (capacity > 0)
        devices[0] = describe_with(best);
    *count = 1;
    return EK_OK;
}

static ek_status open_cpu(const char *options, void *queue, ek_device *device) {
    EK_TRY(ek_space_check_queue(NULL, queue));
    const ek_isa *isa = NULL;
    ek_assignment option;
    if (ek_find_assignment(options, "isa", &option))
        EK_TRY(ek_select_isa(option.value, &isa));
    const char *const variable = ek_environment("EINKERN_ISA");
    if (!isa && variable)
        EK_TRY(ek_blame("EINKERN_ISA", ek_select_isa(variable, &isa)));
    if (!isa)
        EK_TRY(ek_select_isa(NULL, &isa));
    device->state = isa;
    device->info = describe_with(isa);
    EK_TRY(ek_describe_machine(options, &device->info));
    int three_m = 0, strassen = 0;
    EK_TRY(ek_read_option("cpu", options, "3m", 1, EK_ERROR_ARGUMENT, &three_m));
    EK_TRY(ek_read_option("cpu", options, "strassen", 1, EK_ERROR_ARGUMENT, &strassen));
    device->allows = (uint8_t)(three_m * EK_3M | strassen * EK_STRASSEN);
    for (ek_dtype dtype = EK_F32; dtype <= EK_C128; dtype++)
        device->loops[dtype] = isa->algebra[dtype] ? &isa->algebra[dtype]->loops : NULL;
    return EK_OK;
}

static int64_t estimate_work(const ek_device *device, const ek_problem *problem) {
    return ek_estimate_work(ek_isa_of(device), problem);
}

static int32_t count_threads(const ek_device *device, int64_t work) {
    return ek_count_threads(&(ek_planner){&device->sizes, ek_isa_of(device), NULL}, work,
                            device->threads);
}

static const ek_backend backend = {
    .name = "cpu",
    .options = "isa,3m,strassen," EK_MACHINE_OPTIONS,
    .sizes = {ek_cpu_sizes, CPU_SIZES},
    .size_index = {CPU_TRIANGLE_ROWS, CPU_PRESUM_MIN_REUSE, CPU_WORKSPACE_BYTES, CPU_GRAM_MIN_SIDE},
    .list = list,
    .open = open_cpu,
    .plan = ek_cpu_make_plan,
    .run = ek_cpu_run,
    .digest = ek_cpu_digest,
    .count_parts = ek_cpu_count_parts,
    .count_map_scratch = ek_cpu_count_map_scratch,
    .run_map = ek_cpu_run_map,
    .declines_epilogue = ek_cpu_declines_epilogue,
    .weights_format = ek_cpu_weights_format,
    .measure = ek_cpu_measure,
    .host = {.is_small = ek_cpu_is_small,
             .run_small = ek_cpu_run_small,
             .run_product = ek_cpu_run_product,
             .find_shortcut = ek_cpu_find_shortcut,
             .run_without_memory = ek_cpu_run_without_memory,
             .run_loop = ek_cpu_run_loop,
             .run_columns = ek_cpu_run_columns,
             .estimate_work = estimate_work,
             .count_threads = count_threads,
             .deal = ek_deal},
};

const ek_backend *const ek_cpu_backend = &backend;
