/* The double's cuBLAS: column-major products as its manual defines them, for f32, f64, their
 * complex types and int8. It declines the 16-bit types, as cuBLAS may on an old device. */
#include "double.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

struct cublasContext {
    CUstream stream;
};

const char *cublasGetStatusName(cublasStatus_t status) {
    return status == CUBLAS_STATUS_ALLOC_FAILED ? "CUBLAS_STATUS_ALLOC_FAILED"
                                                : "CUBLAS_STATUS_OTHER";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (double_forbids_allocating())
        return double_misuse("cuBLAS is started during a capture");
    if (double_enqueue(NULL) || double_fails(true))
        return CUBLAS_STATUS_ALLOC_FAILED;
    *handle = calloc(1, sizeof **handle);
    cuda_double.live++;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    free(handle);
    cuda_double.live--;
    return double_enqueue(NULL);
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
    handle->stream = stream;
    return double_fails(false);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    (void)handle, (void)mode;
    return double_fails(false);
}

static size_t size_of(cudaDataType type) {
    static const size_t sizes[] = {[CUDA_R_8I] = 1,  [CUDA_R_32I] = 4, [CUDA_R_32F] = 4,
                                   [CUDA_R_64F] = 8, [CUDA_C_32F] = 8, [CUDA_C_64F] = 16};
    return sizes[type];
}

static double complex get(const void *data, cudaDataType type, long long i) {
    switch (type) {
    case CUDA_R_8I: return ((const int8_t *)data)[i];
    case CUDA_R_32I: return ((const int32_t *)data)[i];
    case CUDA_R_32F: return ((const float *)data)[i];
    case CUDA_R_64F: return ((const double *)data)[i];
    case CUDA_C_32F: return ((const float complex *)data)[i];
    default: return ((const double complex *)data)[i];
    }
}

static void set(void *data, cudaDataType type, long long i, double complex value) {
    switch (type) {
    case CUDA_R_32I: ((int32_t *)data)[i] = (int32_t)creal(value); break;
    case CUDA_R_32F: ((float *)data)[i] = (float)creal(value); break;
    case CUDA_R_64F: ((double *)data)[i] = creal(value); break;
    case CUDA_C_32F: ((float complex *)data)[i] = (float complex)value; break;
    default: ((double complex *)data)[i] = value;
    }
}

typedef struct {
    const void *data;
    cudaDataType type;
    cublasOperation_t operation;
    int rows, columns, leading; /* the rows and columns are those after the operation */
    long long stride;
} matrix;

static bool is_valid(matrix x, int batch) {
    const int inner = x.operation == CUBLAS_OP_N ? x.rows : x.columns,
              outer = x.rows + x.columns - inner;
    const long long elements = (batch - 1) * x.stride + (long long)(outer - 1) * x.leading + inner;
    return x.leading >= inner && (uintptr_t)x.data % size_of(x.type) == 0 &&
           double_is_device_memory(x.data, (size_t)elements * size_of(x.type));
}

static long long place_of(matrix x, int batch, long long row, long long column) {
    return batch * x.stride +
           (x.operation == CUBLAS_OP_N ? row + column * x.leading : column + row * x.leading);
}

/* TF32 keeps 10 bits of a float's 23. */
static double complex element(matrix x, int batch, int row, int column, bool is_tf32) {
    double complex value = get(x.data, x.type, place_of(x, batch, row, column));
    if (is_tf32) {
        uint64_t bits[2];
        memcpy(bits, &value, sizeof bits);
        for (int part = 0; part < 2; part++)
            bits[part] &= ~UINT64_C(0) << 42;
        memcpy(&value, bits, sizeof bits);
    }
    return x.operation == CUBLAS_OP_C ? conj(value) : value;
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m,
    int n, int k, const void *alpha, const void *a_data, cudaDataType a_type, int lda,
    long long a_stride, const void *b_data, cudaDataType b_type, int ldb, long long b_stride,
    const void *beta, void *c_data, cudaDataType c_type, int ldc, long long c_stride, int batches,
    cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    if (cuda_double.cublas_declines || a_type == CUDA_R_16F || a_type == CUDA_R_16BF)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    const matrix a = {a_data, a_type, a_operation, m, k, lda, a_stride};
    const matrix b = {b_data, b_type, b_operation, k, n, ldb, b_stride};
    const matrix c = {c_data, c_type, CUBLAS_OP_N, m, n, ldc, c_stride};
    if (!is_valid(a, batches) || !is_valid(b, batches) || !is_valid(c, batches))
        return double_misuse("a matrix is misaligned, or reaches outside device memory");
    if (((uintptr_t)alpha | (uintptr_t)beta) % size_of(c_type))
        return double_misuse("alpha or beta is misaligned");
    if (double_enqueue(handle->stream) || double_fails(false))
        return 1;
    cuda_double.gemms++;
    const bool is_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    const double complex scale = get(alpha, c_type, 0), old_scale = get(beta, c_type, 0);
    for (long long i = 0; i < (long long)batches * m * n; i++) {
        const int batch = (int)(i / m / n), row = (int)(i % m), column = (int)(i / m % n);
        double complex sum = 0;
        for (int j = 0; j < k && scale != 0; j++)
            sum += element(a, batch, row, j, is_tf32) * element(b, batch, j, column, is_tf32);
        set(c_data, c_type, place_of(c, batch, row, column),
            scale * sum + (old_scale != 0 ? old_scale * element(c, batch, row, column, false) : 0));
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                      lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1,
                                      compute, algorithm);
}
