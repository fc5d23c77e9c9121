/* What the machine and the operating system say about the processor. */
#include "base/os/topology.h"

#include "base/arithmetic.h"
#include "base/os/cgroup.h"
#include "base/os/system_file.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int count_affinity(void) {
    cpu_set_t masks[8]; /* one holds only 1024 cores */
    if (sched_getaffinity(0, sizeof masks, masks) == 0)
        return CPU_COUNT_S(sizeof masks, masks);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void probe_caches(int64_t bytes[3]) {
    static const char folder[] = "/sys/devices/system/cpu/cpu0/cache/index";
    ek_system_file file;
    for (int index = 0; ek_read_system_file(&file, "%s%d/level", folder, index); index++) {
        const long level = strtol(file.text, NULL, 10);
        if (level >= 1 && level <= 3 && ek_read_system_file(&file, "%s%d/type", folder, index) &&
            file.text[0] != 'I' && ek_read_system_file(&file, "%s%d/size", folder, index))
            bytes[level - 1] = strtoll(file.text, NULL, 10) << 10; /* always written as "32K" */
    }
#ifdef _SC_LEVEL1_DCACHE_SIZE
    const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    for (int level = 0; level < 3; level++)
        bytes[level] = bytes[level] ? bytes[level] : ek_max(sysconf(names[level]), 0);
#endif
    /* Some virtual machines tell nothing. Block sizes need a guess, and a small one is safe. */
    bytes[0] = bytes[0] ? bytes[0] : 32 << 10;
    bytes[1] = bytes[1] ? bytes[1] : 512 << 10;
}

static void probe_name(char *name, size_t capacity) {
    ek_system_file file;
    ek_read_system_file(&file, "/proc/cpuinfo");
    const char *const line = strstr(file.text, "model name");
    const char *const colon = line ? strstr(line, ": ") : NULL;
    const char *const found = colon ? colon + 2 : "CPU";
    snprintf(name, capacity, "%.*s", (int)strcspn(found, "\n"), found);
}

int64_t ek_physical_bytes(void) {
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

bool ek_has_byte_dots(void) {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

void ek_probe_cpu(ek_device_info *info) {
    probe_name(info->name, sizeof info->name);
    probe_caches(info->cache_bytes);
    info->compute_units = (int32_t)ek_max(ek_min(count_affinity(), ek_cgroup_cpus("")), 1);
    info->memory_bytes = ek_physical_bytes();
}
