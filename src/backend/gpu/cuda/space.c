/* A CUDA device's context, streams and memory. A buffer is a device pointer. */
#include "backend/gpu/cuda/cuda.h"

#include <stdlib.h>

static CUdeviceptr address_of(ek_region region) {
    return (uintptr_t)region.buffer + (CUdeviceptr)region.offset;
}

static ek_status wait_for(ek_space *space, void *queue) {
    return EK_IN_CONTEXT(space, EK_CU(cuStreamSynchronize, queue));
}

/* A failure is queued work's, and the next wait reports it. */
static void drain(ek_space *space) {
    if (ek_cu.cuCtxPushCurrent_v2(((ek_cuda_device *)space)->context) != CUDA_SUCCESS)
        return;
    ek_cu.cuCtxSynchronize();
    ek_cuda_leave(EK_OK);
}

static ek_status upload(ek_space *space, void *queue, ek_region to, const void *from) {
    EK_TRY(EK_IN_CONTEXT(
        space, EK_CU(cuMemcpyHtoDAsync_v2, address_of(to), from, (size_t)to.bytes, queue)));
    return wait_for(space, queue);
}

static ek_status download(ek_space *space, void *queue, void *to, ek_region from) {
    EK_TRY(EK_IN_CONTEXT(
        space, EK_CU(cuMemcpyDtoHAsync_v2, to, address_of(from), (size_t)from.bytes, queue)));
    return wait_for(space, queue);
}

static ek_status zero(ek_space *space, void *queue, ek_region region) {
    return EK_IN_CONTEXT(
        space, EK_CU(cuMemsetD8Async, address_of(region), 0, (size_t)region.bytes, queue));
}

/* A failure here is an earlier one's echo, whose message must stay. */
static void free_buffer(ek_space *space, void *queue, void *buffer) {
    const ek_cuda_device *const opened = (ek_cuda_device *)space;
    if (ek_cu.cuCtxPushCurrent_v2(opened->context) != CUDA_SUCCESS)
        return;
    if (opened->pool) {
        ek_cu.cuMemFreeAsync((uintptr_t)buffer, queue);
    } else {
        ek_cu.cuStreamSynchronize(queue);
        ek_cu.cuMemFree_v2((uintptr_t)buffer);
    }
    ek_cuda_leave(EK_OK);
}

static ek_status allocate(ek_space *space, void *queue, int64_t bytes, const void *contents,
                          void **buffer) {
    CUmemoryPool pool = ((ek_cuda_device *)space)->pool;
    CUdeviceptr address = 0;
    EK_TRY(EK_IN_CONTEXT(space,
                         pool ? EK_CU(cuMemAllocFromPoolAsync, &address, (size_t)bytes, pool, queue)
                              : EK_CU(cuMemAlloc_v2, &address, (size_t)bytes)));
    *buffer = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    const ek_status status =
        contents ? upload(space, queue, (ek_region){*buffer, 0, bytes}, contents) : EK_OK;
    if (status != EK_OK)
        free_buffer(space, queue, *buffer);
    return status;
}

static ek_status join_streams(CUstream first, CUstream second) {
    CUevent end;
    EK_TRY(EK_CU(cuEventCreate, &end, CU_EVENT_DISABLE_TIMING));
    ek_status status = EK_CU(cuEventRecord, end, first);
    if (status == EK_OK)
        status = EK_CU(cuStreamWaitEvent, second, end, 0);
    ek_cu.cuEventDestroy_v2(end);
    return status;
}

static ek_status join(ek_space *space, void *queue) {
    return EK_IN_CONTEXT(space, join_streams(space->queue, queue));
}

/* A kernel that touched a host pointer would ruin the context for the whole process. Where an
 * allocation ends is not asked: a caller may have mapped several side by side. */
static ek_status locate(ek_space *space, void *buffer, bool is_output, ek_region *region) {
    (void)is_output;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, is_managed = 0, ordinal = 0;
    void *values[] = {&type, &is_managed, &ordinal};
    EK_TRY(EK_IN_CONTEXT(space, EK_CU(cuPointerGetAttributes, EK_COUNT_OF(attributes), attributes,
                                      values, (uintptr_t)buffer)));
    if (type == 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "it is not memory that CUDA knows");
    if (type == CU_MEMORYTYPE_DEVICE && !is_managed && ordinal != space->info.index)
        return EK_FAIL(EK_ERROR_ARGUMENT, "it is on device %d, not %d", ordinal, space->info.index);
    *region = (ek_region){NULL, (int64_t)(uintptr_t)buffer, INT64_MAX};
    return EK_OK;
}

static ek_status check_queue(ek_space *space, void *queue) {
    CUcontext context = NULL;
    EK_TRY(EK_IN_CONTEXT(space, EK_CU(cuStreamGetCtx, queue, &context)));
    if (context != ((ek_cuda_device *)space)->context)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the stream is not of this device's primary context");
    return EK_OK;
}

static void close_device(ek_space *space) {
    ek_cuda_device *const opened = (ek_cuda_device *)space;
    if (opened->context && ek_cu.cuCtxPushCurrent_v2(opened->context) == CUDA_SUCCESS) {
        ek_cu.cuCtxSynchronize(); /* our kernels may still be running on the caller's streams */
        ek_gpu_unload_kernels(&opened->gpu);
        ek_cublas_close(opened);
        if (opened->pool)
            ek_cu.cuMemPoolDestroy(opened->pool);
        ek_cuda_leave(EK_OK);
    }
    if (opened->context)
        ek_cu.cuDevicePrimaryCtxRelease_v2(opened->device);
    free(opened);
}

/* A pool frees in stream order, without a wait. It is our own, so that it may keep some memory from
 * call to call without changing what the device's default pool does for others. */
static ek_status create_pool(ek_cuda_device *opened, const ek_device_info *info) {
    enum { KEPT_SHARE = 32 };
    int has_pools;
    EK_TRY(EK_CU(cuDeviceGetAttribute, &has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                 opened->device));
    if (!has_pools)
        return EK_OK;
    const CUmemPoolProps properties = {.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = CU_MEM_LOCATION_TYPE_DEVICE,
                                       .location_id = info->index};
    uint64_t kept = (uint64_t)info->memory_bytes / KEPT_SHARE;
    CUmemoryPool pool;
    EK_TRY(EK_CU(cuMemPoolCreate, &pool, &properties));
    opened->pool = pool;
    return EK_CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
}

static ek_status initialise(ek_cuda_device *opened, const ek_device_info *info, void *queue) {
    enum { STREAM_PER_THREAD = 2 }; /* the handle CU_STREAM_PER_THREAD */
    if ((uintptr_t)queue == STREAM_PER_THREAD)
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "CU_STREAM_PER_THREAD is another stream in each thread, so it cannot order "
                       "a context's work; give it to single calls");
    CUcontext context;
    EK_TRY(ek_nvrtc_prepare(opened, info));
    EK_TRY(EK_CU(cuDeviceGet, &opened->device, info->index));
    EK_TRY(EK_CU(cuDevicePrimaryCtxRetain, &context, opened->device));
    opened->context = context;
    if (queue)
        EK_TRY(check_queue(&opened->gpu.space, queue));
    opened->gpu.space.queue = queue;
    return EK_IN_CONTEXT(opened, create_pool(opened, info));
}

ek_status ek_cuda_open(const ek_device_info *info, void *queue, ek_gpu **gpu) {
    static const ek_space_operations operations = {allocate, free_buffer, upload,      download,
                                                   zero,     wait_for,    drain,       join,
                                                   locate,   check_queue, close_device};
    ek_cuda_device *const opened = calloc(1, sizeof *opened);
    EK_REQUIRE_MEMORY(opened, "a device");
    opened->gpu.space.operations = &operations;
    ek_mutex_init(&opened->cublas_mutex);
    const ek_status status = initialise(opened, info, queue);
    if (status == EK_OK)
        *gpu = &opened->gpu;
    else
        close_device(&opened->gpu.space);
    return status;
}
