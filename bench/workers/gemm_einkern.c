/* Calls einkern's one-shot ek_matmul, or runs a plan that was prepared for it. */
#include "gemm_library.h"

#include <einkern/einkern.h>

#include <stdio.h>

/* A function of the opened library, with the type that the headers give it. */
#define FUNCTION(name) ((__typeof__(name) *)gemm_symbol(einkern, #name))

static void *einkern;
static __typeof__(ek_matmul) *matmul;
static __typeof__(ek_plan_run) *plan_run;
static ek_view left, right, output;
static ek_plan *plan;

static const char *failure(ek_status status) {
    return status == EK_OK ? NULL : FUNCTION(ek_last_error)();
}

static const char *prepare_views(const gemm_problem *problem) {
    static int64_t shapes[3][2];
    shapes[0][0] = shapes[2][0] = problem->m;
    shapes[1][1] = shapes[2][1] = problem->n;
    shapes[0][1] = shapes[1][0] = problem->k;
    left = ek_strided(problem->a, problem->dtype, 2, shapes[0], problem->a_strides);
    right = ek_strided(problem->b, problem->dtype, 2, shapes[1], problem->b_strides);
    output = ek_dense(problem->c, problem->dtype, 2, shapes[2]);
    return NULL;
}

static const char *run_matmul(const gemm_problem *problem, int64_t calls) {
    (void)problem;
    ek_status status = EK_OK;
    while (calls-- && status == EK_OK)
        status = matmul(&left, &right, &output, NULL);
    return failure(status);
}

static const char *prepare_plan(const gemm_problem *problem) {
    prepare_views(problem);
    FUNCTION(ek_plan_destroy)(plan);
    plan = NULL;
    return failure(FUNCTION(ek_matmul_plan)(&left, &right, &output, NULL, &plan));
}

static const char *run_plan(const gemm_problem *problem, int64_t calls) {
    const void *inputs[] = {problem->a, problem->b};
    ek_status status = EK_OK;
    while (calls-- && status == EK_OK)
        status = plan_run(plan, inputs, problem->c, NULL);
    return failure(status);
}

const char *gemm_open_einkern(void *handle, bool prepared_plan, gemm_library *library) {
    einkern = handle;
    matmul = FUNCTION(ek_matmul);
    plan_run = FUNCTION(ek_plan_run);
    library->prepare = prepared_plan ? prepare_plan : prepare_views;
    library->run = prepared_plan ? run_plan : run_matmul;
    ek_device_info device = {0};
    ek_status status = FUNCTION(ek_context_get_device)(NULL, &device);
    if (status != EK_OK)
        return failure(status);
    snprintf(library->description, sizeof library->description, "einkern %s, %s kernels, %s",
             FUNCTION(ek_version)(), device.isa, prepared_plan ? "ek_plan_run" : "ek_matmul");
    return failure(FUNCTION(ek_context_get_threads)(NULL, &library->threads));
}
