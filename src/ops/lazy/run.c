/* Choosing an engine for a script, binding its leaves and output there, and running its steps. */
#include "runtime/run.h"
#include "ops/lazy/script.h"
#include "ops/shape.h"
#include "problem/layout.h"
#include "runtime/memory/placement.h"
#include "runtime/watch.h"

/* Steps too short to report their own progress are reported together, after this much work. */
#define FLOPS_BETWEEN_REPORTS 0x1p25

ek_status ek_check_lazy_options(const ek_options **options) {
    const ek_options *const given = *options = *options ? *options : &ek_default_options;
    EK_TRY(ek_check_reserved(given->reserved, EK_COUNT_OF(given->reserved), "ek_options"));
    if ((unsigned)given->ordering > EK_ORDER_WRITTEN)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the ordering %d is unknown", (int)given->ordering);
    if (given->alpha.dtype || given->beta.dtype || given->accumulator || given->workspace ||
        given->path_length || given->memory_limit)
        return EK_FAIL(
            EK_ERROR_ARGUMENT,
            "an expression takes no alpha, beta, accumulator, workspace, path or memory limit");
    return EK_OK;
}

ek_status ek_resolve_shape(const ek_names *names, const ek_expr *node, ek_shape *shape) {
    shape->dtype = node->dtype;
    shape->rank = node->rank;
    for (int axis = 0; axis < node->rank; axis++)
        EK_TRY(ek_resolve_extent(names, node->extents[axis], &shape->extents[axis]));
    return EK_OK;
}

ek_status ek_check_output(const ek_setting *setting) {
    ek_shape shape;
    EK_TRY(ek_resolve_shape(setting->names, setting->graph->root->node, &shape));
    EK_TRY(ek_check_shape(setting->output, EK_C));
    if (setting->output->dtype != shape.dtype)
        return EK_FAIL(EK_ERROR_DTYPE, "the output has type %s, but the expression has %s: cast it",
                       ek_dtype_name(setting->output->dtype), ek_dtype_name(shape.dtype));
    return ek_check_output_shape(&shape, setting->output);
}

/* The view in a slot, and how messages name it. */
static const ek_view *view_in(const ek_setting *setting, int64_t slot, int *name) {
    const ek_vertex *const leaf =
        slot < setting->graph->leaf_count ? setting->graph->leaves[slot] : NULL;
    *name = !leaf ? EK_C : leaf->input < 0 ? EK_TENSOR : ek_input(leaf->input);
    return !leaf             ? setting->output
           : leaf->input < 0 ? &leaf->node->array.view
                             : &setting->inputs[leaf->input];
}

ek_status ek_place_setting(ek_setting *setting, int64_t flops, void *queue) {
    ek_context *const context = setting->context;
    ek_demand demand = {.needs_device = queue != NULL};
    if (ek_has_choice_of_engine(context)) {
        for (int64_t slot = 0; slot <= setting->graph->leaf_count; slot++) {
            int name;
            const ek_view *const view = view_in(setting, slot, &name);
            EK_TRY(ek_weigh_view(context, view, name, &demand));
        }
        demand.flops = flops;
        demand.needs_host |=
            (setting->graph->dtypes & ~context->accelerator.device.info.dtypes) != 0;
    }
    setting->engine = ek_choose_engine(context, &demand, NULL);
    if (queue)
        EK_TRY(ek_space_check_queue(setting->engine->device.space, queue));
    return ek_check_dtype_set(&setting->engine->device, setting->graph->dtypes);
}

ek_status ek_bind_setting(ek_setting *setting, void *queue, ek_bound_view *bound, ek_write *write) {
    const int64_t leaves = setting->graph->leaf_count;
    for (int64_t slot = 0; slot < leaves; slot++) {
        int name;
        const ek_view *const view = view_in(setting, slot, &name);
        EK_TRY(ek_bind_input(setting->context, setting->engine, view, name, queue, &bound[slot]));
    }
    EK_TRY(ek_bind_output(setting->context, setting->engine, setting->output, queue, &bound[leaves],
                          write));
    setting->goes_aside = false;
    for (int64_t slot = 0; slot < leaves; slot++)
        setting->goes_aside |= ek_regions_meet(bound[slot].found, bound[leaves].found);
    return EK_OK;
}

typedef struct {
    const ek_setting *setting;
    const ek_bound_view *bound;
    const ek_options *options;
    void *scratch, *queue;
    const ek_script_step *step; /* the one that is running */
    double flops, flops_done, flops_reported;
} runner;

/* As a call has it. */
static void locate(const runner *run, ek_buffer_ref ref, void **data, int64_t *offset) {
    if (!ref.buffer)
        return;
    const ek_bound_view base =
        ref.buffer->slot == EK_IN_SCRATCH
            ? (ek_bound_view){.data = run->scratch, .offset = ref.buffer->offset}
            : run->bound[ref.buffer->slot];
    const bool is_pointer = !run->setting->engine->device.space || ref.buffer->is_foreign;
    *data = is_pointer ? (char *)base.data + base.offset + ref.offset : base.data;
    *offset = is_pointer ? 0 : base.offset + ref.offset;
}

/* A copy between host memory and a device's. One stretch goes straight there. */
static ek_status transfer(const runner *run, const ek_call *call) {
    const ek_problem *const problem = run->step->problem;
    const bool uploads = run->step->operands[EK_A].buffer->is_foreign;
    ek_engine *const engine = run->setting->engine;
    const ek_dimension only = problem->rank ? problem->dimensions[0] : (ek_dimension){1, {1, 0, 1}};
    if (problem->rank <= 1 && only.stride[EK_A] == 1 && only.stride[EK_C] == 1) {
        const int there = uploads ? EK_C : EK_A;
        const ek_region region = {call->data[there], call->offset[there],
                                  only.extent * ek_size_of(problem->dtype[EK_A])};
        return uploads
                   ? ek_space_upload(engine->device.space, run->queue, region, call->data[EK_A])
                   : ek_space_download(engine->device.space, run->queue, call->data[EK_C], region);
    }
    const ek_residency where = {.residence = {[EK_A] = uploads ? EK_HOST_MEMORY : EK_DEVICE_MEMORY,
                                              [EK_C] = uploads ? EK_DEVICE_MEMORY : EK_HOST_MEMORY},
                                .offset = {call->offset[EK_A], 0, call->offset[EK_C]},
                                .name = {EK_TENSOR, EK_TENSOR, EK_C}};
    return ek_run_job(
        &(ek_job){run->setting->context, problem, call, &where, run->options->queue, NULL}, engine);
}

/* Turns a step's progress into the whole run's. */
static bool report(void *argument, double fraction_of_step) {
    runner *const run = argument;
    run->flops_reported = run->flops_done + fraction_of_step * (double)run->step->flops;
    return run->options->progress(
        run->options->progress_data,
        run->flops > run->flops_reported ? run->flops_reported / run->flops : 1);
}

static ek_status run_step(runner *run) {
    const ek_script_step *const step = run->step;
    ek_engine *const engine = run->setting->engine;
    const ek_progress_fn progress = run->options->progress ? report : NULL;
    if (progress && !engine->device.space &&
        run->flops_done - run->flops_reported >= FLOPS_BETWEEN_REPORTS && !report(run, 0))
        return EK_CANCEL();
    ek_map_call map = {.map = step->map,
                       .queue = run->queue,
                       .progress = progress,
                       .progress_data = run,
                       .is_awaited = !(run->setting->output->flags & (EK_MANAGED | EK_ON_DEVICE))};
    for (int load = 0; load < EK_MAP_LOADS; load++)
        locate(run, step->loads[load], &map.data[load], &map.offset[load]);
    locate(run, step->operands[EK_C], &map.data[EK_MAP_OUTPUT], &map.offset[EK_MAP_OUTPUT]);
    if (!step->problem)
        return engine->device.backend->run_map(&engine->device, &map);

    ek_call call = ek_plain_call(step->problem->accumulator);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        locate(run, step->operands[operand], &call.data[operand], &call.offset[operand]);
    call.epilogue = step->map ? &map : NULL;
    call.queue = run->queue;
    if (step->operands[EK_A].buffer->is_foreign || step->operands[EK_C].buffer->is_foreign)
        return transfer(run, &call);
    call.progress = progress;
    call.progress_data = run;
    call.is_awaited = map.is_awaited;
    ek_watch(engine, step->problem, step->plan);
    return step->plan ? ek_run_plan(engine, step->plan, &call, &ek_default_options)
                      : ek_run_problem(engine, step->problem, &call, &ek_default_options);
}

/* Reads the count that a step has written. On a device, that waits for it. */
static ek_status check_exponents(const runner *run) {
    ek_space *const space = run->setting->engine->device.space;
    int64_t count = 0;
    ek_region region = {.buffer = &count, .bytes = sizeof count};
    locate(run, run->step->operands[EK_C], &region.buffer, &region.offset);
    if (space)
        EK_TRY(ek_space_download(space, run->queue, &count, region));
    else
        count = *(const int64_t *)region.buffer;
    return count == 0 ? EK_OK : ek_refuse_negative_power();
}

ek_status ek_run_script(const ek_setting *setting, const ek_script *script,
                        const ek_bound_view *bound, void *scratch, const ek_options *options) {
    ek_space *const space = setting->engine->device.space;
    runner run = {setting,
                  bound,
                  options,
                  scratch,
                  options->queue ? options->queue : ek_own_queue(space),
                  .flops = (double)script->info.flops};
    for (run.step = script->steps; run.step; run.step = run.step->next) {
        EK_TRY(run_step(&run));
        if (run.step->counts_negative_exponents)
            EK_TRY(check_exponents(&run));
        run.flops_done += (double)run.step->flops;
    }
    return EK_OK;
}

ek_status ek_run_script_borrowing(const ek_setting *setting, const ek_script *script,
                                  const ek_bound_view *bound, int64_t bytes, bool is_repeated,
                                  const ek_options *options) {
    ek_engine *const engine = setting->engine;
    ek_space *const space = engine->device.space;
    if (bytes == 0)
        return ek_run_script(setting, script, bound, NULL, options);
    if (!space) {
        ek_loan loan;
        EK_TRY(ek_borrow_intermediates(&engine->intermediates, bytes, is_repeated, &loan));
        const ek_status status =
            ek_run_script(setting, script, bound, loan.workspace->memory, options);
        ek_return_intermediates(loan);
        return status;
    }
    void *scratch, *const queue = options->queue ? options->queue : ek_own_queue(space);
    EK_TRY(ek_space_allocate(space, queue, bytes, NULL, &scratch));
    const ek_status status = ek_run_script(setting, script, bound, scratch, options);
    ek_space_free(space, queue, scratch);
    return status;
}
