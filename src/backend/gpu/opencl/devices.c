/* Loading OpenCL through the ICD loader, and describing the devices of all its platforms. */
#include "backend/gpu/opencl/opencl.h"

#include <string.h>

ek_opencl_api ek_cl;

static struct {
    ek_once once;
    ek_library library;
    int count;
    cl_device_id devices[64];
} found = {.once = EK_NOT_YET};

ek_status ek_opencl_status(const char *name, cl_int code) {
    if (code == CL_SUCCESS)
        return EK_OK;
#define NAME_IF_IT_IS(constant, value) code == (value) ? #constant:
    const bool is_memory =
        code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    return EK_FAIL(is_memory ? EK_ERROR_MEMORY : EK_ERROR_BACKEND, "%s failed with %s (%d)", name,
                   EK_OPENCL_ERRORS(NAME_IF_IT_IS) "an OpenCL error", code);
}

/* Reads a text, or as much of it as fits. It is empty if the driver will not tell. */
static void read_text(cl_device_id device, cl_uint property, char *text, size_t capacity) {
    char whole[1024] = "";
    ek_cl.clGetDeviceInfo(device, property, sizeof whole - 1, whole, NULL);
    ek_append(text, capacity, "%s", whole);
}

/* The version reads "OpenCL MAJOR.MINOR" and then anything. */
static bool is_new_enough(cl_device_id device) {
    char version[32] = "";
    read_text(device, CL_DEVICE_VERSION, version, sizeof version);
    return strncmp(version, "OpenCL 1.0", 10) != 0 && strncmp(version, "OpenCL 1.1", 10) != 0;
}

/* A driver may list a device that is switched off, has no compiler, or orders bytes its own way. */
static bool is_usable(cl_device_id device) {
    static const cl_uint needs[] = {CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE,
                                    CL_DEVICE_ENDIAN_LITTLE};
    cl_uint is_met = CL_TRUE;
    for (int i = 0; i < EK_COUNT_OF(needs) && is_met; i++)
        ek_cl.clGetDeviceInfo(device, needs[i], sizeof is_met, &is_met, NULL);
    return is_met && is_new_enough(device);
}

static void find_devices(void) {
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    /* An OpenCL library that the process already has comes first: the caller's queues and buffers
     * belong to that one, and a tool such as Oclgrind is preloaded. */
    static const char names[] = EK_OPENCL_FUNCTIONS(EK_FUNCTION_NAME);
    if ((!ek_library_load(&found.library, NULL, names, &ek_cl) &&
         !ek_library_load(&found.library, "libOpenCL.so.1", names, &ek_cl)) ||
        ek_cl.clGetPlatformIDs(EK_COUNT_OF(platforms), platforms, &platform_count) != CL_SUCCESS)
        return;
    for (int p = 0; p < (int)platform_count && p < EK_COUNT_OF(platforms); p++) {
        cl_device_id devices[EK_COUNT_OF(found.devices)];
        cl_uint count;
        if (ek_cl.clGetDeviceIDs(
                platforms[p], CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR,
                EK_COUNT_OF(devices), devices, &count) != CL_SUCCESS)
            continue;
        for (int d = 0; d < (int)count && found.count < EK_COUNT_OF(devices); d++)
            if (d < EK_COUNT_OF(devices) && is_usable(devices[d]))
                found.devices[found.count++] = devices[d];
    }
}

ek_status ek_opencl_count_devices(int *count) {
    static const char remedy[] = "install your GPU's OpenCL driver, or for the CPU Debian's "
                                 "pocl-opencl-icd";
    ek_do_once(&found.once, find_devices);
    EK_TRY(ek_library_check(&found.library, "OpenCL", remedy));
    *count = found.count;
    return *count ? EK_OK
                  : EK_FAIL(EK_ERROR_BACKEND,
                            "there is no device of OpenCL 1.2 or later that is ready; %s", remedy);
}

cl_device_id ek_opencl_device_at(int index) {
    return found.devices[index];
}

static ek_status describe_limits(cl_device_id device, ek_device_info *info) {
    cl_ulong memory, largest_buffer, cache, shared;
    cl_uint units;
    size_t group, items[16];
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, memory));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest_buffer));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, cache));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE, shared));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS, units));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE, group));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES, items));
    info->memory_bytes = (int64_t)memory;
    info->largest_buffer_bytes = (int64_t)largest_buffer;
    info->cache_bytes[1] = (int64_t)cache;
    info->compute_units = (int32_t)units;
    info->block_shared_bytes = (int32_t)ek_min((int64_t)shared, INT32_MAX);
    info->block_threads = (int32_t)ek_max(ek_min((int64_t)group, (int64_t)items[0]), 1);
    /* A device's size_t may have 32 bits, and must count a launch's threads. */
    info->grid_blocks = INT32_MAX / info->block_threads;
    return EK_OK;
}

ek_status ek_opencl_describe(int index, ek_device_info *info) {
    cl_device_id device = found.devices[index];
    cl_platform_id platform;
    cl_ulong type, doubles = 0;
    cl_uint floats;
    char platform_name[256] = "";
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_TYPE, type));
    EK_TRY(EK_CL_GET(clGetDeviceInfo, device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, floats));
    ek_cl.clGetDeviceInfo(device, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof doubles, &doubles, NULL);
    ek_cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name,
                            NULL);
    read_text(device, CL_DEVICE_NAME, info->name, sizeof info->name);
    ek_append(info->driver, sizeof info->driver, "%.64s ", platform_name);
    read_text(device, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    read_text(device, CL_DEVICE_VERSION, info->isa, sizeof "OpenCL 1.2");

    /* OpenCL 1.2 does not tell a warp's width, so any device but a CPU is taken to have 32. */
    const bool is_gpu = type & CL_DEVICE_TYPE_GPU, is_cpu = !is_gpu && type & CL_DEVICE_TYPE_CPU;
    ek_append(info->kind, sizeof info->kind, "%s", is_gpu ? "gpu" : is_cpu ? "cpu" : "accelerator");
    info->dtypes = doubles ? EK_ALL_DTYPES : EK_ALL_DTYPES & ~EK_DOUBLE_DTYPES;
    info->lockstep_threads = is_cpu ? 1 : 32;
    info->vector_bytes = is_cpu ? (int32_t)ek_max(4 * floats, 16) : 16;
    return describe_limits(device, info);
}

ek_status ek_opencl_device_of_queue(void *queue, int *index) {
    cl_device_id device;
    EK_TRY(EK_CL_GET(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device));
    for (*index = 0; *index < found.count; ++*index)
        if (found.devices[*index] == device)
            return EK_OK;
    return EK_FAIL(EK_ERROR_ARGUMENT,
                   "the queue's device is a sub-device, or older than OpenCL 1.2");
}
