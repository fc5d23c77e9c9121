/* Calls a peer's row-major cblas_?gemm, and asks the peer which kernels and threads it uses. */
#include "gemm_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

typedef void sgemm_fn(int, int, int, int, int, int, float, const void *, int, const void *, int,
                      float, void *, int);
typedef void dgemm_fn(int, int, int, int, int, int, double, const void *, int, const void *, int,
                      double, void *, int);
typedef void complex_gemm_fn(int, int, int, int, int, int, const void *, const void *, int,
                             const void *, int, const void *, void *, int);
typedef int int_fn(void);
typedef const char *text_fn(void);

static void *peer;
static const char *symbol_prefix = "";
static void *gemm;

void *cblas_symbol(const char *name) {
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "%s%s", symbol_prefix, name);
    return gemm_symbol(peer, prefixed);
}

static const char *prepare(const gemm_problem *problem) {
    static const char *const names[] = {[EK_F32] = "cblas_sgemm",
                                        [EK_F64] = "cblas_dgemm",
                                        [EK_C64] = "cblas_cgemm",
                                        [EK_C128] = "cblas_zgemm"};
    gemm = cblas_symbol(names[problem->dtype]);
    return NULL;
}

static const char *run(const gemm_problem *problem, int64_t calls) {
    static const float complex c64_scalars[] = {0, 1};
    static const double complex c128_scalars[] = {0, 1};
    int m = problem->m, n = problem->n, k = problem->k, ldc = problem->ldc;
    int op_a = problem->transpose_a ? TRANSPOSE : NO_TRANSPOSE, lda = problem->lda;
    int op_b = problem->transpose_b ? TRANSPOSE : NO_TRANSPOSE, ldb = problem->ldb;
    void *a = problem->a, *b = problem->b, *c = problem->c;
    if (problem->dtype == EK_F32) {
        while (calls--)
            ((sgemm_fn *)gemm)(ROW_MAJOR, op_a, op_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
    } else if (problem->dtype == EK_F64) {
        while (calls--)
            ((dgemm_fn *)gemm)(ROW_MAJOR, op_a, op_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
    } else {
        bool single = problem->dtype == EK_C64;
        const void *zero = single ? (const void *)&c64_scalars[0] : &c128_scalars[0];
        const void *one = single ? (const void *)&c64_scalars[1] : &c128_scalars[1];
        complex_gemm_fn *call = (complex_gemm_fn *)gemm;
        while (calls--)
            call(ROW_MAJOR, op_a, op_b, m, n, k, one, a, lda, b, ldb, zero, c, ldc);
    }
    return NULL;
}

static void describe_mkl(gemm_library *library) {
    struct { /* MKLVersion, with room to grow */
        int major, minor, update, patch;
        const char *status, *build, *processor, *rest[8];
    } version = {0};
    ((void (*)(void *))cblas_symbol("MKL_Get_Version"))(&version);
    snprintf(library->description, sizeof library->description, "MKL %d.%d, kernels for %s",
             version.major, version.update, version.processor);
    library->threads = ((int_fn *)cblas_symbol("MKL_Get_Max_Threads"))();
}

static void describe_openblas(gemm_library *library) {
    symbol_prefix = dlsym(peer, "scipy_openblas_get_config") ? "scipy_" : "";
    snprintf(library->description, sizeof library->description, "%s",
             ((text_fn *)cblas_symbol("openblas_get_config"))());
    library->threads = ((int_fn *)cblas_symbol("openblas_get_num_threads"))();
}

static void describe_blis(gemm_library *library) {
    ((void (*)(void))cblas_symbol("bli_init"))();
    int arch = ((int_fn *)cblas_symbol("bli_arch_query_id"))();
    snprintf(library->description, sizeof library->description, "BLIS %s, %s kernels",
             ((text_fn *)cblas_symbol("bli_info_get_version_str"))(),
             ((const char *(*)(int))cblas_symbol("bli_arch_string"))(arch));
    bool threaded = ((int_fn *)cblas_symbol("bli_info_get_enable_threading"))();
    library->threads = threaded ? ((int_fn *)cblas_symbol("bli_thread_get_num_threads"))() : 1;
}

static void describe_drop_in(gemm_library *library) {
    snprintf(library->description, sizeof library->description, "einkern's libblas.so.3");
    library->threads = ((int_fn *)cblas_symbol("einkern_blas_get_num_threads"))();
}

static void describe_lapack(gemm_library *library) {
    gemm_library blas;
    (dlsym(peer, "einkern_blas_get_num_threads") ? describe_drop_in : describe_openblas)(&blas);
    int version[3];
    ((void (*)(int *, int *, int *))gemm_symbol(peer, "ilaver_"))(version, version + 1,
                                                                  version + 2);
    snprintf(library->description, sizeof library->description, "LAPACK %d.%d.%d on %.256s",
             version[0], version[1], version[2], blas.description);
    library->threads = blas.threads;
}

const char *gemm_open_cblas(void *handle, const char *name, gemm_library *library) {
    peer = handle;
    *library = (gemm_library){.prepare = prepare, .run = run};
    if (strcmp(name, "mkl") == 0)
        describe_mkl(library);
    else if (strcmp(name, "openblas") == 0)
        describe_openblas(library);
    else if (strcmp(name, "blis") == 0)
        describe_blis(library);
    else if (strcmp(name, "drop-in") == 0)
        describe_drop_in(library);
    else if (strcmp(name, "lapack") == 0)
        describe_lapack(library);
    else
        return "no such library";
    return NULL;
}
