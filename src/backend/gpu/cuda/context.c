/* The state that a thread sets around its calls of the driver. */
#include "backend/gpu/cuda/cuda.h"

ek_status ek_cuda_enter(const void *device) {
    return EK_CU(cuCtxPushCurrent_v2, ((const ek_cuda_device *)device)->context);
}

ek_status ek_cuda_leave(ek_status status) {
    CUcontext ours;
    ek_cu.cuCtxPopCurrent_v2(&ours);
    return status;
}

CUstreamCaptureMode ek_cuda_relax_capture(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    ek_cu.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void ek_cuda_restore_capture(CUstreamCaptureMode mode) {
    ek_cu.cuThreadExchangeStreamCaptureMode(&mode);
}
