/* Queueing a plan's passes. */
#include "backend/gpu/plan.h"
#include "base/clock.h"
#include "base/error.h"

#include <string.h>

/* A kernel cannot be interrupted. So a long pass that reports its progress is cut into launches
 * that are each waited for, and that double in size while they take less than this. */
#define SHORT_LAUNCH_SECONDS 0.02

ek_gpu_pace ek_gpu_pace_of(const ek_sizes *sizes, int64_t flops) {
    const bool is_long = flops >= ek_size_value(sizes, GPU_PROGRESS_FLOPS);
    return (ek_gpu_pace){{ek_size_value(sizes, GPU_GRID_MAX_BLOCKS)},
                         {is_long ? ek_size_value(sizes, GPU_GRID_MIN_BLOCKS) : 0},
                         .fraction = 1};
}

ek_status ek_gpu_launch(ek_gpu *gpu, void *queue, ek_launch launch, ek_gpu_arguments *arguments,
                        ek_gpu_pace pace) {
    const int64_t blocks = launch.blocks.blocks, most = pace.most_blocks.blocks;
    const bool reports = pace.progress && pace.first_blocks.blocks > 0;
    launch.arguments = arguments;
    for (int64_t done = 0, size = reports ? pace.first_blocks.blocks : most; done < blocks;) {
        const double start = reports ? ek_now() : 0;
        arguments->first_block = done;
        launch.blocks = (ek_block_count){ek_min(blocks - done, ek_min(size, most))};
        EK_TRY(gpu->driver->launch(gpu, queue, &launch));
        gpu->space.counters[EK_LAUNCHES]++;
        done += launch.blocks.blocks;
        if (!reports)
            continue;
        EK_TRY(ek_space_wait(&gpu->space, queue));
        size = launch.blocks.blocks * (ek_now() - start < SHORT_LAUNCH_SECONDS ? 2 : 1);
        if (!pace.progress(pace.progress_data,
                           pace.fraction_before + pace.fraction * ((double)done / (double)blocks)))
            return EK_CANCEL();
    }
    return EK_OK;
}

/* The passes count as equal parts of a call. */
static ek_gpu_pace pace_of_pass(const ek_gpu_plan *plan, const ek_gpu_pass *pass,
                                const ek_call *call) {
    ek_gpu_pace pace = plan->pace;
    pace.progress = call->is_awaited ? call->progress : NULL;
    pace.progress_data = call->progress_data;
    int count = 0, before = 0;
    for (const ek_gpu_pass *other = plan->passes; other; other = other->next, count++)
        before = other == pass ? count : before;
    pace.fraction = 1 / (double)ek_max(count, 1);
    pace.fraction_before = before * pace.fraction;
    return pace;
}

static ek_status run_pass(const ek_gpu_plan *plan, const ek_gpu_pass *pass, const ek_call *call,
                          void *scratch, void *kernel) {
    const ek_gpu_variant *const variant = &pass->variant;
    ek_gpu_arguments arguments = pass->arguments;
    ek_launch launch = {kernel, pass->blocks, {variant->threads}, {NULL}, NULL};
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const ek_gpu_source source = pass->sources[operand];
        if (operand != EK_C && operand >= variant->inputs && !(source.in_scratch && scratch))
            continue;
        launch.buffers[operand] = source.in_scratch ? scratch : call->data[source.index];
        arguments.offset[operand] += source.in_scratch ? source.index : call->offset[source.index];
    }

    const bool is_last = !pass->next;
    if (is_last && call->epilogue)
        ek_gpu_bind_map(call->epilogue, &launch, &arguments.map);
    const ek_value zero = {{0, 0}}, one = ek_one(variant->sum_type);
    memcpy(arguments.alpha,
           plan->problem.empty_sum ? &zero
           : is_last               ? &call->alpha
                                   : &one,
           sizeof arguments.alpha);
    memcpy(arguments.beta, &call->beta, sizeof arguments.beta);
    arguments.reads_output = is_last && call->beta_class != EK_BETA_ZERO;
    for (int which = 0; which < EK_FACTORS && is_last; which++) {
        const ek_device_factor factor = call->factors[which];
        launch.buffers[EK_OPERANDS + which] = factor.buffer;
        arguments.factor_offset[which] = factor.offset;
        arguments.factor_parts[which] = !factor.buffer ? 0 : factor.is_real ? 1 : 2;
    }
    return ek_gpu_launch(plan->gpu, call->queue, launch, &arguments,
                         pace_of_pass(plan, pass, call));
}

/* A pass keeps its kernel, unless that has an epilogue, which may differ from call to call. */
static ek_status find_kernel(ek_gpu *gpu, ek_gpu_pass *pass, const ek_map_call *epilogue,
                             void **kernel) {
    if (epilogue) {
        ek_gpu_variant variant = pass->variant;
        variant.program = epilogue->map->program;
        return ek_gpu_find_kernel(gpu, &variant, kernel);
    }
    *kernel = pass->kernel;
    if (!*kernel) {
        EK_TRY(ek_gpu_find_kernel(gpu, &pass->variant, kernel));
        pass->kernel = *kernel;
    }
    return EK_OK;
}

/* All that can be refused comes before the first launch, so that the output stays as it was. */
ek_status ek_gpu_run(const ek_backend_plan *base, const ek_call *call) {
    const ek_gpu_plan *const plan = (const ek_gpu_plan *)base;
    ek_gpu *const gpu = plan->gpu;
    EK_TRY(ek_space_check(&gpu->space));
    if (plan->tries_vendor && !call->factors[EK_ALPHA].buffer && !call->factors[EK_BETA].buffer) {
        const ek_status status =
            gpu->driver->vendor_run(gpu, &plan->problem, call, plan->settings->allows_tf32);
        gpu->space.counters[EK_LAUNCHES] += status == EK_OK;
        if (status != EK_ERROR_UNSUPPORTED)
            return status;
    }
    void *last_kernel = NULL;
    for (ek_gpu_pass *pass = plan->passes; pass; pass = pass->next)
        EK_TRY(find_kernel(gpu, pass, pass->next ? NULL : call->epilogue, &last_kernel));
    void *scratch = NULL;
    ek_status status = EK_OK;
    if (plan->scratch_bytes > 0)
        status = ek_space_allocate(&gpu->space, call->queue, plan->scratch_bytes, NULL, &scratch);
    for (const ek_gpu_pass *pass = plan->passes; pass && status == EK_OK; pass = pass->next)
        status = run_pass(plan, pass, call, scratch, pass->next ? pass->kernel : last_kernel);
    ek_space_free(&gpu->space, call->queue, scratch);
    if (call->epilogue)
        ek_gpu_release_kernel(gpu, last_kernel, plan->most_fused_kernels);
    return status;
}
