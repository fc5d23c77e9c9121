/* The checks of the BLAS. Each is one round: it draws a call, and compares it with a naive loop. */
#ifndef EK_TOOLS_CONFORMANCE_ROUTINES_H
#define EK_TOOLS_CONFORMANCE_ROUTINES_H

#include "tools/conformance/test_matrix.h"

typedef ek_status ek_routine_check(ek_round *round);

ek_routine_check ek_check_asum, ek_check_nrm2, ek_check_iamax, ek_check_dot, ek_check_axpy,
    ek_check_copy, ek_check_scal, ek_check_swap, ek_check_extremes;
ek_routine_check ek_check_gemv, ek_check_ger, ek_check_gbmv, ek_check_gemm, ek_check_gemm_batched,
    ek_check_syrk, ek_check_herk, ek_check_trsm;

#endif
