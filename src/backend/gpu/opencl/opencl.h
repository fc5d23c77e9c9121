/* What the files of the OpenCL driver share. */
#ifndef EK_BACKEND_GPU_OPENCL_OPENCL_H
#define EK_BACKEND_GPU_OPENCL_OPENCL_H

#include "backend/gpu/driver.h"
#include "backend/gpu/opencl/api.h"

/* Set once ek_opencl_count_devices() has succeeded. */
extern ek_opencl_api ek_cl;

typedef struct {
    ek_gpu gpu;
    cl_device_id device;
    cl_context context;
    ek_mutex launch_mutex; /* a kernel holds its arguments until it is queued */
} ek_opencl_device;

/* The status for what the function called `name` returned. */
ek_status ek_opencl_status(const char *name, cl_int code);
#define EK_CL(function, ...) ek_opencl_status(#function, ek_cl.function(__VA_ARGS__))

/* Reads a property of a fixed size. */
#define EK_CL_GET(function, object, property, variable)                                            \
    EK_CL(function, object, property, sizeof(variable), &(variable), NULL) /* NOLINT */

cl_device_id ek_opencl_device_at(int index);

/* The slots of ek_gpu_driver. */
ek_status ek_opencl_count_devices(int *count);
ek_status ek_opencl_describe(int index, ek_device_info *info);
ek_status ek_opencl_device_of_queue(void *queue, int *index);
ek_status ek_opencl_open(const ek_device_info *info, void *queue, ek_gpu **gpu);

#endif
