/* Recording calls as a graph of the driver's. A plan that is recordable is one launch. */
#include "backend/gpu/plan/plan.h"
#include "base/error.h"
#include "base/os/process.h"

#include <stdlib.h>

typedef struct {
    void *graph;
    int launches;
} recording;

static ek_status add_call(void *graph, const ek_planned_call *planned) {
    const ek_gpu_plan *const plan = (const ek_gpu_plan *)planned->plan;
    const ek_gpu_bound_pass bound = {plan->pass, &planned->call, .is_last = true};
    void *kernel;
    EK_TRY(ek_gpu_kernel_for(plan, bound, &kernel));
    ek_gpu_arguments arguments;
    const ek_launch launch = ek_gpu_launch_of(plan, bound, kernel, &arguments);
    return plan->gpu->driver->add_to_graph(plan->gpu, graph, &launch);
}

static void forget(ek_space *space, void *recorded) {
    recording *const own = recorded;
    ek_gpu *const gpu = (ek_gpu *)space;
    if (own->graph && space->process == ek_process())
        gpu->driver->destroy_graph(gpu, own->graph);
    free(own);
}

static ek_status record(const ek_planned_call *calls, int count, void **recorded) {
    ek_gpu *const gpu = ((const ek_gpu_plan *)calls->plan)->gpu;
    recording *const made = calloc(1, sizeof *made);
    EK_REQUIRE_MEMORY(made, "a graph");
    ek_status status = gpu->driver->create_graph(gpu, &made->graph);
    while (status == EK_OK && made->launches < count)
        status = add_call(made->graph, &calls[made->launches++]);
    if (status == EK_OK)
        *recorded = made;
    else
        forget(&gpu->space, made);
    return status;
}

/* A graph cannot be launched into another that is being captured, but its kernels can. */
static ek_status replay(ek_space *space, void *recorded, void *queue) {
    const recording *const own = recorded;
    ek_gpu *const gpu = (ek_gpu *)space;
    if (gpu->driver->is_capturing(gpu, queue))
        return EK_ERROR_UNSUPPORTED;
    EK_TRY(gpu->driver->launch_graph(gpu, queue, own->graph));
    space->counters[EK_LAUNCHES] += own->launches;
    return EK_OK;
}

const ek_recorder ek_gpu_recorder = {record, replay, forget};
