/* An OpenCL device's context, queue and buffers. */
#include "backend/gpu/opencl/opencl.h"

#include <stdlib.h>

static cl_context context_of(ek_space *space) {
    return ((ek_opencl_device *)space)->context;
}

static ek_status allocate(ek_space *space, void *queue, int64_t bytes, const void *contents,
                          void **buffer) {
    (void)queue;
    cl_int code;
    *buffer = ek_cl.clCreateBuffer(context_of(space),
                                   CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0),
                                   (size_t)bytes, (void *)contents, &code);
    return ek_opencl_status("clCreateBuffer", code);
}

/* OpenCL keeps the buffer until the commands that use it are done. */
static void free_buffer(ek_space *space, void *queue, void *buffer) {
    (void)space, (void)queue;
    ek_cl.clReleaseMemObject(buffer);
}

static ek_status upload(ek_space *space, void *queue, ek_region to, const void *from) {
    (void)space;
    return EK_CL(clEnqueueWriteBuffer, queue, to.buffer, CL_TRUE, (size_t)to.offset,
                 (size_t)to.bytes, from, 0, NULL, NULL);
}

static ek_status download(ek_space *space, void *queue, void *to, ek_region from) {
    (void)space;
    return EK_CL(clEnqueueReadBuffer, queue, from.buffer, CL_TRUE, (size_t)from.offset,
                 (size_t)from.bytes, to, 0, NULL, NULL);
}

static ek_status zero(ek_space *space, void *queue, ek_region region) {
    (void)space;
    return EK_CL(clEnqueueFillBuffer, queue, region.buffer, "", 1, (size_t)region.offset,
                 (size_t)region.bytes, 0, NULL, NULL);
}

/* clFinish() need not report a command that failed, but waiting for an event after it does. */
static ek_status wait_for(ek_space *space, void *queue) {
    (void)space;
    cl_event end;
    EK_TRY(EK_CL(clEnqueueMarkerWithWaitList, queue, 0, NULL, &end));
    const ek_status status = EK_CL(clWaitForEvents, 1, &end);
    ek_cl.clReleaseEvent(end);
    return status;
}

static ek_status join(ek_space *space, void *queue) {
    cl_event end;
    EK_TRY(EK_CL(clEnqueueMarkerWithWaitList, space->queue, 0, NULL, &end));
    ek_status status = EK_CL(clFlush, space->queue);
    if (status == EK_OK)
        status = EK_CL(clEnqueueBarrierWithWaitList, queue, 1, &end, NULL);
    ek_cl.clReleaseEvent(end);
    return status;
}

/* Checks a buffer's flags: a kernel that disobeys them is undefined, and no driver need report it.
 * Even an output must be readable, since it may be read back between the launches of one call. */
static ek_status check_access(cl_mem buffer, bool is_output) {
    cl_ulong flags;
    EK_TRY(EK_CL_GET(clGetMemObjectInfo, buffer, CL_MEM_FLAGS, flags));
    if (flags & CL_MEM_WRITE_ONLY)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the buffer is CL_MEM_WRITE_ONLY, but kernels may read "
                                          "it; create it as CL_MEM_READ_WRITE");
    if (is_output && flags & CL_MEM_READ_ONLY)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the buffer is CL_MEM_READ_ONLY");
    return EK_OK;
}

static ek_status locate(ek_space *space, void *buffer, bool is_output, ek_region *region) {
    cl_context context;
    cl_mem parent;
    size_t offset, size;
    EK_TRY(EK_CL_GET(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, context));
    if (context != context_of(space))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the buffer is of another cl_context; to use that one, "
                                          "give one of its queues to ek_context_create()");
    EK_TRY(check_access(buffer, is_output));
    EK_TRY(EK_CL_GET(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT, parent));
    EK_TRY(EK_CL_GET(clGetMemObjectInfo, buffer, CL_MEM_OFFSET, offset));
    EK_TRY(EK_CL_GET(clGetMemObjectInfo, buffer, CL_MEM_SIZE, size));
    *region = (ek_region){parent ? parent : buffer, (int64_t)offset, (int64_t)size};
    return EK_OK;
}

static ek_status check_queue(ek_space *space, void *queue) {
    cl_context context;
    cl_device_id device;
    cl_ulong properties;
    EK_REQUIRE(queue);
    EK_TRY(EK_CL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context));
    EK_TRY(EK_CL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device));
    EK_TRY(EK_CL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties));
    if (context != context_of(space) || device != ((ek_opencl_device *)space)->device)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the queue is of another cl_context or device; to use "
                                          "those, give it to ek_context_create()");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the queue runs its commands out of order");
    return EK_OK;
}

static void close_device(ek_space *space) {
    if (space->queue) {
        ek_cl.clFinish(space->queue);
        ek_cl.clReleaseCommandQueue(space->queue);
    }
    ek_gpu_unload_kernels((ek_gpu *)space);
    if (context_of(space))
        ek_cl.clReleaseContext(context_of(space));
    free(space);
}

static ek_status adopt_queue(ek_opencl_device *opened, void *queue) {
    cl_context context;
    EK_TRY(EK_CL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context));
    EK_TRY(EK_CL(clRetainContext, context));
    opened->context = context;
    EK_TRY(check_queue(&opened->gpu.space, queue));
    EK_TRY(EK_CL(clRetainCommandQueue, queue));
    opened->gpu.space.queue = queue;
    return EK_OK;
}

static ek_status create_queue(ek_opencl_device *opened) {
    cl_platform_id platform;
    EK_TRY(EK_CL_GET(clGetDeviceInfo, opened->device, CL_DEVICE_PLATFORM, platform));
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform, 0};
    cl_int code;
    opened->context = ek_cl.clCreateContext(properties, 1, &opened->device, NULL, NULL, &code);
    EK_TRY(ek_opencl_status("clCreateContext", code));
    opened->gpu.space.queue = ek_cl.clCreateCommandQueue(opened->context, opened->device, 0, &code);
    return ek_opencl_status("clCreateCommandQueue", code);
}

ek_status ek_opencl_open(const ek_device_info *info, void *queue, ek_gpu **gpu) {
    static const ek_space_operations operations = {allocate, free_buffer, upload,      download,
                                                   zero,     wait_for,    NULL,        join,
                                                   locate,   check_queue, close_device};
    ek_opencl_device *const opened = calloc(1, sizeof *opened);
    EK_REQUIRE_MEMORY(opened, "a device");
    opened->gpu.space.operations = &operations;
    opened->device = ek_opencl_device_at(info->index);
    ek_mutex_init(&opened->launch_mutex);
    const ek_status status = queue ? adopt_queue(opened, queue) : create_queue(opened);
    if (status == EK_OK)
        *gpu = &opened->gpu;
    else
        close_device(&opened->gpu.space);
    return status;
}
