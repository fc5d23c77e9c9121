/* The parts of the CUDA driver, NVRTC and cuBLAS that the back end uses, declared here so that
 * building needs no toolkit. They are the same in CUDA 12 and 13. With EK_CHECK_DECLARATIONS,
 * tests/gpu compiles these declarations against the toolkit's headers. */
#ifndef EK_BACKEND_GPU_CUDA_API_H
#define EK_BACKEND_GPU_CUDA_API_H

#include "base/os/library.h"

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct _nvrtcProgram *nvrtcProgram;
typedef struct cublasContext *cublasHandle_t;

/* The layout of a CUmemPoolProps. `rest` must be zero. */
typedef struct {
    int allocation_type, handle_types, location_type, location_id;
    uint64_t rest[9];
} ek_cuda_pool_properties;

/* The layout of a CUDA_KERNEL_NODE_PARAMS_v2. `rest` must be zero. */
typedef struct {
    CUfunction function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters;
    void *rest[3];
} ek_cuda_kernel_node;

#define EK_CUDA_ENUMS(EACH)                                                                        \
    EACH(CUresult)                                                                                 \
    EACH(CUdevice_attribute)                                                                       \
    EACH(CUpointer_attribute)                                                                      \
    EACH(CUmemPool_attribute)                                                                      \
    EACH(CUstreamCaptureStatus)                                                                    \
    EACH(CUstreamCaptureMode)                                                                      \
    EACH(nvrtcResult)                                                                              \
    EACH(cublasStatus_t)                                                                           \
    EACH(cublasOperation_t)                                                                        \
    EACH(cublasMath_t)                                                                             \
    EACH(cublasComputeType_t)                                                                      \
    EACH(cublasGemmAlgo_t)                                                                         \
    EACH(cudaDataType)

#define EK_CUDA_CONSTANTS(EACH)                                                                    \
    EACH(CUDA_SUCCESS, 0)                                                                          \
    EACH(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                              \
    EACH(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                             \
    EACH(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                    \
    EACH(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                                       \
    EACH(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                                        \
    EACH(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 12)                                          \
    EACH(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                             \
    EACH(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                                    \
    EACH(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                         \
    EACH(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                         \
    EACH(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                          \
    EACH(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                      \
    EACH(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                       \
    EACH(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                   \
    EACH(CU_MEMORYTYPE_DEVICE, 2)                                                                  \
    EACH(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                         \
    EACH(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                           \
    EACH(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                     \
    EACH(CU_EVENT_DISABLE_TIMING, 2)                                                               \
    EACH(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                         \
    EACH(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                        \
    EACH(NVRTC_SUCCESS, 0)                                                                         \
    EACH(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                             \
    EACH(CUBLAS_STATUS_SUCCESS, 0)                                                                 \
    EACH(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                            \
    EACH(CUBLAS_STATUS_ARCH_MISMATCH, 8)                                                           \
    EACH(CUBLAS_STATUS_NOT_SUPPORTED, 15)                                                          \
    EACH(CUBLAS_OP_N, 0)                                                                           \
    EACH(CUBLAS_OP_T, 1)                                                                           \
    EACH(CUBLAS_OP_C, 2)                                                                           \
    EACH(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                                     \
    EACH(CUBLAS_COMPUTE_32F, 68)                                                                   \
    EACH(CUBLAS_COMPUTE_64F, 70)                                                                   \
    EACH(CUBLAS_COMPUTE_32I, 72)                                                                   \
    EACH(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                         \
    EACH(CUBLAS_GEMM_DEFAULT, -1)                                                                  \
    EACH(CUDA_R_32F, 0)                                                                            \
    EACH(CUDA_R_64F, 1)                                                                            \
    EACH(CUDA_R_16F, 2)                                                                            \
    EACH(CUDA_R_8I, 3)                                                                             \
    EACH(CUDA_C_32F, 4)                                                                            \
    EACH(CUDA_C_64F, 5)                                                                            \
    EACH(CUDA_R_32I, 10)                                                                           \
    EACH(CUDA_R_16BF, 14)

#ifndef EK_CHECK_DECLARATIONS
#define EK_AS_INT(name) typedef int name; /* NOLINT */
EK_CUDA_ENUMS(EK_AS_INT)
typedef ek_cuda_pool_properties CUmemPoolProps;
typedef ek_cuda_kernel_node CUDA_KERNEL_NODE_PARAMS_v2;
enum { EK_CUDA_CONSTANTS(EK_CONSTANT) };
#endif

#define EK_CUDA_FUNCTIONS(EACH)                                                                    \
    EACH(CUresult, cuInit, (unsigned))                                                             \
    EACH(CUresult, cuDriverGetVersion, (int *))                                                    \
    EACH(CUresult, cuGetErrorName, (CUresult, const char **))                                      \
    EACH(CUresult, cuDeviceGetCount, (int *))                                                      \
    EACH(CUresult, cuDeviceGet, (CUdevice *, int))                                                 \
    EACH(CUresult, cuDeviceGetName, (char *, int, CUdevice))                                       \
    EACH(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice))                    \
    EACH(CUresult, cuDeviceTotalMem_v2, (size_t *, CUdevice))                                      \
    EACH(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                              \
    EACH(CUresult, cuDevicePrimaryCtxRelease_v2, (CUdevice))                                       \
    EACH(CUresult, cuCtxPushCurrent_v2, (CUcontext))                                               \
    EACH(CUresult, cuCtxPopCurrent_v2, (CUcontext *))                                              \
    EACH(CUresult, cuCtxSynchronize, (void))                                                       \
    EACH(CUresult, cuMemPoolCreate, (CUmemoryPool *, const CUmemPoolProps *))                      \
    EACH(CUresult, cuMemPoolSetAttribute, (CUmemoryPool, CUmemPool_attribute, void *))             \
    EACH(CUresult, cuMemPoolDestroy, (CUmemoryPool))                                               \
    EACH(CUresult, cuMemAllocFromPoolAsync, (CUdeviceptr *, size_t, CUmemoryPool, CUstream))       \
    EACH(CUresult, cuMemFreeAsync, (CUdeviceptr, CUstream))                                        \
    EACH(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                         \
    EACH(CUresult, cuMemFree_v2, (CUdeviceptr))                                                    \
    EACH(CUresult, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream))            \
    EACH(CUresult, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))                  \
    EACH(CUresult, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream))                \
    EACH(CUresult, cuPointerGetAttributes,                                                         \
         (unsigned, CUpointer_attribute *, void **, CUdeviceptr))                                  \
    EACH(CUresult, cuStreamGetCtx, (CUstream, CUcontext *))                                        \
    EACH(CUresult, cuStreamSynchronize, (CUstream))                                                \
    EACH(CUresult, cuStreamWaitEvent, (CUstream, CUevent, unsigned))                               \
    EACH(CUresult, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *))                       \
    EACH(CUresult, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *))                     \
    EACH(CUresult, cuGraphCreate, (CUgraph *, unsigned))                                           \
    EACH(                                                                                          \
        CUresult, cuGraphAddKernelNode_v2,                                                         \
        (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS_v2 *)) \
    EACH(CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long))      \
    EACH(CUresult, cuGraphLaunch, (CUgraphExec, CUstream))                                         \
    EACH(CUresult, cuGraphExecDestroy, (CUgraphExec))                                              \
    EACH(CUresult, cuGraphDestroy, (CUgraph))                                                      \
    EACH(CUresult, cuEventCreate, (CUevent *, unsigned))                                           \
    EACH(CUresult, cuEventRecord, (CUevent, CUstream))                                             \
    EACH(CUresult, cuEventDestroy_v2, (CUevent))                                                   \
    EACH(CUresult, cuModuleLoadData, (CUmodule *, const void *))                                   \
    EACH(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                    \
    EACH(CUresult, cuModuleUnload, (CUmodule))                                                     \
    EACH(CUresult, cuLaunchKernel,                                                                 \
         (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
          CUstream, void **, void **))

#define EK_NVRTC_FUNCTIONS(EACH)                                                                   \
    EACH(nvrtcResult, nvrtcVersion, (int *, int *))                                                \
    EACH(const char *, nvrtcGetErrorString, (nvrtcResult))                                         \
    EACH(nvrtcResult, nvrtcGetNumSupportedArchs, (int *))                                          \
    EACH(nvrtcResult, nvrtcGetSupportedArchs, (int *))                                             \
    EACH(nvrtcResult, nvrtcCreateProgram,                                                          \
         (nvrtcProgram *, const char *, const char *, int, const char *const *,                    \
          const char *const *))                                                                    \
    EACH(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *))               \
    EACH(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *))                            \
    EACH(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *))                                  \
    EACH(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *))                                 \
    EACH(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *))                                       \
    EACH(nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *))                                   \
    EACH(nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))                                         \
    EACH(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *))

#define EK_CUBLAS_FUNCTIONS(EACH)                                                                  \
    EACH(const char *, cublasGetStatusName, (cublasStatus_t))                                      \
    EACH(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *))                                      \
    EACH(cublasStatus_t, cublasDestroy_v2, (cublasHandle_t))                                       \
    EACH(cublasStatus_t, cublasSetStream_v2, (cublasHandle_t, CUstream))                           \
    EACH(cublasStatus_t, cublasSetMathMode, (cublasHandle_t, cublasMath_t))                        \
    EACH(cublasStatus_t, cublasGemmEx,                                                             \
         (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,       \
          const void *, cudaDataType, int, const void *, cudaDataType, int, const void *, void *,  \
          cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t))                               \
    EACH(cublasStatus_t, cublasGemmStridedBatchedEx,                                               \
         (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,       \
          const void *, cudaDataType, int, long long, const void *, cudaDataType, int, long long,  \
          const void *, void *, cudaDataType, int, long long, int, cublasComputeType_t,            \
          cublasGemmAlgo_t))

typedef struct {
    EK_CUDA_FUNCTIONS(EK_FUNCTION_POINTER)
} ek_cuda_api;

typedef struct {
    EK_NVRTC_FUNCTIONS(EK_FUNCTION_POINTER)
} ek_nvrtc_api;

typedef struct {
    EK_CUBLAS_FUNCTIONS(EK_FUNCTION_POINTER)
} ek_cublas_api;

#endif
