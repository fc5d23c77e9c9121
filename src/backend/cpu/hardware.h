/* What the machine and the operating system say about the processor. */
#ifndef EK_BACKEND_CPU_HARDWARE_H
#define EK_BACKEND_CPU_HARDWARE_H

#include <einkern/device.h>

/* Fills in the name, the caches, the memory, and the cores that the process may keep busy: those of
 * its affinity mask, or fewer if its cgroup has a quota. It allocates nothing. */
void ek_probe_cpu(ek_device_info *info);

#endif
