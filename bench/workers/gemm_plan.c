/* Runs a product that einkern or libxsmm has prepared. */
#include "gemm_library.h"

#include <einkern/einkern.h>

#include <stdio.h>
#include <stdlib.h>

/* A function of the opened library, with the type that the headers give it. */
#define FUNCTION(name) ((__typeof__(name) *)gemm_symbol(opened, #name))

static void *opened;
static __typeof__(ek_plan_run) *plan_run;
static ek_plan *plan;

static const char *failure(ek_status status) {
    return status == EK_OK ? NULL : FUNCTION(ek_last_error)();
}

static const char *prepare_plan(const gemm_problem *p) {
    const int64_t shapes[][2] = {{p->m, p->k}, {p->k, p->n}, {p->m, p->n}},
                  c_strides[] = {p->ldc, 1};
    const ek_view a = ek_strided(p->a, p->dtype, 2, shapes[0], p->a_strides),
                  b = ek_strided(p->b, p->dtype, 2, shapes[1], p->b_strides),
                  c = ek_strided(p->c, p->dtype, 2, shapes[2], c_strides);
    FUNCTION(ek_plan_destroy)(plan);
    plan = NULL;
    return failure(FUNCTION(ek_matmul_plan)(&a, &b, &c, NULL, &plan));
}

static const char *run_plan(const gemm_problem *problem, int64_t calls) {
    const void *inputs[] = {problem->a, problem->b};
    ek_status status = EK_OK;
    while (calls-- && status == EK_OK)
        status = plan_run(plan, inputs, problem->c, NULL);
    return failure(status);
}

const char *gemm_open_plan(void *handle, gemm_library *library) {
    opened = handle;
    plan_run = FUNCTION(ek_plan_run);
    *library = (gemm_library){.prepare = prepare_plan, .run = run_plan};
    snprintf(library->description, sizeof library->description, "einkern %s, ek_plan_run",
             FUNCTION(ek_version)());
    return failure(FUNCTION(ek_context_get_threads)(NULL, &library->threads));
}

/* libxsmm is column-major, so our B is its first operand. It has no kernel that transposes that
 * one, which therefore takes a call of its own transposition. */
typedef void xsmm_kernel(const void *, const void *, void *);
typedef xsmm_kernel *xsmm_dispatch(int, int, int, const int *, const int *, const int *,
                                   const void *, const void *, const int *, const int *);
typedef void xsmm_transposition(void *, const void *, unsigned, int, int, int, int);

static xsmm_kernel *kernel;
static xsmm_transposition *transpose;
static void *turned;

static const char *prepare_kernel(const gemm_problem *p) {
    enum { TRANSPOSES_SECOND = 2 };
    const bool is_single = p->dtype == EK_F32;
    if (!is_single && p->dtype != EK_F64)
        return "it has no complex types";
    free(turned);
    turned = aligned_alloc(64, (size_t)p->n * (size_t)p->k * 64);
    xsmm_dispatch *const dispatch = (xsmm_dispatch *)gemm_symbol(
        opened, is_single ? "libxsmm_smmdispatch" : "libxsmm_dmmdispatch");
    static const double zero; /* in either type */
    kernel = dispatch(p->n, p->m, p->k, p->transpose_b ? &p->n : &p->ldb, &p->lda, &p->ldc, NULL,
                      &zero, &(int){p->transpose_a ? TRANSPOSES_SECOND : 0}, &(int){0});
    return kernel && turned ? NULL : "it has no kernel for this product";
}

static const char *run_kernel(const gemm_problem *p, int64_t calls) {
    const void *const a = p->a, *const b = p->b;
    void *const c = p->c;
    while (p->transpose_b && calls-- > 0) {
        transpose(turned, b, p->dtype == EK_F32 ? 4 : 8, p->k, p->n, p->ldb, p->n);
        kernel(turned, a, c);
    }
    while (calls-- > 0)
        kernel(b, a, c);
    return NULL;
}

const char *gemm_open_libxsmm(void *handle, gemm_library *library) {
    opened = handle;
    transpose = (xsmm_transposition *)gemm_symbol(opened, "libxsmm_otrans");
    *library = (gemm_library){.threads = 1, .prepare = prepare_kernel, .run = run_kernel};
    ((void (*)(void))gemm_symbol(opened, "libxsmm_init"))();
    snprintf(library->description, sizeof library->description, "libxsmm, %s kernels",
             ((const char *(*)(void))gemm_symbol(opened, "libxsmm_get_target_arch"))());
    return NULL;
}
