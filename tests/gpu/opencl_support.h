/* The real OpenCL headers, checked against ours, and the library's own table of OpenCL's functions,
 * whose entries a test may replace. */
#ifndef TESTS_GPU_OPENCL_SUPPORT_H
#define TESTS_GPU_OPENCL_SUPPORT_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define EK_CHECK_DECLARATIONS
#include "backend/gpu/opencl/opencl.h"
#include "declarations.h"
#include "device_support.h"

EK_OPENCL_CONSTANTS(SAME_VALUE)
EK_OPENCL_FUNCTIONS(SAME_TYPE)

#endif
