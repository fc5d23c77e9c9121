/* A script as a plan: choosing its engine, and giving a run its slots and its scratch memory. */
#include "runtime/plan/listing.h"

#include "problem/layout.h"
#include "runtime/memory/checks.h"
#include "runtime/script/jobs.h"
#include "runtime/script/solve.h"

#include <stdlib.h>

/* Between the runs of a plan, a block beyond this size goes back to the system. */
enum { MOST_BYTES_KEPT = 256 << 20 };

static ek_slot slot_of(const ek_view *view, int name) {
    return (ek_slot){NULL, view->offset * ek_size_of(view->dtype), true,
                     (uint8_t)ek_residence_of(view), name};
}

/* Whether the steps before the last can be queued as they were planned, with nothing to transfer or
 * to report. The last is a job, since it has the call's scalars and may overlap an input. */
static bool suits_replay(const ek_listing *listing, const ek_engine *engine) {
    if (!engine->device.backend->recorder || engine->is_watched ||
        listing->slots[listing->inputs].residence == EK_HOST_MEMORY)
        return false;
    for (const ek_step *step = listing->script.steps; step != listing->last; step = step->next) {
        if (!step->solution)
            return false;
        for (int input = 0; input < step->problem->inputs; input++) {
            const int64_t slot = step->operands[input].buffer->slot;
            if (slot >= 0 && listing->slots[slot].residence == EK_HOST_MEMORY)
                return false;
        }
    }
    return listing->script.steps != listing->last;
}

static void finalise(void *listing) {
    ek_replayer_destroy(((ek_listing *)listing)->replayer);
}

/* All the steps run on one engine, so that the intermediates never move. */
static ek_demand weigh(const ek_plan *plan, const ek_listing *listing, const ek_slot *slots,
                       const ek_call *call) {
    const ek_run run = {.engine = &plan->context->host,
                        .inputs = slots,
                        .output = slots[listing->inputs],
                        .call = call,
                        .is_scaled = true,
                        .context = plan->context};
    ek_demand demand = {0};
    ek_weigh_script(&listing->script, &run, &demand);
    return demand;
}

static ek_status check_dtypes(const ek_script *script, const ek_device *device) {
    for (const ek_step *step = script->steps; step; step = step->next)
        if (!step->problem->empty_output)
            EK_TRY(ek_check_dtypes(device, step->problem));
    return EK_OK;
}

ek_status ek_prepare_listing(const ek_plan *plan, const ek_view *inputs, const ek_view *output,
                             ek_cached *entry) {
    ek_listing *const listing = entry->value;
    ek_script *const script = &listing->script;
    listing->inputs = plan->inputs;
    listing->needs_jobs = plan->context->has_accelerator;
    EK_TAKE(&entry->arena, listing->slots, plan->inputs + 1);
    for (int i = 0; i <= plan->inputs; i++) {
        const ek_slot slot = listing->slots[i] =
            i < plan->inputs ? slot_of(&inputs[i], ek_input(i)) : slot_of(output, EK_C);
        listing->needs_jobs |= slot.residence != EK_HOST_MEMORY || slot.offset != 0;
    }
    for (const ek_step *step = script->steps; step; step = step->next)
        listing->last = step;
    ek_problem_spans(listing->last->problem, listing->spans);

    const ek_demand demand = weigh(plan, listing, listing->slots, &plan->call);
    const ek_engine *const engine = ek_place_plan(plan->context, &demand, &listing->placement);
    const ek_device *const device = &engine->device;
    EK_TRY(check_dtypes(script, device));
    EK_TRY(ek_finish_script(script, device, true, &entry->arena,
                            &(ek_poll){plan->options.progress, plan->options.progress_data, 0}));
    EK_TRY(ek_list_script(plan->context, device, "network", &entry->arena, listing));
    entry->steps = script->step_count;
    entry->finalise = finalise;
    return suits_replay(listing, engine)
               ? ek_replayer_create(device, (int)script->step_count - 1, &listing->replayer)
               : EK_OK;
}

/* Each step would check its own, but only after the work before it. */
static ek_status check_pointers(const ek_listing *listing, const void *const *inputs,
                                void *output) {
    for (const ek_step *step = listing->script.steps; step; step = step->next)
        for (int operand = 0; operand < EK_OPERANDS && !step->problem->empty_output; operand++) {
            const ek_buffer *const buffer = step->operands[operand].buffer;
            if (!buffer || buffer->slot == EK_INTERMEDIATE)
                continue;
            const bool is_output = buffer->slot == EK_OUTPUT_SLOT;
            const ek_slot *const slot = &listing->slots[is_output ? listing->inputs : buffer->slot];
            EK_TRY(ek_check_address(
                slot->name,
                slot->residence == EK_HOST_MEMORY ? step->problem->dtype[operand] : EK_BOOL,
                is_output ? output : inputs[buffer->slot]));
        }
    return EK_OK;
}

/* Whether the output's span meets that of an input that the last step reads. */
static bool may_overlap(const ek_listing *listing, const void *const *inputs, const void *output) {
    const ek_span *const spans = listing->spans;
    for (int input = EK_A; input <= EK_B; input++) {
        const ek_buffer *const buffer = listing->last->operands[input].buffer;
        if (!buffer || buffer->slot < 0)
            continue;
        const int64_t distance = (int64_t)((uintptr_t)inputs[buffer->slot] - (uintptr_t)output);
        if (ek_spans_meet(spans[input], distance, spans[EK_C]))
            return true;
    }
    return false;
}

static ek_status run_on_host(const ek_plan *plan, const ek_options *options, ek_run *run) {
    const ek_listing *const listing = plan->listing;
    const int64_t bytes = (int64_t)listing->info.workspace_bytes;
    if (options->workspace) {
        EK_TRY(ek_check_workspace(options->workspace_bytes, bytes));
        run->scratch = (ek_region){options->workspace, 0, bytes};
        return ek_run_script(&listing->script, run);
    }
    ek_loan loan;
    EK_TRY(ek_borrow_intermediates(&run->engine->intermediates, bytes,
                                   plan->is_published && bytes <= MOST_BYTES_KEPT, &loan));
    run->scratch = (ek_region){loan.workspace->memory, 0, bytes};
    const ek_status status = ek_run_script(&listing->script, run);
    ek_return_intermediates(loan);
    return status;
}

static ek_status queue_steps(const ek_listing *listing, ek_slot *slots, ek_run *run) {
    EK_TRY(ek_bind_resident_inputs(&listing->script, listing->last, run, slots));
    if (listing->replayer) {
        EK_TRY(ek_replay(listing->replayer, &listing->script, run));
        run->first = listing->last;
    }
    return ek_run_script(&listing->script, run);
}

static ek_status run_on_device(const ek_listing *listing, ek_slot *slots, ek_run *run) {
    ek_space *const space = run->engine->device.space;
    void *const queue = run->call->queue;
    EK_TRY(ek_space_check_queue(space, queue));
    EK_TRY(check_dtypes(&listing->script, &run->engine->device));
    run->scratch.bytes = listing->script.intermediate_bytes;
    EK_TRY(ek_space_allocate(space, queue, run->scratch.bytes, NULL, &run->scratch.buffer));
    const ek_status status = queue_steps(listing, slots, run);
    ek_space_free(space, queue, run->scratch.buffer);
    return status;
}

/* The way for operands that may be anywhere, and for a context with a choice of engine. */
static ek_status run_with_slots(const ek_plan *plan, const ek_options *options, ek_slot *slots,
                                ek_call *call, ek_run *run) {
    const ek_listing *const listing = plan->listing;
    for (int i = 0; i <= listing->inputs; i++) {
        slots[i] = listing->slots[i];
        slots[i].data = i < listing->inputs ? (void *)run->pointers[i] : run->output.data;
    }
    run->inputs = slots;
    run->output = slots[listing->inputs];
    const ek_demand demand = weigh(plan, listing, slots, call);
    run->engine = ek_choose_engine(plan->context, &demand, NULL);
    ek_space *const space = run->engine->device.space;
    call->is_awaited = run->output.residence == EK_HOST_MEMORY;
    if (call->queue && !space)
        return ek_space_check_queue(NULL, call->queue);
    call->queue = call->queue ? call->queue : ek_own_queue(space);
    return space ? run_on_device(listing, slots, run) : run_on_host(plan, options, run);
}

ek_status ek_run_listing(const ek_plan *plan, const void *const *inputs, void *output,
                         const ek_plan_call *given) {
    const ek_listing *const listing = plan->listing;
    EK_TRY(check_pointers(listing, inputs, output));
    ek_call call = given->call;
    call.queue = given->options->queue;
    const bool is_widened = given->accumulator != plan->problem->accumulator;
    ek_run run = {.engine = &plan->context->host,
                  .pointers = inputs,
                  .output = {.data = output, .name = EK_C},
                  .call = &call,
                  .is_scaled = true,
                  .run_as_job = ek_run_step_as_job,
                  .context = plan->context,
                  .accumulator = is_widened ? given->accumulator : EK_DTYPE_AUTO};
    if (!listing->needs_jobs && !call.queue) {
        run.output.is_unbound = is_widened || may_overlap(listing, inputs, output);
        return run_on_host(plan, given->options, &run);
    }
    ek_slot *const slots = malloc((size_t)(listing->inputs + 1) * sizeof *slots);
    EK_REQUIRE_MEMORY(slots, "the list of inputs");
    const ek_status status = run_with_slots(plan, given->options, slots, &call, &run);
    free(slots);
    return status;
}
