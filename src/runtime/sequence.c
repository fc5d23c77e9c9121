/* Placing a sequence, adding up its costs, and running it. */
#include "runtime/sequence.h"

#include "base/os/memory.h"
#include "problem/layout.h"
#include "runtime/run.h"

#include <einkern/units.h>

#include <stdlib.h>

/* Steps too short to report their own progress are reported together, after this much work. */
#define WORK_BETWEEN_REPORTS 0x1p25

/* Between the runs of a plan, a block beyond this size goes back to the system. */
enum { MOST_BYTES_KEPT = 256 << 20 };

ek_status ek_sequence_create(int inputs, int count, ek_sequence **sequence) {
    ek_sequence *const made = calloc(1, sizeof *made + (size_t)count * sizeof(ek_step));
    EK_REQUIRE_MEMORY(made, "a plan");
    atomic_init(&made->holders, 1);
    made->inputs = inputs;
    made->count = count;
    *sequence = made;
    return EK_OK;
}

void ek_sequence_release(ek_sequence *sequence) {
    if (!sequence || --sequence->holders > 0)
        return;
    for (int i = 0; i < sequence->count; i++) {
        ek_plan_release(&sequence->steps[i].plan);
        free(sequence->steps[i].spec);
    }
    ek_replayer_destroy(sequence->replayer);
    free(sequence->key.words);
    free(sequence);
}

/* The workspace is the intermediates, on a cache line, and then what any one step needs. */
static void add_up(ek_sequence *sequence, int64_t intermediate_bytes) {
    ek_plan_info *const total = &sequence->info;
    *total = (ek_plan_info){.strategy = "network",
                            .solver = "",
                            .details = sequence->details,
                            .intermediate_bytes = intermediate_bytes};
    for (ek_step *step = sequence->steps; step < sequence->steps + sequence->count; step++) {
        ek_plan_info info;
        ek_plan_get_info(&step->plan, &info);
        total->accumulator = info.accumulator;
        total->backend = info.backend;
        total->threads = (int32_t)ek_max(total->threads, info.threads);
        if (info.workspace_bytes > total->workspace_bytes)
            total->workspace_bytes = info.workspace_bytes;
        total->flops = ek_saturating_add(total->flops, info.flops);
        total->bytes = ek_saturating_add(total->bytes, info.bytes);
        step->work = (double)info.flops + (double)info.bytes;
        sequence->work += step->work;
    }
    total->workspace_bytes += (size_t)intermediate_bytes + EK_CACHE_LINE;
    ek_append(sequence->details, sizeof sequence->details, "%d steps, %s of intermediates",
              sequence->count, ek_format_bytes(intermediate_bytes).text);
}

typedef struct {
    const ek_sequence *sequence;
    const void *const *inputs; /* NULL if it is only being planned */
    void *output;
    const ek_options *options;
    ek_engine *engine;
    void *intermediates; /* in the engine's memory */
    const ek_step *step; /* the one that is running */
    double work_done;    /* by those before it */
    double work_reported;
} runner;

/* Gives a step's call its data, and returns a bit for each operand that is the caller's. */
static unsigned bind_step(const runner *run, const ek_step *step, ek_call *call,
                          ek_residency *where) {
    const ek_sequence *const sequence = run->sequence;
    unsigned callers = 0;
    *where = step->plan.where;
    for (int side = 0; side < EK_OPERANDS; side++) {
        const int32_t number = side == EK_C ? sequence->inputs + (int32_t)(step - sequence->steps)
                                            : step->operands[side];
        if (number < sequence->inputs) {
            call->data[side] = run->inputs ? (void *)run->inputs[number] : NULL;
            where->name[side] = ek_input(number);
        } else if (number == sequence->inputs + sequence->count - 1) {
            call->data[side] = run->output;
        } else {
            call->data[side] = run->intermediates;
            where->residence[side] = EK_DEVICE_MEMORY;
            where->offset[side] = (int64_t)sequence->steps[number - sequence->inputs].offset;
            continue;
        }
        callers |= 1u << side;
    }
    return callers;
}

/* All the steps run on one engine, so that the intermediates never move. */
static ek_demand weigh(const runner *run) {
    ek_demand demand = {0};
    for (int i = 0; i < run->sequence->count; i++) {
        const ek_plan *const plan = &run->sequence->steps[i].plan;
        ek_call call = plan->call;
        ek_residency where;
        const unsigned callers = bind_step(run, &run->sequence->steps[i], &call, &where);
        ek_weigh_job(
            &(ek_job){plan->context, &plan->problem, &call, &where, run->options->queue, NULL},
            callers, &demand);
    }
    return demand;
}

/* Whether the steps before the last can be queued as they were planned, with nothing to transfer or
 * to report. The last is a job, since it has the call's scalars and may overlap an input. */
static bool suits_replay(const ek_sequence *sequence, const ek_engine *engine) {
    if (!engine->device.backend->recorder || engine->is_watched || sequence->count < 2)
        return false;
    for (const ek_step *step = sequence->steps; step < sequence->steps + sequence->count - 1;
         step++) {
        if (!step->plan.entry)
            return false;
        for (int input = 0; input < step->plan.problem.inputs; input++)
            if (step->operands[input] < sequence->inputs &&
                step->plan.where.residence[input] == EK_HOST_MEMORY)
                return false;
    }
    return sequence->steps[sequence->count - 1].plan.where.residence[EK_C] != EK_HOST_MEMORY;
}

ek_status ek_sequence_finish(ek_sequence *sequence, int64_t intermediate_bytes) {
    const ek_demand demand = weigh(&(runner){.sequence = sequence, .options = &ek_default_options});
    ek_engine *const engine = ek_plan_choose_engine(&sequence->steps[0].plan, &demand);
    for (int i = 0; i < sequence->count; i++) {
        EK_TRY(ek_plan_settle_on(&sequence->steps[i].plan, engine));
        sequence->needs_jobs |= sequence->steps[i].plan.needs_job;
    }
    add_up(sequence, intermediate_bytes);
    if (suits_replay(sequence, engine))
        EK_TRY(ek_replayer_create(&engine->device, sequence->count - 1, &sequence->replayer));
    return EK_OK;
}

/* Turns a step's progress into the whole run's. */
static bool report(void *argument, double fraction_of_step) {
    runner *const run = argument;
    run->work_reported = run->work_done + fraction_of_step * run->step->work;
    return run->options->progress(run->options->progress_data,
                                  run->work_reported / run->sequence->work);
}

static ek_status run_step(const runner *run, const ek_options *options) {
    const ek_plan *const plan = &run->step->plan;
    ek_run step_run;
    ek_residency where;
    EK_TRY(ek_plan_begin_run(plan, options, &step_run));
    bind_step(run, run->step, &step_run.call, &where);
    const ek_plan *const last = &run->sequence->steps[run->sequence->count - 1].plan;
    step_run.call.is_awaited = last->where.residence[EK_C] == EK_HOST_MEMORY;
    if (run->sequence->needs_jobs)
        return plan->entry ? ek_plan_run_job(plan, &step_run, &where, run->engine) : EK_OK;
    void **const data = step_run.call.data;
    for (int side = 0; side < EK_OPERANDS; side++)
        data[side] = ek_advance(data[side], where.offset[side]);
    return ek_plan_run(plan, (const void *const *)data, data[EK_C], options);
}

/* Runs the steps from `first` on. `options` may have a workspace for them. */
static ek_status run_steps(runner *run, int first, ek_options options) {
    const ek_sequence *const sequence = run->sequence;
    options.progress = run->options->progress ? report : NULL;
    options.progress_data = run;
    options.queue = run->options->queue;
    for (int i = first; i < sequence->count; i++) {
        run->step = &sequence->steps[i];
        if (options.progress && !run->engine->device.space &&
            run->work_done - run->work_reported >= WORK_BETWEEN_REPORTS && !report(run, 0))
            return EK_CANCEL();
        if (i == sequence->count - 1) {
            options.alpha = run->options->alpha;
            options.beta = run->options->beta;
        }
        EK_TRY(run_step(run, &options));
        run->work_done += run->step->work;
    }
    return EK_OK;
}

static ek_status run_in_workspace(runner *run, char *workspace) {
    const ek_plan_info *const info = &run->sequence->info;
    const size_t reserved = (size_t)info->intermediate_bytes + EK_CACHE_LINE;
    run->intermediates = ek_on_cache_line(workspace);
    return run_steps(run, 0,
                     (ek_options){.workspace = workspace + reserved,
                                  .workspace_bytes = info->workspace_bytes - reserved});
}

/* Gives a step before the last its call, on the device's own buffers. */
static ek_status bind_on_device(const runner *run, const ek_step *step, void *queue,
                                ek_planned_call *planned) {
    const ek_plan *const plan = &step->plan;
    ek_call given = plan->call;
    ek_residency where;
    const unsigned callers = bind_step(run, step, &given, &where);
    const ek_job job = {plan->context, &plan->problem, &given, &where, run->options->queue, NULL};
    *planned = (ek_planned_call){plan->entry->plan, given};
    planned->call.queue = queue;
    for (int side = 0; side < EK_OPERANDS; side++)
        if (!ek_has_operand(&plan->problem, side))
            planned->call.data[side] = NULL;
        else if (callers >> side & 1)
            EK_TRY(ek_bind_resident_input(&job, run->engine, side, &planned->call));
        else
            planned->call.offset[side] = where.offset[side];
    return EK_OK;
}

static ek_status replay_steps(const runner *run, void *queue) {
    const ek_sequence *const sequence = run->sequence;
    ek_planned_call *const calls = malloc((size_t)(sequence->count - 1) * sizeof *calls);
    EK_REQUIRE_MEMORY(calls, "the calls of a network");
    ek_status status = EK_OK;
    for (int i = 0; i < sequence->count - 1 && status == EK_OK; i++)
        status = bind_on_device(run, &sequence->steps[i], queue, &calls[i]);
    if (status == EK_OK)
        status = ek_replay(sequence->replayer, calls);
    free(calls);
    return status;
}

static ek_status run_on_device(runner *run) {
    ek_space *const space = run->engine->device.space;
    void *const queue = run->options->queue ? run->options->queue : space->queue;
    EK_TRY(ek_space_check_queue(space, queue));
    EK_TRY(ek_space_allocate(space, queue, run->sequence->info.intermediate_bytes, NULL,
                             &run->intermediates));
    const bool replays = run->sequence->replayer != NULL;
    ek_status status = replays ? replay_steps(run, queue) : EK_OK;
    if (status == EK_OK)
        status = run_steps(run, replays ? run->sequence->count - 1 : 0, ek_default_options);
    ek_space_free(space, queue, run->intermediates);
    return status;
}

/* Each step would check its own, but only after the work before it, and under the wrong names. */
static ek_status check_pointers(const runner *run) {
    for (int i = 0; i < run->sequence->count; i++) {
        const ek_plan *const plan = &run->sequence->steps[i].plan;
        ek_call call;
        ek_residency where;
        const unsigned callers = bind_step(run, &run->sequence->steps[i], &call, &where);
        for (int side = 0; side < EK_OPERANDS; side++)
            if (plan->entry && callers >> side & 1 && ek_has_operand(&plan->problem, side))
                EK_TRY(ek_check_address(
                    where.name[side],
                    where.residence[side] == EK_HOST_MEMORY ? plan->problem.dtype[side] : EK_BOOL,
                    call.data[side]));
    }
    return EK_OK;
}

ek_status ek_sequence_run(const ek_sequence *sequence, const void *const *inputs, void *output,
                          const ek_options *options, bool is_repeated) {
    runner run = {.sequence = sequence, .inputs = inputs, .output = output, .options = options};
    EK_TRY(check_pointers(&run));
    const ek_demand demand = sequence->needs_jobs ? weigh(&run) : (ek_demand){0};
    run.engine = ek_choose_engine(sequence->steps[0].plan.context, &demand, NULL);
    if (run.engine->device.space)
        return run_on_device(&run);

    const size_t bytes = sequence->info.workspace_bytes;
    if (options->workspace) {
        EK_TRY(ek_check_workspace(options, bytes));
        return run_in_workspace(&run, options->workspace);
    }
    ek_loan loan;
    EK_TRY(ek_borrow_intermediates(&run.engine->intermediates, (int64_t)bytes,
                                   is_repeated && bytes <= MOST_BYTES_KEPT, &loan));
    const ek_status status = run_in_workspace(&run, loan.workspace->memory);
    ek_return_intermediates(loan);
    return status;
}
