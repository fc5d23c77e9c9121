/* Tuning files: loaded, planned with, and merged into, which must leave them loadable. */
#include "fuzz.h"

#include "tuning/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ek_options options;
    if (!options.context)
        require(ek_context_create(NULL, &options.context) == EK_OK);
    const char *const path = as_file(data, size);
    if (ek_context_load_tuning(options.context, path) != EK_OK)
        return 0;
    const ek_view matrix = ek_dense(NULL, EK_F64, 2, (const int64_t[]){256, 256});
    ek_plan *plan;
    require(ek_matmul_plan(&matrix, &matrix, &matrix, &options, &plan) == EK_OK);
    ek_plan_destroy(plan);

    const ek_section found = {NULL, "some device", "", "cpu.thin.rows = 2\n"};
    char *old, *merged;
    require(ek_load_text(path, &old) == EK_OK);
    require(ek_rewrite_text(old, ek_merge_tuning, &found, &merged) == EK_OK);
    require(ek_context_load_tuning(options.context,
                                   as_file((const uint8_t *)merged, strlen(merged))) == EK_OK);
    free(old);
    free(merged);
    return 0;
}
