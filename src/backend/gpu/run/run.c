/* Queueing a plan. */
#include "backend/gpu/plan/route.h"

ek_status ek_gpu_run(const ek_backend_plan *base, const ek_call *call) {
    const ek_gpu_plan *const plan = (const ek_gpu_plan *)base;
    EK_TRY(ek_space_check(&plan->gpu->space));
    if (plan->route)
        return ek_gpu_run_route(plan, call);
    const ek_gpu_bound_pass bound = {plan->pass, call, .is_last = true};
    void *kernel;
    EK_TRY(ek_gpu_kernel_for(plan, bound, &kernel));
    ek_gpu_pace pace = plan->pace;
    pace.progress = call->is_awaited ? call->progress : NULL;
    pace.progress_data = call->progress_data;
    const ek_status status = ek_gpu_run_pass(plan, bound, kernel, pace);
    if (call->epilogue)
        ek_gpu_release_kernel(plan->gpu, call->queue, kernel, plan->most_fused_kernels);
    return status;
}
