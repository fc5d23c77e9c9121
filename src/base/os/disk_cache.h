/* Compiled kernels on disk, in $EINKERN_CACHE ("none" for no cache), else in einkern under
 * $XDG_CACHE_HOME or ~/.cache. Any number of processes may share it, and it may be deleted at any
 * time. Nothing about it is ever an error: at worst a kernel is compiled again. */
#ifndef EK_BASE_OS_DISK_CACHE_H
#define EK_BASE_OS_DISK_CACHE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *bytes; /* from malloc() */
    size_t size;
} ek_binary;

/* Whether there is a sound entry for exactly this source. */
bool ek_disk_cache_read(const char *source, ek_binary *binary);

/* Stores the binary of a source, or warns if it cannot. */
void ek_disk_cache_write(const char *source, ek_binary binary);

#endif
