/* What the machine and the operating system say about the processor. */
#include "backend/cpu/hardware.h"

#include "base/arithmetic.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char text[2048];
} small_file;

/* Reads the start of a file, and leaves an empty text if it cannot. */
__attribute__((format(printf, 2, 3))) static bool read_file(small_file *file, const char *format,
                                                            ...) {
    char path[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = descriptor < 0 ? 0 : read(descriptor, file->text, sizeof file->text - 1);
    if (descriptor >= 0)
        close(descriptor);
    file->text[ek_max(length, 0)] = '\0';
    return length > 0;
}

/* The cores that one cgroup's quota pays for, rounded up. Version 2 has "QUOTA PERIOD" in one file,
 * with "max" for none; version 1 has two files, and -1 for none. */
static int64_t quota_of(const char *root, const char *group, bool version_2) {
    small_file file;
    char *rest;
    if (version_2)
        read_file(&file, "%s/sys/fs/cgroup%s/cpu.max", root, group);
    else
        read_file(&file, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us", root, group);
    const int64_t quota = strtoll(file.text, &rest, 10);
    if (!version_2) {
        read_file(&file, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", root, group);
        rest = file.text;
    }
    const int64_t period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? ek_divide_up(quota, period) : INT64_MAX;
}

static bool lists_cpu_controller(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int ek_usable_cpus(int affinity_count, const char *root) {
    /* A container sees its own group at the top, whatever /proc calls it. */
    int64_t cpus =
        ek_min(affinity_count, ek_min(quota_of(root, "", true), quota_of(root, "", false)));
    small_file groups;
    read_file(&groups, "%s/proc/self/cgroup", root);
    /* Each line is "ID:CONTROLLERS:PATH", and version 2 lists no controllers. */
    for (char *lines = groups.text, *path; (path = strsep(&lines, "\n"));) {
        strsep(&path, ":");
        char *const controllers = strsep(&path, ":");
        if (!path)
            continue;
        const bool version_2 = *controllers == '\0';
        if (!version_2 && !lists_cpu_controller(controllers))
            continue;
        for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
            cpus = ek_min(cpus, quota_of(root, path, version_2));
    }
    return (int)ek_max(cpus, 1);
}

static int count_affinity(void) {
    cpu_set_t masks[8]; /* one holds only 1024 cores */
    if (sched_getaffinity(0, sizeof masks, masks) == 0)
        return CPU_COUNT_S(sizeof masks, masks);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void probe_caches(int64_t bytes[3]) {
    static const char folder[] = "/sys/devices/system/cpu/cpu0/cache/index";
    small_file file;
    for (int index = 0; read_file(&file, "%s%d/level", folder, index); index++) {
        const long level = strtol(file.text, NULL, 10);
        if (level >= 1 && level <= 3 && read_file(&file, "%s%d/type", folder, index) &&
            file.text[0] != 'I' && read_file(&file, "%s%d/size", folder, index))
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
    small_file file;
    read_file(&file, "/proc/cpuinfo");
    const char *const line = strstr(file.text, "model name");
    const char *const colon = line ? strstr(line, ": ") : NULL;
    const char *const found = colon ? colon + 2 : "CPU";
    snprintf(name, capacity, "%.*s", (int)strcspn(found, "\n"), found);
}

void ek_probe_cpu(ek_device_info *info) {
    probe_name(info->name, sizeof info->name);
    probe_caches(info->cache_bytes);
    info->compute_units = ek_usable_cpus(count_affinity(), "");
    info->memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}
