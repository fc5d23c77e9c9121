/* The part of OpenCL 1.2 that the driver uses, declared here so that building needs no OpenCL
 * headers. With EK_CHECK_DECLARATIONS, tests/gpu compiles these declarations against the real
 * headers. */
#ifndef EK_BACKEND_GPU_OPENCL_API_H
#define EK_BACKEND_GPU_OPENCL_API_H

#include "base/os/library.h"

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;

#define EK_OPENCL_ERRORS(EACH)                                                                     \
    EACH(CL_DEVICE_NOT_FOUND, -1)                                                                  \
    EACH(CL_DEVICE_NOT_AVAILABLE, -2)                                                              \
    EACH(CL_COMPILER_NOT_AVAILABLE, -3)                                                            \
    EACH(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                     \
    EACH(CL_OUT_OF_RESOURCES, -5)                                                                  \
    EACH(CL_OUT_OF_HOST_MEMORY, -6)                                                                \
    EACH(CL_BUILD_PROGRAM_FAILURE, -11)                                                            \
    EACH(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14)                                        \
    EACH(CL_INVALID_VALUE, -30)                                                                    \
    EACH(CL_INVALID_CONTEXT, -34)                                                                  \
    EACH(CL_INVALID_COMMAND_QUEUE, -36)                                                            \
    EACH(CL_INVALID_MEM_OBJECT, -38)                                                               \
    EACH(CL_INVALID_BINARY, -42)                                                                   \
    EACH(CL_INVALID_WORK_GROUP_SIZE, -54)                                                          \
    EACH(CL_INVALID_BUFFER_SIZE, -61)

#define EK_OPENCL_CONSTANTS(EACH)                                                                  \
    EK_OPENCL_ERRORS(EACH)                                                                         \
    EACH(CL_SUCCESS, 0)                                                                            \
    EACH(CL_TRUE, 1)                                                                               \
    EACH(CL_PLATFORM_NAME, 0x0902)                                                                 \
    EACH(CL_DEVICE_TYPE_CPU, 1 << 1)                                                               \
    EACH(CL_DEVICE_TYPE_GPU, 1 << 2)                                                               \
    EACH(CL_DEVICE_TYPE_ACCELERATOR, 1 << 3)                                                       \
    EACH(CL_DEVICE_TYPE, 0x1000)                                                                   \
    EACH(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                      \
    EACH(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                    \
    EACH(CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)                                                    \
    EACH(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, 0x103A)                                              \
    EACH(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                     \
    EACH(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                       \
    EACH(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                                              \
    EACH(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E)                                                  \
    EACH(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                        \
    EACH(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                         \
    EACH(CL_DEVICE_ENDIAN_LITTLE, 0x1026)                                                          \
    EACH(CL_DEVICE_AVAILABLE, 0x1027)                                                              \
    EACH(CL_DEVICE_COMPILER_AVAILABLE, 0x1028)                                                     \
    EACH(CL_DEVICE_NAME, 0x102B)                                                                   \
    EACH(CL_DRIVER_VERSION, 0x102D)                                                                \
    EACH(CL_DEVICE_VERSION, 0x102F)                                                                \
    EACH(CL_DEVICE_PLATFORM, 0x1031)                                                               \
    EACH(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                       \
    EACH(CL_CONTEXT_PLATFORM, 0x1084)                                                              \
    EACH(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1 << 0)                                           \
    EACH(CL_QUEUE_CONTEXT, 0x1090)                                                                 \
    EACH(CL_QUEUE_DEVICE, 0x1091)                                                                  \
    EACH(CL_QUEUE_PROPERTIES, 0x1093)                                                              \
    EACH(CL_MEM_READ_WRITE, 1 << 0)                                                                \
    EACH(CL_MEM_WRITE_ONLY, 1 << 1)                                                                \
    EACH(CL_MEM_READ_ONLY, 1 << 2)                                                                 \
    EACH(CL_MEM_COPY_HOST_PTR, 1 << 5)                                                             \
    EACH(CL_MEM_FLAGS, 0x1101)                                                                     \
    EACH(CL_MEM_SIZE, 0x1102)                                                                      \
    EACH(CL_MEM_CONTEXT, 0x1106)                                                                   \
    EACH(CL_MEM_ASSOCIATED_MEMOBJECT, 0x1107)                                                      \
    EACH(CL_MEM_OFFSET, 0x1108)                                                                    \
    EACH(CL_PROGRAM_NUM_DEVICES, 0x1162)                                                           \
    EACH(CL_PROGRAM_DEVICES, 0x1163)                                                               \
    EACH(CL_PROGRAM_BINARY_SIZES, 0x1165)                                                          \
    EACH(CL_PROGRAM_BINARIES, 0x1166)                                                              \
    EACH(CL_PROGRAM_BUILD_LOG, 0x1183)

#ifndef EK_CHECK_DECLARATIONS
enum { EK_OPENCL_CONSTANTS(EK_CONSTANT) };
#endif

/* The last parameters of every query, and of every command. */
#define EK_QUERY cl_uint, size_t, void *, size_t *
#define EK_EVENTS cl_uint, const cl_event *, cl_event *

#define EK_OPENCL_FUNCTIONS(EACH)                                                                  \
    EACH(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *))                         \
    EACH(cl_int, clGetPlatformInfo, (cl_platform_id, EK_QUERY))                                    \
    EACH(cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *))   \
    EACH(cl_int, clGetDeviceInfo, (cl_device_id, EK_QUERY))                                        \
    EACH(cl_context, clCreateContext,                                                              \
         (const intptr_t *, cl_uint, const cl_device_id *,                                         \
          void (*)(const char *, const void *, size_t, void *), void *, cl_int *))                 \
    EACH(cl_int, clRetainContext, (cl_context))                                                    \
    EACH(cl_int, clReleaseContext, (cl_context))                                                   \
    EACH(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_ulong, cl_int *))   \
    EACH(cl_int, clGetCommandQueueInfo, (cl_command_queue, EK_QUERY))                              \
    EACH(cl_int, clRetainCommandQueue, (cl_command_queue))                                         \
    EACH(cl_int, clReleaseCommandQueue, (cl_command_queue))                                        \
    EACH(cl_int, clFlush, (cl_command_queue))                                                      \
    EACH(cl_int, clFinish, (cl_command_queue))                                                     \
    EACH(cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *))                 \
    EACH(cl_int, clGetMemObjectInfo, (cl_mem, EK_QUERY))                                           \
    EACH(cl_int, clReleaseMemObject, (cl_mem))                                                     \
    EACH(cl_int, clEnqueueWriteBuffer,                                                             \
         (cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, EK_EVENTS))             \
    EACH(cl_int, clEnqueueReadBuffer,                                                              \
         (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, EK_EVENTS))                   \
    EACH(cl_int, clEnqueueFillBuffer,                                                              \
         (cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, EK_EVENTS))              \
    EACH(cl_int, clEnqueueMarkerWithWaitList, (cl_command_queue, EK_EVENTS))                       \
    EACH(cl_int, clEnqueueBarrierWithWaitList, (cl_command_queue, EK_EVENTS))                      \
    EACH(cl_int, clWaitForEvents, (cl_uint, const cl_event *))                                     \
    EACH(cl_int, clReleaseEvent, (cl_event))                                                       \
    EACH(cl_program, clCreateProgramWithSource,                                                    \
         (cl_context, cl_uint, const char **, const size_t *, cl_int *))                           \
    EACH(cl_program, clCreateProgramWithBinary,                                                    \
         (cl_context, cl_uint, const cl_device_id *, const size_t *, const unsigned char **,       \
          cl_int *, cl_int *))                                                                     \
    EACH(cl_int, clBuildProgram,                                                                   \
         (cl_program, cl_uint, const cl_device_id *, const char *, void (*)(cl_program, void *),   \
          void *))                                                                                 \
    EACH(cl_int, clGetProgramInfo, (cl_program, EK_QUERY))                                         \
    EACH(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, EK_QUERY))                      \
    EACH(cl_int, clReleaseProgram, (cl_program))                                                   \
    EACH(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *))                          \
    EACH(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *))                       \
    EACH(cl_int, clReleaseKernel, (cl_kernel))                                                     \
    EACH(cl_int, clEnqueueNDRangeKernel,                                                           \
         (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *,    \
          EK_EVENTS))

typedef struct {
    EK_OPENCL_FUNCTIONS(EK_FUNCTION_POINTER)
} ek_opencl_api;

#endif
