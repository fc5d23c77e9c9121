/* Setting and describing named sizes. */
#include "tuning/sizes.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static int64_t clamp(const ek_size *size, int64_t value) {
    return ek_max(size->minimum, ek_min(value, size->maximum));
}

void ek_sizes_init(ek_sizes *sizes, const ek_size *declared, int count,
                   const ek_device_info *device) {
    const int64_t *const caches = device->cache_bytes;
    const int64_t bases[] = {[EK_ONE] = 1,
                             [EK_VECTOR_BYTES] = device->vector_bytes,
                             [EK_L1_BYTES] = caches[0],
                             [EK_L2_BYTES] = caches[1],
                             [EK_L3_BYTES] = caches[2]};
    sizes->declared = declared;
    sizes->count = count;
    for (int i = 0; i < count; i++) {
        const ek_size *const size = &declared[i];
        sizes->defaults[i] = clamp(size, (int64_t)(size->multiple * (double)bases[size->basis]));
        atomic_init(&sizes->values[i], sizes->defaults[i]);
    }
}

static ek_status find(const ek_sizes *sizes, const char *name, int *index) {
    EK_REQUIRE(name);
    for (*index = 0; *index < sizes->count; ++*index)
        if (strcmp(name, sizes->declared[*index].name) == 0)
            return EK_OK;
    const char *nearest = sizes->declared[0].name;
    for (int i = 1; i < sizes->count; i++)
        if (ek_edit_distance(name, sizes->declared[i].name) < ek_edit_distance(name, nearest))
            nearest = sizes->declared[i].name;
    return EK_FAIL(EK_ERROR_ARGUMENT, "unknown size '%.64s'; the nearest is '%s'", name, nearest);
}

static ek_status check(const ek_sizes *sizes, const char *name, int64_t value, int *index) {
    EK_TRY(find(sizes, name, index));
    if (value < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s cannot be negative, but is %" PRId64, name, value);
    return EK_OK;
}

static void store(ek_sizes *sizes, int index, int64_t value) {
    const ek_size *const size = &sizes->declared[index];
    const int64_t legal = value == 0 ? sizes->defaults[index] : clamp(size, value);
    if (value != 0 && legal != value)
        ek_warn("%s goes from %" PRId64 " to %" PRId64 ": using %" PRId64 " for %" PRId64,
                size->name, size->minimum, size->maximum, legal, value);
    atomic_store_explicit(&sizes->values[index], legal, memory_order_relaxed);
}

ek_status ek_sizes_set(ek_sizes *sizes, const char *name, int64_t value) {
    int index;
    EK_TRY(check(sizes, name, value, &index));
    store(sizes, index, value);
    return EK_OK;
}

ek_status ek_sizes_set_all(ek_sizes *sizes, const char *assignments) {
    EK_REQUIRE(assignments);
    bool given[EK_MAX_SIZES] = {false};
    int64_t values[EK_MAX_SIZES];
    while (ek_has_assignment(&assignments)) {
        ek_assignment assignment;
        EK_TRY(ek_read_assignment(&assignments, &assignment));
        int64_t value;
        if (!ek_parse_integer(assignment.value, &value))
            return EK_FAIL(EK_ERROR_ARGUMENT, "%s must be a whole number, but is '%s'",
                           assignment.name, assignment.value);
        int index;
        EK_TRY(check(sizes, assignment.name, value, &index));
        given[index] = true;
        values[index] = value;
    }
    for (int i = 0; i < EK_MAX_SIZES; i++)
        if (given[i])
            store(sizes, i, values[i]);
    return EK_OK;
}

ek_status ek_sizes_get(const ek_sizes *sizes, const char *name, int64_t *value) {
    EK_REQUIRE(value);
    int index;
    EK_TRY(find(sizes, name, &index));
    *value = ek_size_value(sizes, index);
    return EK_OK;
}

ek_param_info ek_sizes_describe(const ek_sizes *sizes, int index) {
    static const char *const classes[] = {[EK_THRESHOLD] = "threshold",
                                          [EK_TILE] = "tile",
                                          [EK_REGISTER_TILE] = "register_tile",
                                          [EK_CACHE] = "cache",
                                          [EK_BESPOKE] = "bespoke"};
    const ek_size *const size = &sizes->declared[index];
    ek_param_info info = {.name = size->name,
                          .description = size->description,
                          .size_class = classes[size->size_class],
                          .value = ek_size_value(sizes, index),
                          .default_value = sizes->defaults[index],
                          .minimum = size->minimum,
                          .maximum = size->maximum};
    for (const ek_size *step = size; step->parent; step = step->parent)
        info.path_length++;
    int depth = info.path_length;
    for (const ek_size *step = size; step->parent; step = step->parent)
        info.path[--depth] = (ek_branch){step->parent->name, step->parent_reached};
    return info;
}
