/* The strategy of giving a problem that is exactly a strided batch of matrix products to cuBLAS. */
#include "backend/gpu/cuda/cuda.h"

#include <limits.h>

static ek_cublas_api cublas;
static ek_library library;

static void load_cublas(void) {
    ek_cuda_load_from_toolkit(&library, "cublas", EK_CUBLAS_FUNCTIONS(EK_FUNCTION_NAME), &cublas);
}

typedef struct {
    ek_dtype input, output, accumulator;
    cudaDataType input_type, output_type;
    cublasComputeType_t compute_type;
} typing;

static const typing typings[] = {
    {EK_F32, EK_F32, EK_F32, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {EK_F64, EK_F64, EK_F64, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    {EK_C64, EK_C64, EK_C64, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
    {EK_C128, EK_C128, EK_C128, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
    {EK_F16, EK_F16, EK_F32, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F},
    {EK_F16, EK_F32, EK_F32, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {EK_BF16, EK_BF16, EK_F32, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F},
    {EK_BF16, EK_F32, EK_F32, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {EK_I8, EK_I32, EK_I32, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
};

/* A column-major matrix, or with an operation the transpose of one. */
typedef struct {
    int operand;
    cublasOperation_t operation;
    int leading;
    long long batch_stride;
} matrix;

/* C = first * second, where C's rows are the side along which it has a stride of 1. */
typedef struct {
    const typing *types;
    int m, n, k, batch;
    matrix first, second, output;
} gemm;

static bool read_matrix(const ek_problem *problem, int operand, const ek_dimension *rows,
                        const ek_dimension *columns, matrix *found) {
    const bool conjugates = operand != EK_C && problem->conjugate[operand];
    const bool transposes = rows->stride[operand] != 1 || conjugates;
    const ek_dimension *const inner = transposes ? columns : rows;
    const int64_t leading = (transposes ? rows : columns)->stride[operand];
    *found = (matrix){operand,
                      conjugates   ? CUBLAS_OP_C
                      : transposes ? CUBLAS_OP_T
                                   : CUBLAS_OP_N,
                      (int)leading,
                      problem->extent[EK_BATCH] > 1 ? problem->dimensions[0].stride[operand] : 0};
    return inner->stride[operand] == 1 && leading >= inner->extent && leading <= INT_MAX &&
           found->batch_stride >= 0 && !(transposes && operand == EK_C);
}

static bool read_gemm(const ek_problem *problem, gemm *found) {
    found->types = NULL;
    for (const typing *types = typings; types < typings + EK_COUNT_OF(typings); types++)
        if (problem->dtype[EK_A] == types->input && problem->dtype[EK_B] == types->input &&
            problem->dtype[EK_C] == types->output && problem->accumulator == types->accumulator)
            found->types = types;
    for (ek_role role = 0; role < EK_ROLES; role++)
        if (ek_role_rank(problem, role) > 1 || problem->extent[role] > INT_MAX ||
            (role != EK_BATCH && problem->extent[role] == 1))
            return false;
    /* cuBLAS does not say that its integer sums wrap, so it gets none that could. */
    enum { DEEPEST_INT8_SUM = INT32_MAX / (128 * 128) };
    if (!found->types || (found->types->input == EK_I8 && problem->extent[EK_K] > DEEPEST_INT8_SUM))
        return false;

    const ek_dimension *const m = &problem->dimensions[ek_role_begin(problem, EK_M)];
    const ek_dimension *const n = m + 1, *const k = m + 2;
    const bool rows_are_m = m->stride[EK_C] == 1;
    const ek_dimension *const rows = rows_are_m ? m : n, *const columns = rows_are_m ? n : m;
    found->m = (int)rows->extent;
    found->n = (int)columns->extent;
    found->k = (int)k->extent;
    found->batch = (int)problem->extent[EK_BATCH];
    return read_matrix(problem, rows_are_m ? EK_A : EK_B, rows, k, &found->first) &&
           read_matrix(problem, rows_are_m ? EK_B : EK_A, k, columns, &found->second) &&
           read_matrix(problem, EK_C, rows, columns, &found->output);
}

bool ek_cublas_takes(ek_gpu *gpu, const ek_problem *problem) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)gpu;
    return read_gemm(problem, &(gemm){0}) && pthread_once(&once, load_cublas) == 0 &&
           library.process != 0;
}

static ek_status status_of(const char *name, cublasStatus_t code) {
    if (code == CUBLAS_STATUS_SUCCESS)
        return EK_OK;
    if (code == CUBLAS_STATUS_NOT_SUPPORTED || code == CUBLAS_STATUS_ARCH_MISMATCH)
        return EK_ERROR_UNSUPPORTED;
    return EK_FAIL(code == CUBLAS_STATUS_ALLOC_FAILED ? EK_ERROR_MEMORY : EK_ERROR_BACKEND,
                   "%s failed with %s", name, cublas.cublasGetStatusName(code));
}
#define CUBLAS(function, ...) status_of(#function, cublas.function(__VA_ARGS__))

/* Left to itself, cuBLAS may add up the parts of a split sum in 16 bits. */
static ek_status create_handle(cublasHandle_t *created) {
    cublasHandle_t handle;
    EK_TRY(CUBLAS(cublasCreate_v2, &handle));
    const ek_status status =
        CUBLAS(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (status == EK_OK)
        *created = handle;
    else
        cublas.cublasDestroy_v2(handle);
    return status;
}

static ek_status multiply(ek_cuda_device *opened, const gemm *g, void *const data[EK_OPERANDS],
                          const ek_call *call, cublasComputeType_t compute_type) {
    /* cuBLAS may read these as cuDoubleComplex, with loads that fault unless they are aligned. */
    _Alignas(16) const ek_value alpha = call->alpha;
    _Alignas(16) const ek_value beta =
        call->beta_class == EK_BETA_ZERO ? (ek_value){{0, 0}} : call->beta;
    const matrix a = g->first, b = g->second, c = g->output;
    const cudaDataType input = g->types->input_type, output = g->types->output_type;
    if (!opened->cublas)
        EK_TRY(create_handle(&opened->cublas));
    EK_TRY(CUBLAS(cublasSetStream_v2, opened->cublas, call->queue));
    if (g->batch == 1)
        return CUBLAS(cublasGemmEx, opened->cublas, a.operation, b.operation, g->m, g->n, g->k,
                      &alpha, data[a.operand], input, a.leading, data[b.operand], input, b.leading,
                      &beta, data[EK_C], output, c.leading, compute_type, CUBLAS_GEMM_DEFAULT);
    return CUBLAS(cublasGemmStridedBatchedEx, opened->cublas, a.operation, b.operation, g->m, g->n,
                  g->k, &alpha, data[a.operand], input, a.leading, a.batch_stride, data[b.operand],
                  input, b.leading, b.batch_stride, &beta, data[EK_C], output, c.leading,
                  c.batch_stride, g->batch, compute_type, CUBLAS_GEMM_DEFAULT);
}

/* With alpha = 0 cuBLAS skips the product, and so its NaNs. Integers it gets unscaled. */
static bool suits_scalars(const ek_problem *problem, const ek_call *call) {
    const ek_value alpha = call->alpha;
    if (problem->accumulator == EK_I32)
        return alpha.u32 == 1 && call->beta_class == EK_BETA_ZERO;
    return ek_alignment_of(problem->accumulator) == 4 ? alpha.f32[0] != 0 || alpha.f32[1] != 0
                                                      : alpha.f64[0] != 0 || alpha.f64[1] != 0;
}

ek_status ek_cublas_run(ek_gpu *gpu, const ek_problem *problem, const ek_call *call,
                        bool allows_tf32) {
    ek_cuda_device *const opened = (ek_cuda_device *)gpu;
    gemm g;
    if (!read_gemm(problem, &g) || !suits_scalars(problem, call))
        return EK_ERROR_UNSUPPORTED;
    void *data[EK_OPERANDS];
    const matrix matrices[] = {g.first, g.second, g.output};
    for (const matrix *each = matrices; each < matrices + EK_OPERANDS; each++) {
        /* It loads a complex number whole, and int8 four at a time. */
        const int operand = each->operand;
        const int64_t size = ek_size_of(problem->dtype[operand]), unit = size == 1 ? 4 : size;
        data[operand] =
            (char *)call->data[operand] + call->offset[operand] + problem->offset[operand] * size;
        if (((uintptr_t)data[operand] |
             (uintptr_t)(each->leading * size | each->batch_stride * size)) %
            (uintptr_t)unit)
            return EK_ERROR_UNSUPPORTED;
    }
    const bool rounds = allows_tf32 && (g.types->input == EK_F32 || g.types->input == EK_C64);
    pthread_mutex_lock(&opened->cublas_mutex);
    const ek_status status = EK_IN_CONTEXT(
        opened, multiply(opened, &g, data, call,
                         rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : g.types->compute_type));
    pthread_mutex_unlock(&opened->cublas_mutex);
    return status;
}

void ek_cublas_close(ek_cuda_device *opened) {
    if (opened->cublas)
        cublas.cublasDestroy_v2(opened->cublas);
}
