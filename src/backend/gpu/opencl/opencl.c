/* The OpenCL driver: compiling and launching. */
#include "backend/gpu/opencl/opencl.h"

#include "backend/gpu/run/variant.h"

#include <stdlib.h>

/* By default OpenCL lets a division in f32 be 2.5 ulp off, so that 6 / 3 need not be 2. Asking for
 * correct rounding is an error on a device that lacks it, so there kernels/reals.cl corrects the
 * result. */
static const char *options_for(const ek_opencl_device *opened) {
    cl_ulong can = 0;
    ek_cl.clGetDeviceInfo(opened->device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof can, &can, NULL);
    return can & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
               ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DDIVIDES_EXACTLY=1"
               : "-cl-std=CL1.2 -w -DDIVIDES_EXACTLY=0";
}

static ek_status build(const ek_opencl_device *opened, cl_program program) {
    const ek_status status =
        EK_CL(clBuildProgram, program, 1, &opened->device, options_for(opened), NULL, NULL);
    size_t size = 0;
    if (status == EK_OK ||
        ek_cl.clGetProgramBuildInfo(program, opened->device, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size) != CL_SUCCESS)
        return status;
    char *const log = calloc(size + 1, 1);
    if (log && ek_cl.clGetProgramBuildInfo(program, opened->device, CL_PROGRAM_BUILD_LOG, size, log,
                                           NULL) == CL_SUCCESS)
        ek_set_error("%s:\n%s", ek_last_error(), log);
    free(log);
    return status;
}

/* A program has a binary for each device of its context, and a caller's context may have
 * several. */
static ek_status read_binary(const ek_opencl_device *opened, cl_program program,
                             ek_binary *binary) {
    enum { MOST = 64 };
    cl_uint count, ours = 0;
    cl_device_id devices[MOST];
    size_t sizes[MOST];
    void *binaries[MOST] = {NULL};
    EK_TRY(EK_CL_GET(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES, count));
    EK_TRY(EK_CL_GET(clGetProgramInfo, program, CL_PROGRAM_DEVICES, devices));
    EK_TRY(EK_CL_GET(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizes));
    while (ours + 1 < count && devices[ours] != opened->device)
        ours++;
    if (sizes[ours] == 0)
        return EK_FAIL(EK_ERROR_BACKEND, "the OpenCL driver gave no binary for a kernel");
    *binary = (ek_binary){binaries[ours] = malloc(sizes[ours]), sizes[ours]};
    EK_REQUIRE_MEMORY(binary->bytes, "a kernel");
    const ek_status status = EK_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES,
                                   count * sizeof *binaries, binaries, NULL);
    if (status != EK_OK)
        free(binary->bytes);
    return status;
}

static ek_status compile(ek_gpu *gpu, const char *source, ek_binary *binary) {
    const ek_opencl_device *const opened = (ek_opencl_device *)gpu;
    cl_int code;
    cl_program program = ek_cl.clCreateProgramWithSource(opened->context, 1, &source, NULL, &code);
    EK_TRY(ek_opencl_status("clCreateProgramWithSource", code));
    ek_status status = build(opened, program);
    if (status == EK_OK)
        status = read_binary(opened, program, binary);
    ek_cl.clReleaseProgram(program);
    return status;
}

static ek_status load(ek_gpu *gpu, ek_binary binary, void **kernel) {
    const ek_opencl_device *const opened = (ek_opencl_device *)gpu;
    const unsigned char *bytes = binary.bytes;
    cl_int code;
    cl_program program = ek_cl.clCreateProgramWithBinary(opened->context, 1, &opened->device,
                                                         &binary.size, &bytes, NULL, &code);
    EK_TRY(ek_opencl_status("clCreateProgramWithBinary", code));
    ek_status status = build(opened, program);
    if (status == EK_OK) {
        *kernel = ek_cl.clCreateKernel(program, "einkern", &code);
        status = ek_opencl_status("clCreateKernel", code);
    }
    ek_cl.clReleaseProgram(program); /* the kernel holds it */
    return status;
}

static void unload(ek_gpu *gpu, void *kernel) {
    (void)gpu;
    ek_cl.clReleaseKernel(kernel);
}

static ek_status enqueue(void *queue, const ek_launch *launch, cl_mem arguments) {
    for (int i = 0; i <= EK_COUNT_OF(launch->buffers); i++) {
        cl_mem buffer = i < EK_COUNT_OF(launch->buffers) ? launch->buffers[i] : arguments;
        EK_TRY(EK_CL(clSetKernelArg, launch->kernel, (cl_uint)i, sizeof(cl_mem), &buffer));
    }
    const size_t threads = (size_t)ek_threads_in(launch->blocks, launch->block_size).threads;
    const size_t in_block = (size_t)launch->block_size.threads_per_block;
    const cl_int code = ek_cl.clEnqueueNDRangeKernel(queue, launch->kernel, 1, NULL, &threads,
                                                     &in_block, 0, NULL, NULL);
    const ek_status status = ek_opencl_status("clEnqueueNDRangeKernel", code);
    /* A kernel's own limit may be below the device's. CL_KERNEL_WORK_GROUP_SIZE is no reason to
     * refuse beforehand, as a driver may still run the size that the kernel was compiled for. */
    if (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_OUT_OF_RESOURCES)
        ek_set_error("%s in blocks of %zu threads; a smaller gpu.block.max_threads may help",
                     ek_last_error(), in_block);
    return status;
}

static ek_status launch_kernel(ek_gpu *gpu, void *queue, const ek_launch *launch) {
    ek_opencl_device *const opened = (ek_opencl_device *)gpu;
    cl_int code;
    cl_mem arguments =
        ek_cl.clCreateBuffer(opened->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                             sizeof *launch->arguments, (void *)launch->arguments, &code);
    EK_TRY(ek_opencl_status("clCreateBuffer", code));
    ek_mutex_lock(&opened->launch_mutex);
    const ek_status status = enqueue(queue, launch, arguments);
    ek_mutex_unlock(&opened->launch_mutex);
    ek_cl.clReleaseMemObject(arguments);
    return status == EK_OK ? EK_CL(clFlush, queue) : status;
}

static const ek_gpu_driver driver = {
    .backend = EK_GPU_BACKEND("opencl", "device", NULL),
    .prelude = ek_text_opencl_prelude,
    .count_devices = ek_opencl_count_devices,
    .describe = ek_opencl_describe,
    .device_of_queue = ek_opencl_device_of_queue,
    .open = ek_opencl_open,
    .compile = compile,
    .load = load,
    .unload = unload,
    .launch = launch_kernel,
};

const ek_backend *const ek_opencl_backend = &driver.backend;
