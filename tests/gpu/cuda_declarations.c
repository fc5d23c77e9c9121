/* Compiles only if our declarations of CUDA, NVRTC and cuBLAS are the toolkit's. */
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#define EK_CHECK_DECLARATIONS
#include "backend/gpu/cuda/api.h"
#include "declarations.h"

#define IS_AN_INT(name) _Static_assert(sizeof(name) == sizeof(int), #name);
#define SAME_PLACE(ours, theirs)                                                                   \
    _Static_assert(offsetof(ek_cuda_pool_properties, ours) == offsetof(CUmemPoolProps, theirs),    \
                   #ours)

EK_CUDA_ENUMS(IS_AN_INT)
EK_CUDA_CONSTANTS(SAME_VALUE)
EK_CUDA_FUNCTIONS(SAME_TYPE)
EK_NVRTC_FUNCTIONS(SAME_TYPE)
EK_CUBLAS_FUNCTIONS(SAME_TYPE)

_Static_assert(sizeof(ek_cuda_pool_properties) == sizeof(CUmemPoolProps), "CUmemPoolProps");
SAME_PLACE(allocation_type, allocType);
SAME_PLACE(handle_types, handleTypes);
SAME_PLACE(location_type, location.type);
SAME_PLACE(location_id, location.id);

#define SAME_IN_NODE(ours, theirs)                                                                 \
    _Static_assert(offsetof(ek_cuda_kernel_node, ours) ==                                          \
                       offsetof(CUDA_KERNEL_NODE_PARAMS_v2, theirs),                               \
                   #ours)

_Static_assert(sizeof(ek_cuda_kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2),
               "a kernel's node");
SAME_IN_NODE(function, func);
SAME_IN_NODE(grid, gridDimX);
SAME_IN_NODE(block, blockDimX);
SAME_IN_NODE(shared_bytes, sharedMemBytes);
SAME_IN_NODE(parameters, kernelParams);
