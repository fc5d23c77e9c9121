/* Queueing a route. */
#include "backend/gpu/plan/route.h"
#include "base/error.h"

/* Moves a call's offsets on to a turn of a loop. `sizes` are those of the operands' elements. */
static ek_call at_turn(const ek_call *call, const ek_gpu_loop *loop, int64_t turn,
                       const int64_t sizes[EK_OPERANDS]) {
    ek_call moved = *call;
    for (const ek_dimension *at = loop->dimensions; turn > 0; turn /= at->extent, at++)
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            moved.offset[operand] += turn % at->extent * at->stride[operand] * sizes[operand];
    return moved;
}

/* `adds` is for the later slabs of a sum. */
static ek_status multiply(const ek_gpu_plan *plan, const ek_call *slab, void *scratch, bool adds,
                          bool *has_begun) {
    const ek_gpu_route *const route = plan->route;
    const ek_value one = ek_one(route->gemm.accumulator);
    ek_call call = *slab;
    int64_t sizes[EK_OPERANDS];
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        sizes[operand] = ek_gpu_gemm_size(&route->gemm, operand);
        call.data[operand] = route->permutes[operand] ? scratch : slab->data[operand];
        call.offset[operand] =
            route->permutes[operand]
                ? route->scratch_offset[operand]
                : slab->offset[operand] + plan->problem->offset[operand] * sizes[operand];
    }
    if (route->permutes[EK_C]) {
        call.alpha = one;
        call.beta_class = EK_BETA_ZERO;
    }
    if (adds) {
        call.beta = one;
        call.beta_class = EK_BETA_ONE;
    }
    for (int64_t turn = 0; turn < route->calls.turns; turn++) {
        const ek_call own = at_turn(&call, &route->calls, turn, sizes);
        ek_call ordered = own;
        for (int input = EK_A; input <= EK_B; input++) {
            ordered.data[input] = own.data[input ^ route->exchanges];
            ordered.offset[input] = own.offset[input ^ route->exchanges];
        }
        EK_TRY(plan->gpu->driver->vendor_run(plan->gpu, &route->gemm, &ordered,
                                             plan->settings->allows_tf32));
        plan->gpu->space.counters[EK_LAUNCHES]++;
        *has_begun = true;
    }
    return EK_OK;
}

static ek_gpu_bound_pass copy_of(const ek_gpu_route *route, int operand, const ek_call *slab,
                                 void *scratch) {
    return (ek_gpu_bound_pass){&route->copies[operand], slab, operand == EK_C, scratch};
}

/* Sets *has_begun once the maker's library has taken a product. */
static ek_status run_slabs(const ek_gpu_plan *plan, const ek_call *call,
                           void *const kernels[EK_OPERANDS], void *scratch, bool *has_begun) {
    const ek_gpu_route *const route = plan->route;
    int64_t sizes[EK_OPERANDS], stays[EK_OPERANDS];
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        sizes[operand] = ek_size_of(plan->problem->dtype[operand]);
        stays[operand] = ek_gpu_turns_in_place(&route->slabs, operand);
    }
    for (int64_t turn = 0; turn < route->slabs.turns; turn++) {
        const ek_call slab = at_turn(call, &route->slabs, turn, sizes);
        for (int input = EK_A; input <= EK_B; input++)
            if (route->permutes[input] && turn % stays[input] == 0)
                EK_TRY(ek_gpu_run_pass(plan, copy_of(route, input, &slab, scratch), kernels[input],
                                       plan->pace));
        EK_TRY(multiply(plan, &slab, scratch, turn % stays[EK_C] > 0, has_begun));
        if (route->permutes[EK_C] && (turn + 1) % stays[EK_C] == 0)
            EK_TRY(ek_gpu_run_pass(plan, copy_of(route, EK_C, &slab, scratch), kernels[EK_C],
                                   plan->pace));
        if (call->is_awaited && call->progress && turn + 1 < route->slabs.turns) {
            EK_TRY(ek_space_wait(&plan->gpu->space, call->queue));
            if (!call->progress(call->progress_data,
                                (double)(turn + 1) / (double)route->slabs.turns))
                return EK_CANCEL();
        }
    }
    return EK_OK;
}

ek_status ek_gpu_run_route(const ek_gpu_plan *plan, const ek_call *call) {
    const ek_gpu_route *const route = plan->route;
    ek_space *const space = &plan->gpu->space;
    if (call->factors[EK_ALPHA].buffer || call->factors[EK_BETA].buffer)
        return EK_ERROR_UNSUPPORTED;
    void *kernels[EK_OPERANDS] = {NULL}, *scratch = NULL;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (route->permutes[operand])
            EK_TRY(ek_gpu_kernel_for(plan, copy_of(route, operand, call, NULL), &kernels[operand]));
    /* On a device that is nearly full, reading in place is slower, but needs no such memory. */
    if (route->scratch_bytes > 0) {
        const ek_status status =
            ek_space_allocate(space, call->queue, route->scratch_bytes, NULL, &scratch);
        if (status != EK_OK)
            return status == EK_ERROR_MEMORY ? EK_ERROR_UNSUPPORTED : status;
    }
    bool has_begun = false;
    const ek_status status = run_slabs(plan, call, kernels, scratch, &has_begun);
    ek_space_free(space, call->queue, scratch);
    if (status == EK_ERROR_UNSUPPORTED && has_begun)
        return EK_FAIL(EK_ERROR_BACKEND, "%s declined a product like those that it had taken",
                       plan->gpu->driver->vendor_strategy);
    return status;
}
