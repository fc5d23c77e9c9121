/* The CUDA driver: loading and launching kernels. */
#include "backend/gpu/cuda/cuda.h"

#include "backend/gpu/variant.h"

#include <stdlib.h>

_Static_assert(sizeof(ek_gpu_arguments) + EK_GPU_BUFFERS * sizeof(void *) <= 4096,
               "every CUDA device takes this many bytes of parameters");

typedef struct {
    CUmodule module;
    CUfunction function;
} cuda_kernel;

static ek_status load_module(ek_binary binary, cuda_kernel *kernel) {
    EK_TRY(EK_CU(cuModuleLoadData, &kernel->module, binary.bytes));
    const ek_status status =
        EK_CU(cuModuleGetFunction, &kernel->function, kernel->module, "einkern");
    if (status != EK_OK)
        ek_cu.cuModuleUnload(kernel->module);
    return status;
}

static ek_status load(ek_gpu *gpu, ek_binary binary, void **kernel) {
    cuda_kernel *const loaded = malloc(sizeof *loaded);
    EK_REQUIRE_MEMORY(loaded, "a kernel");
    const ek_status status = EK_IN_CONTEXT(gpu, load_module(binary, loaded));
    if (status == EK_OK)
        *kernel = loaded;
    else
        free(loaded);
    return status;
}

/* Only a device that is closing unloads, and it has made its context current. */
static void unload(ek_gpu *gpu, void *kernel) {
    (void)gpu;
    ek_cu.cuModuleUnload(((cuda_kernel *)kernel)->module);
    free(kernel);
}

/* The grid has one dimension, since its other two end at 65535. */
static ek_status launch_kernel(ek_gpu *gpu, void *queue, const ek_launch *launch) {
    void *parameters[EK_GPU_BUFFERS + 1] = {[EK_GPU_BUFFERS] = (void *)launch->arguments};
    for (int i = 0; i < EK_GPU_BUFFERS; i++)
        parameters[i] = (void *)&launch->buffers[i];
    return EK_IN_CONTEXT(gpu, EK_CU(cuLaunchKernel, ((cuda_kernel *)launch->kernel)->function,
                                    (unsigned)launch->blocks.blocks, 1, 1,
                                    (unsigned)launch->block_size.threads_per_block, 1, 1, 0, queue,
                                    parameters, NULL));
}

static const ek_gpu_driver driver = {
    .backend = EK_GPU_BACKEND("cuda", "device,tf32"),
    .prelude = ek_text_cuda_prelude,
    .count_devices = ek_cuda_count_devices,
    .describe = ek_cuda_describe,
    .open = ek_cuda_open,
    .compile = ek_nvrtc_compile,
    .load = load,
    .unload = unload,
    .launch = launch_kernel,
    .vendor_strategy = "cublas",
    .vendor_takes = ek_cublas_takes,
    .vendor_run = ek_cublas_run,
};

const ek_backend *const ek_cuda_backend = &driver.backend;
