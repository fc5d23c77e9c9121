/* Running the checks of the BLAS: every routine in every type, for some rounds each. */
#include "tools/conformance/routines.h"

#include <stdio.h>

static ek_status run_rounds(ek_suite *suite, ek_routine_check *check, ek_dtype dtype,
                            uint64_t seed) {
    const int rounds = suite->options.small ? 6 : 16;
    for (int number = 0; number < rounds; number++) {
        ek_suite_drop_tensors(suite);
        EK_TRY(check(&(ek_round){suite,
                                 {.context = suite->options.context},
                                 dtype,
                                 number,
                                 (seed << 8 | (uint64_t)number) << 32,
                                 0}));
    }
    return EK_OK;
}

void ek_check_routines(ek_suite *suite) {
    static const struct {
        const char *name;
        ek_routine_check *check;
    } checks[] = {{"asum", ek_check_asum},
                  {"nrm2", ek_check_nrm2},
                  {"nrm2-extremes", ek_check_extremes},
                  {"iamax", ek_check_iamax},
                  {"dot", ek_check_dot},
                  {"axpy", ek_check_axpy},
                  {"copy", ek_check_copy},
                  {"scal", ek_check_scal},
                  {"swap", ek_check_swap},
                  {"gemv", ek_check_gemv},
                  {"ger", ek_check_ger},
                  {"gbmv", ek_check_gbmv},
                  {"gemm", ek_check_gemm},
                  {"gemm-batched", ek_check_gemm_batched},
                  {"syrk", ek_check_syrk},
                  {"herk", ek_check_herk},
                  {"trsm", ek_check_trsm}};
    for (ek_dtype dtype = EK_F32; dtype <= EK_C128; dtype++)
        for (int i = 0; i < EK_COUNT_OF(checks); i++) {
            char name[64];
            snprintf(name, sizeof name, "blas/%s/%s", ek_dtype_name(dtype), checks[i].name);
            if (ek_suite_wants(suite, name, 0))
                ek_suite_report(
                    suite, name,
                    run_rounds(suite, checks[i].check, dtype, (uint64_t)dtype << 8 | (uint64_t)i));
        }
}
