/* Descriptions of machines, and how threads spread over one. */
#include "backend/cpu/threads/machine.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CORES, SIBLINGS, SLOW_CORES, L1_KIB, L2_KIB, L3_KIB, L2_CORES, L3_CORES, NODES, FACTS };

static const struct {
    const char *key;
    int64_t least, most;
} facts[FACTS] = {{"cores", 1, 1024},     {"siblings", 1, 4},      {"slow_cores", 0, 1024},
                  {"l1_kib", 4, 1 << 10}, {"l2_kib", 16, 1 << 16}, {"l3_kib", 0, 1 << 21},
                  {"l2_cores", 1, 1024},  {"l3_cores", 1, 1024},   {"nodes", 1, 1024}};

typedef struct {
    const char *key, *name;
    int64_t facts[FACTS];
} description;

/* From their makers' specifications, with one thread to a core. */
static const description known[] = {
    {"epyc-64", "AMD EPYC 7763", {64, 1, 0, 32, 512, 32 << 10, 1, 8, 1}},
    {"xeon-2x56", "2 x Intel Xeon Platinum 8480+", {112, 1, 0, 48, 2048, 105 << 10, 1, 56, 2}},
    {"epyc-192", "AMD EPYC 9965", {192, 1, 0, 48, 1024, 32 << 10, 1, 16, 1}},
    {"arm-64", "AWS Graviton3", {64, 1, 0, 64, 1024, 32 << 10, 1, 64, 1}},
};

static description description_of(const ek_device_info *machine) {
    const int64_t cores = machine->cores, *const bytes = machine->cache_bytes;
    return (description){.name = "CPU",
                         .facts = {cores, ek_divide_up(machine->hardware_threads, cores),
                                   machine->slow_cores, bytes[0] >> 10, bytes[1] >> 10,
                                   bytes[2] >> 10, ek_divide_up(cores, machine->cache_counts[1]),
                                   ek_divide_up(cores, machine->cache_counts[2]),
                                   machine->memory_nodes}};
}

static ek_status look_up(const char *key, description *found) {
    char keys[128] = "";
    for (int i = 0; i < EK_COUNT_OF(known); i++) {
        *found = known[i];
        if (strcmp(key, found->key) == 0)
            return EK_OK;
        ek_append(keys, sizeof keys, "%s%s", i ? ", " : "", found->key);
    }
    return EK_FAIL(EK_ERROR_ARGUMENT, "no machine is called '%s'; those described are: %s", key,
                   keys);
}

static ek_status apply(const description *given, ek_device_info *machine) {
    const int64_t *const is = given->facts;
    if (is[SLOW_CORES] >= is[CORES] || is[NODES] > is[CORES])
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "a machine of %" PRId64 " cores cannot have %" PRId64
                       " slow ones and %" PRId64 " nodes",
                       is[CORES], is[SLOW_CORES], is[NODES]);
    snprintf(machine->name, sizeof machine->name, "%s, as described", given->name);
    machine->cores = machine->cache_counts[0] = (int32_t)is[CORES];
    machine->compute_units = machine->hardware_threads = (int32_t)(is[CORES] * is[SIBLINGS]);
    machine->slow_cores = (int32_t)is[SLOW_CORES];
    machine->memory_nodes = (int32_t)is[NODES];
    machine->cache_counts[1] = (int32_t)ek_divide_up(is[CORES], is[L2_CORES]);
    machine->cache_counts[2] = (int32_t)ek_max(ek_divide_up(is[CORES], is[L3_CORES]), is[NODES]);
    for (int level = 0; level < 3; level++)
        machine->cache_bytes[level] = is[L1_KIB + level] << 10;
    return EK_OK;
}

ek_status ek_describe_machine(const char *options, ek_device_info *machine) {
    description given = description_of(machine);
    ek_assignment option;
    bool is_described = ek_find_assignment(options, "machine", &option);
    if (is_described)
        EK_TRY(look_up(option.value, &given));
    for (int fact = 0; fact < FACTS; fact++) {
        int64_t *const value = &given.facts[fact];
        if (!ek_find_assignment(options, facts[fact].key, &option))
            continue;
        if (!ek_parse_integer(option.value, value) || *value < facts[fact].least ||
            *value > facts[fact].most)
            return EK_FAIL(EK_ERROR_ARGUMENT,
                           "a machine's %s must be from %" PRId64 " to %" PRId64 ", but is '%s'",
                           facts[fact].key, facts[fact].least, facts[fact].most, option.value);
        is_described = true;
    }
    return is_described ? apply(&given, machine) : EK_OK;
}

/* Threads beyond the machine's own take turns with them, so they make further teams. */
ek_spread ek_spread_threads(const ek_device_info *machine, int32_t threads) {
    const int64_t at_once = ek_min(threads, machine->hardware_threads);
    const int64_t team = ek_divide_up(at_once, machine->cache_counts[2]);
    return (ek_spread){
        (int32_t)ek_divide_up(threads, team),
        (int32_t)ek_divide_up(at_once, machine->cache_counts[1]),
        (machine->slow_cores > 0 && at_once > machine->cores - machine->slow_cores) ||
            (at_once > machine->cores && at_once % machine->cores != 0)};
}
