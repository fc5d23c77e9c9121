/* Back-end strings, and after a newline, lists of sizes. A context that opens must compute. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *const text = as_text(data, size), *params = text;
    const char *const backend = strsep(&params, "\n");
    ek_options options = {0};
    if (ek_context_create(&(ek_context_options){backend, params, .threads = 1}, &options.context) ==
        EK_OK) {
        const int64_t shape[] = {2, 2};
        double a[] = {1, 2, 3, 4}, c[4];
        const ek_view input = ek_dense(a, EK_F64, 2, shape), output = ek_dense(c, EK_F64, 2, shape);
        require(ek_matmul(&input, &input, &output, &options) == EK_OK && c[0] == 7 && c[3] == 22);
        ek_context_destroy(options.context);
    }
    free(text);
    return 0;
}
