/* Networks in JSON. One that is read has its inputs balanced, as `einkern bench` does. */
#include "fuzz.h"

#include "cli/balance.h"
#include "cli/files/network.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    equation labelled = {0};
    operands all = {0};
    if (read_network(as_file(data, size), EK_F32, &labelled, &all) == DONE) {
        double *const magnitudes = calloc((size_t)all.count, sizeof *magnitudes);
        require(magnitudes && balance_inputs(&labelled, &all, magnitudes) == DONE);
        for (int32_t i = 0; i < all.count; i++)
            require(magnitudes[i] >= 0 && magnitudes[i] <= 1);
        free(magnitudes);
    }
    equation_free(&labelled);
    operands_free(&all);
    return 0;
}
