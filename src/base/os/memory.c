/* Host memory for tensors and workspaces. */
#include "base/os/memory.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/cgroup.h"
#include "base/os/topology.h"

#include <einkern/units.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* Reading the cgroups takes some 50 microseconds, and filling this many new bytes 50 times that. */
enum { BYTES_BETWEEN_LOOKS = 32 << 20 };

/* Fails if `bytes` cannot fit. Sets *room to what the cgroup has free, or to INT64_MAX if the
 * cgroup has no limit or was not read this time. */
static ek_status find_room(size_t bytes, int64_t *room) {
    static _Atomic size_t bytes_since_look = BYTES_BETWEEN_LOOKS;
    *room = INT64_MAX;
    if (bytes < EK_HUGE_PAGE)
        return EK_OK;
    struct sysinfo system = {.mem_unit = 1, .totalram = PTRDIFF_MAX};
    sysinfo(&system);
    if (bytes / system.mem_unit > system.totalram + system.totalswap)
        return EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
    if (atomic_fetch_add(&bytes_since_look, bytes) + bytes < BYTES_BETWEEN_LOOKS)
        return EK_OK;
    *room = ek_cgroup_free_bytes("", (int64_t)system.freeswap * system.mem_unit);
    bytes_since_look = *room - (int64_t)bytes < BYTES_BETWEEN_LOOKS ? BYTES_BETWEEN_LOOKS : 0;
    if ((int64_t)bytes > *room)
        return EK_FAIL(EK_ERROR_MEMORY,
                       "out of memory: cannot allocate %zu bytes, since the memory limit of this "
                       "process's cgroup leaves %s",
                       bytes, ek_format_bytes(*room).text);
    return EK_OK;
}

ek_status ek_check_room(size_t bytes) {
    return find_room(bytes, &(int64_t){0});
}

int64_t ek_memory_ceiling(void) {
    static _Atomic int64_t known; /* the part that takes long to read */
    int64_t bytes = known;
    if (bytes == 0)
        known = bytes = ek_min(ek_physical_bytes(), ek_cgroup_memory_limit(""));
    struct rlimit limit;
    for (int i = 0; i < 2; i++)
        if (getrlimit(i ? RLIMIT_DATA : RLIMIT_AS, &limit) == 0 && limit.rlim_cur < (rlim_t)bytes)
            bytes = (int64_t)limit.rlim_cur;
    return bytes;
}

ek_status ek_allocate(size_t bytes, void **memory) {
    EK_REQUIRE(memory);
    const bool huge = bytes >= EK_HUGE_PAGE;
    int64_t room;
    void *block;
    EK_TRY(find_room(bytes, &room));
    if (posix_memalign(&block, huge ? EK_HUGE_PAGE : EK_CACHE_LINE, bytes ? bytes : 1) != 0)
        return EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(block, bytes, MADV_HUGEPAGE); /* only advice: small pages work too */
#endif
    /* A cgroup is charged for a page when that is first touched. A block that takes a large share
     * of the room is touched now, or the same room would be promised to the next one too. */
    if ((int64_t)bytes > room / 8)
        for (size_t at = 0; at < bytes; at += EK_PAGE)
            ((volatile char *)block)[at] = 0;
    *memory = block;
    return EK_OK;
}

void ek_free(void *memory) {
    free(memory);
}
