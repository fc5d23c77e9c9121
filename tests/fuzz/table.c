/* Tables of workloads, and records. */
#include "fuzz.h"

#include "tools/tuner/workload.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ek_context *context;
    if (!context)
        require(ek_context_create(NULL, &context) == EK_OK);
    ek_arena arena = {0};
    ek_workload workload = {0};
    ek_read_workload(as_file(data, size), EK_DTYPE_AUTO, context, &arena, &workload);
    ek_arena_free(&arena);
    return 0;
}
