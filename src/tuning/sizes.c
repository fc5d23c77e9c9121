/* Setting and describing named sizes. */
#include "tuning/sizes.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t clamp(const ek_sizes *sizes, int index, int64_t value) {
    return ek_max(sizes->declared[index].minimum, ek_min(value, sizes->maxima[index]));
}

/* A device's name in tuning files. Virtual machines give many processors one name, so a CPU's name
 * includes its instruction set and its caches. */
static void name_device(const ek_device_info *device, char name[EK_DEVICE_CAPACITY]) {
    char whole[EK_DEVICE_CAPACITY / 2];
    snprintf(whole, sizeof whole, "%.16s %s", device->backend, device->name);
    if (strcmp(device->backend, "cpu") == 0)
        ek_append(whole, sizeof whole, ", %s, L1 %dK, L2 %dK", device->isa,
                  (int)(device->cache_bytes[0] >> 10), (int)(device->cache_bytes[1] >> 10));
    for (char *at = whole; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("[]|#", *at))
            *at = ' ';
    ek_single_space(whole, (int)strlen(whole), name, EK_DEVICE_CAPACITY);
}

void ek_sizes_init(ek_sizes *sizes, ek_size_table table, const ek_device_info *device) {
    const int64_t bases[] = {[EK_ONE] = 1,
                             [EK_VECTOR_BYTES] = device->vector_bytes,
                             [EK_L1_BYTES] = device->cache_bytes[0],
                             [EK_L2_BYTES] = device->cache_bytes[1],
                             [EK_L3_BYTES] = device->cache_bytes[2],
                             [EK_MEMORY_BYTES] = device->memory_bytes,
                             [EK_COMPUTE_UNITS] = device->compute_units,
                             [EK_GRID_BLOCKS] = device->grid_blocks,
                             [EK_BLOCK_THREADS] = device->block_threads,
                             [EK_BLOCK_SHARED_BYTES] = device->block_shared_bytes,
                             [EK_BLOCK_REGISTERS] = device->block_registers,
                             [EK_LOCKSTEP_THREADS] = device->lockstep_threads};
    const bool is_cpu = strcmp(device->kind, "cpu") == 0;
    sizes->declared = table.sizes;
    sizes->count = table.count;
    name_device(device, sizes->device);
    for (int i = 0; i < table.count; i++) {
        const ek_size *const size = &table.sizes[i];
        const double multiple =
            is_cpu && size->cpu_multiple != 0 ? size->cpu_multiple : size->multiple;
        const int64_t limit = size->limit == EK_ONE ? INT64_MAX : bases[size->limit];
        sizes->maxima[i] = ek_max(size->minimum, ek_min(size->maximum, limit));
        sizes->defaults[i] = clamp(sizes, i, (int64_t)(multiple * (double)bases[size->basis]));
        ek_store_size(sizes, i, sizes->defaults[i], EK_FROM_DEFAULT);
    }
}

bool ek_table_declares(ek_size_table table, const char *name) {
    for (int i = 0; i < table.count; i++)
        if (strcmp(name, table.sizes[i].name) == 0)
            return true;
    return false;
}

/* One size in a chain. */
typedef struct {
    ek_sizes *sizes;
    int index;
} slot;

int ek_size_index(const ek_sizes *sizes, const char *name) {
    int index = sizes->count - 1;
    while (index >= 0 && strcmp(name, sizes->declared[index].name) != 0)
        index--;
    return index;
}

static bool find(ek_sizes *sizes, const char *name, slot *found) {
    for (; sizes; sizes = sizes->next)
        if ((*found = (slot){sizes, ek_size_index(sizes, name)}).index >= 0)
            return true;
    return false;
}

static const char *nearest_to(const ek_sizes *sizes, const char *name) {
    const char *nearest = sizes->declared[0].name;
    for (; sizes; sizes = sizes->next)
        for (int i = 0; i < sizes->count; i++)
            if (ek_edit_distance(name, sizes->declared[i].name) < ek_edit_distance(name, nearest))
                nearest = sizes->declared[i].name;
    return nearest;
}

static ek_status check(ek_sizes *sizes, const char *name, int64_t value, slot *found) {
    EK_REQUIRE(name);
    if (!find(sizes, name, found))
        return EK_FAIL(EK_ERROR_ARGUMENT, "unknown size '%.64s'; the nearest is '%s'", name,
                       nearest_to(sizes, name));
    if (value < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s cannot be negative, but is %" PRId64, name, value);
    return EK_OK;
}

int64_t ek_legal_value(const ek_sizes *sizes, int index, int64_t setting) {
    const ek_size *const size = &sizes->declared[index];
    const int64_t legal = setting == 0 ? sizes->defaults[index] : clamp(sizes, index, setting);
    if (setting != 0 && legal != setting)
        ek_warn("%s goes from %" PRId64 " to %" PRId64 ": using %" PRId64 " for %" PRId64,
                size->name, size->minimum, sizes->maxima[index], legal, setting);
    return legal;
}

static void store(slot at, int64_t setting, ek_source source) {
    ek_store_size(at.sizes, at.index, ek_legal_value(at.sizes, at.index, setting), source);
}

ek_status ek_sizes_set(ek_sizes *sizes, const char *name, int64_t value) {
    slot found;
    EK_TRY(check(sizes, name, value, &found));
    store(found, value, EK_FROM_CALLER);
    return EK_OK;
}

/* Sets the sizes in a list of assignments. With a `source` of EK_FROM_DEFAULT, it only checks
 * them. */
static ek_status assign(ek_sizes *sizes, const char *assignments, ek_source source,
                        bool (*is_foreign)(const char *name)) {
    while (ek_has_assignment(&assignments)) {
        ek_assignment assignment;
        EK_TRY(ek_read_assignment(&assignments, &assignment));
        int64_t value;
        if (!ek_parse_integer(assignment.value, &value))
            return EK_FAIL(EK_ERROR_ARGUMENT, "%s must be a whole number, but is '%s'",
                           assignment.name, assignment.value);
        slot found;
        if (is_foreign && is_foreign(assignment.name) && !find(sizes, assignment.name, &found))
            continue;
        EK_TRY(check(sizes, assignment.name, value, &found));
        if (source != EK_FROM_DEFAULT)
            store(found, value, source);
    }
    return EK_OK;
}

ek_status ek_sizes_set_all(ek_sizes *sizes, const char *assignments, ek_source source,
                           bool (*is_foreign)(const char *name)) {
    EK_REQUIRE(assignments);
    EK_TRY(assign(sizes, assignments, EK_FROM_DEFAULT, is_foreign));
    return assign(sizes, assignments, source, is_foreign);
}

ek_status ek_sizes_get(ek_sizes *sizes, const char *name, int64_t *value) {
    EK_REQUIRE(value);
    slot found;
    EK_TRY(check(sizes, name, 0, &found));
    *value = ek_size_value(found.sizes, found.index);
    return EK_OK;
}

static ek_param_info describe(const ek_sizes *sizes, int index) {
    static const char *const classes[] = {[EK_THRESHOLD] = "threshold",
                                          [EK_THREAD_BLOCK] = "thread_block",
                                          [EK_GRID] = "grid",
                                          [EK_TILE] = "tile",
                                          [EK_REGISTER_TILE] = "register_tile",
                                          [EK_SHARED_MEMORY] = "shared_memory",
                                          [EK_REGISTERS] = "registers",
                                          [EK_CACHE] = "cache",
                                          [EK_BESPOKE] = "bespoke"};
    static const char *const sources[] = {"default", "tuning", "environment", "caller"};
    const ek_size *const size = &sizes->declared[index];
    ek_param_info info = {.name = size->name,
                          .description = size->description,
                          .size_class = classes[size->size_class],
                          .source = sources[sizes->sources[index]],
                          .value = ek_size_value(sizes, index),
                          .default_value = sizes->defaults[index],
                          .minimum = size->minimum,
                          .maximum = sizes->maxima[index]};
    for (const ek_size *step = size; step->parent; step = step->parent)
        info.path_length++;
    int depth = info.path_length;
    for (const ek_size *step = size; step->parent; step = step->parent)
        info.path[--depth] = (ek_branch){step->parent->name, step->parent_reached};
    return info;
}

ek_status ek_sizes_list(const ek_sizes *sizes, ek_param_info *params, int32_t capacity,
                        int32_t *count) {
    EK_TRY(ek_check_list(params, capacity, count));
    for (*count = 0; sizes; sizes = sizes->next)
        for (int i = 0; i < sizes->count; i++, ++*count)
            if (*count < capacity)
                params[*count] = describe(sizes, i);
    return EK_OK;
}

void ek_trace_comparison(ek_trace *trace, const ek_size *size, int64_t quantity,
                         int64_t threshold) {
    for (int i = 0; i < trace->count; i++)
        if (trace->comparisons[i].threshold_name == size->name &&
            trace->comparisons[i].quantity == quantity)
            return;
    if (trace->count < (int)(sizeof trace->comparisons / sizeof(ek_comparison)))
        trace->comparisons[trace->count++] = (ek_comparison){.threshold_name = size->name,
                                                             .quantity_name = size->quantity,
                                                             .quantity = quantity,
                                                             .threshold = threshold,
                                                             .reached = quantity >= threshold};
}
