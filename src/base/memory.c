/* Host memory for tensors and workspaces. */
#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

/* Where the system promises more than it has, such a block would end in the process's death. */
static bool exceeds_memory(size_t bytes) {
    struct sysinfo system;
    return sysinfo(&system) == 0 ? bytes / system.mem_unit > system.totalram + system.totalswap
                                 : bytes > PTRDIFF_MAX;
}

ek_status ek_allocate(size_t bytes, void **memory) {
    EK_REQUIRE(memory);
    const bool huge = bytes >= EK_HUGE_PAGE;
    void *block;
    if ((huge && exceeds_memory(bytes)) ||
        posix_memalign(&block, huge ? EK_HUGE_PAGE : EK_CACHE_LINE, bytes ? bytes : 1) != 0)
        return EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(block, bytes, MADV_HUGEPAGE); /* only advice: small pages work too */
#endif
    *memory = block;
    return EK_OK;
}

void ek_free(void *memory) {
    free(memory);
}
