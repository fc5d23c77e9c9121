/* What the machine and the operating system say about the processor. */
#ifndef EK_BASE_OS_TOPOLOGY_H
#define EK_BASE_OS_TOPOLOGY_H

#include <einkern/device.h>

#include <stdbool.h>

/* Fills in the name, the caches, the memory, and the cores that the process may keep busy: those of
 * its affinity mask, or fewer if its cgroup has a quota. It allocates nothing. */
void ek_probe_cpu(ek_device_info *info);

int64_t ek_physical_bytes(void);

/* Whether the processor has dot products of int8: AVX-512's VNNI, or NEON's. */
bool ek_has_byte_dots(void);

#endif
