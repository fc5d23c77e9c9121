/* What the machine and the operating system say about the processor. */
#ifndef EK_BACKEND_CPU_HARDWARE_H
#define EK_BACKEND_CPU_HARDWARE_H

#include <einkern/device.h>

/* Fills in the name, the cores, the caches and the memory. It allocates nothing. */
void ek_probe_cpu(ek_device_info *info);

/* The cores that a process may keep busy: those of its affinity mask, or fewer if its cgroup or an
 * ancestor has a quota. /proc and /sys are looked for under `root`. */
int ek_usable_cpus(int affinity_count, const char *root);

#endif
