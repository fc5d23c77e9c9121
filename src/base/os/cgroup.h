/* What the process's control groups (version 1 or 2) allow it. A group is bound by its ancestors
 * too, so each answer is the least over all of them, or INT64_MAX if none has a limit.
 *
 * /proc and /sys are looked for under `root`, which is "" but in tests. Nothing here allocates. */
#ifndef EK_BASE_OS_CGROUP_H
#define EK_BASE_OS_CGROUP_H

#include <stdint.h>

/* The cores that the process's CPU quota pays for, rounded up. */
int64_t ek_cgroup_cpus(const char *root);

/* The limit on the group's memory. */
int64_t ek_cgroup_memory_limit(const char *root);

/* The further bytes that the process can touch without being killed. The page cache counts as free,
 * since the kernel drops that first. So does as much of the machine's `free_swap` as the group may
 * use. */
int64_t ek_cgroup_free_bytes(const char *root, int64_t free_swap);

#endif
