/* The drop-in's two functions that are no part of the BLAS: setting and getting its thread
 * count. */
#include "blas/cblas.h"
#include "blas/host.h"

#include "base/error.h"

void einkern_blas_set_num_threads(int threads) {
    if (ek_context_set_threads(&blas_started_host()->context, threads) != EK_OK)
        ek_warn("%s", ek_last_error());
}

int einkern_blas_get_num_threads(void) {
    return blas_started_host()->context.host.device.threads;
}
