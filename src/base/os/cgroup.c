/* Reading the limits of control groups. The kernel's admin guide describes their files. */
#include "base/os/cgroup.h"

#include "base/arithmetic.h"
#include "base/os/system_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char folder[768];
    bool is_version_2;
} group;

/* The number in a group's file, or INT64_MAX if the file is missing or says "max". */
static int64_t number_in(const group *of, const char *name) {
    ek_system_file file;
    char *end;
    ek_read_system_file(&file, "%s/%s", of->folder, name);
    const int64_t number = strtoll(file.text, &end, 10);
    return end == file.text ? INT64_MAX : number;
}

/* The CPUs that a group's quota allows. Version 2 has "QUOTA PERIOD" in one file, with "max" for no
 * limit. Version 1 has two files, and -1 for no limit. */
static int64_t cpus_of(const group *of, int64_t unused) {
    (void)unused;
    ek_system_file file;
    char *rest;
    ek_read_system_file(&file, "%s/%s", of->folder,
                        of->is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
    const int64_t quota = strtoll(file.text, &rest, 10);
    if (!of->is_version_2) {
        ek_read_system_file(&file, "%s/cpu.cfs_period_us", of->folder);
        rest = file.text;
    }
    const int64_t period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? ek_divide_up(quota, period) : INT64_MAX;
}

/* What is charged to a group and its descendants, but would be dropped to make room. */
static int64_t reclaimable_bytes(const group *of) {
    static const char *const keys[2][3] = {
        {"\ntotal_active_file ", "\ntotal_inactive_file "},
        {"\nactive_file ", "\ninactive_file ", "\nslab_reclaimable "}};
    ek_system_file file;
    ek_read_system_file(&file, "%s/memory.stat", of->folder);
    int64_t bytes = 0;
    for (int i = 0; i < EK_COUNT_OF(keys[0]); i++) {
        const char *const key = keys[of->is_version_2][i];
        const char *const line = key ? strstr(file.text, key) : NULL;
        bytes += line ? strtoll(line + strlen(key), NULL, 10) : 0;
    }
    return bytes;
}

static int64_t memory_limit_of(const group *of, int64_t unused) {
    (void)unused;
    const int64_t limit = number_in(of, of->is_version_2 ? "memory.max" : "memory.limit_in_bytes");
    return limit < 0 || limit >> 62 ? INT64_MAX : limit;
}

/* A group's limit less its usage, or INT64_MAX for no limit, which version 1 writes as nearly
 * 2^63. */
static int64_t room_under(const group *of, const char *limit_name, const char *usage_name) {
    const int64_t limit = number_in(of, limit_name);
    if (limit < 0 || limit >> 62)
        return INT64_MAX;
    const int64_t usage = number_in(of, usage_name);
    return usage == INT64_MAX ? limit : limit - usage;
}

/* Version 2 limits memory and swap separately. Version 1 limits memory, and the sum of the two. */
static int64_t free_bytes_of(const group *of, int64_t free_swap) {
    int64_t room = of->is_version_2
                       ? room_under(of, "memory.max", "memory.current")
                       : room_under(of, "memory.limit_in_bytes", "memory.usage_in_bytes");
    if (room == INT64_MAX)
        return room;
    if (free_swap > 0 && of->is_version_2)
        room +=
            ek_max(ek_min(free_swap, room_under(of, "memory.swap.max", "memory.swap.current")), 0);
    else if (free_swap > 0)
        room = ek_min(room + free_swap,
                      room_under(of, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"));
    return ek_max(room + reclaimable_bytes(of), 0);
}

/* One resource, and how to find what a group allows of it. */
typedef struct {
    const char *root, *controller;
    int64_t (*measure)(const group *of, int64_t argument);
    int64_t argument;
} query;

static int64_t measure_group(const query *asked, const char *path, bool is_version_2) {
    group found = {.is_version_2 = is_version_2};
    snprintf(found.folder, sizeof found.folder, "%s/sys/fs/cgroup/%s%s", asked->root,
             is_version_2 ? "" : asked->controller, path);
    return asked->measure(&found, asked->argument);
}

static bool is_listed(const char *controller, char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, controller) == 0)
            return true;
    return false;
}

static int64_t least_over_groups(const query *asked) {
    /* A container sees its own group at the top, whatever /proc calls it. */
    int64_t least = ek_min(measure_group(asked, "", true), measure_group(asked, "", false));
    ek_system_file groups;
    ek_read_system_file(&groups, "%s/proc/self/cgroup", asked->root);
    /* Each line is "ID:CONTROLLERS:PATH", and version 2 lists no controllers. */
    for (char *lines = groups.text, *path; (path = strsep(&lines, "\n"));) {
        strsep(&path, ":");
        char *const controllers = strsep(&path, ":");
        if (!path)
            continue;
        const bool is_version_2 = *controllers == '\0';
        if (!is_version_2 && !is_listed(asked->controller, controllers))
            continue;
        for (char *slash; (slash = strrchr(path, '/')) && slash[1]; *slash = '\0')
            least = ek_min(least, measure_group(asked, path, is_version_2));
    }
    return least;
}

int64_t ek_cgroup_cpus(const char *root) {
    return least_over_groups(&(query){root, "cpu", cpus_of, 0});
}

int64_t ek_cgroup_memory_limit(const char *root) {
    return least_over_groups(&(query){root, "memory", memory_limit_of, 0});
}

int64_t ek_cgroup_free_bytes(const char *root, int64_t free_swap) {
    return least_over_groups(&(query){root, "memory", free_bytes_of, free_swap});
}
