/* Adding up a sequence's costs, and running it. */
#include "runtime/sequence.h"

#include "base/memory.h"
#include "problem/layout.h"
#include "runtime/run.h"

#include <einkern/units.h>

#include <stdlib.h>

/* Steps too short to report their own progress are reported together, after this much work. */
#define WORK_BETWEEN_REPORTS 0x1p25

/* A context keeps its workspace for the next call, but not one for larger intermediates. */
#define MOST_BYTES_KEPT ((size_t)256 << 20)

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
    free(sequence->key.words);
    free(sequence);
}

/* The workspace is the intermediates, on a cache line, and then what any one step needs. */
void ek_sequence_add_up(ek_sequence *sequence, int64_t intermediate_bytes) {
    ek_plan_info *const total = &sequence->info;
    *total = (ek_plan_info){.strategy = "network",
                            .details = sequence->details,
                            .intermediate_bytes = intermediate_bytes};
    for (ek_step *step = sequence->steps; step < sequence->steps + sequence->count; step++) {
        ek_plan_info info;
        ek_plan_get_info(&step->plan, &info);
        total->accumulator = info.accumulator;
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
    const void *const *inputs;
    void *output;
    const ek_options *options;
    char *intermediates;
    const ek_step *step; /* the one that is running */
    double work_done;    /* by those before it */
    double work_reported;
} runner;

/* Turns a step's progress into the whole run's. */
static bool report(void *argument, double fraction_of_step) {
    runner *const run = argument;
    run->work_reported = run->work_done + fraction_of_step * run->step->work;
    return run->options->progress(run->options->progress_data,
                                  run->work_reported / run->sequence->work);
}

static const void *operand_data(const runner *run, int32_t operand) {
    const int32_t inputs = run->sequence->inputs;
    return operand < inputs ? run->inputs[operand]
                            : run->intermediates + run->sequence->steps[operand - inputs].offset;
}

static ek_status run_steps(runner *run, char *workspace) {
    const ek_sequence *const sequence = run->sequence;
    const size_t reserved = (size_t)sequence->info.intermediate_bytes + EK_CACHE_LINE;
    run->intermediates = workspace + -(uintptr_t)workspace % EK_CACHE_LINE;
    ek_options options = {.progress = run->options->progress ? report : NULL,
                          .progress_data = run,
                          .workspace = workspace + reserved,
                          .workspace_bytes = sequence->info.workspace_bytes - reserved};

    for (int i = 0; i < sequence->count; i++) {
        const ek_step *const step = run->step = &sequence->steps[i];
        if (options.progress && run->work_done - run->work_reported >= WORK_BETWEEN_REPORTS &&
            !report(run, 0))
            return EK_FAIL(EK_CANCELLED, "cancelled by the progress callback");
        void *result = run->intermediates + step->offset;
        if (i == sequence->count - 1) {
            result = run->output;
            options.alpha = run->options->alpha;
            options.beta = run->options->beta;
        }
        const void *const operands[] = {operand_data(run, step->operands[0]),
                                        operand_data(run, step->operands[1])};
        EK_TRY(ek_plan_run(&step->plan, operands, result, &options));
        run->work_done += step->work;
    }
    return EK_OK;
}

/* Each step would check its own, but only after the work before it, and under the wrong names. */
static ek_status check_pointers(const runner *run) {
    const ek_sequence *const sequence = run->sequence;
    const ek_step *const last = &sequence->steps[sequence->count - 1];
    for (const ek_step *step = sequence->steps; step <= last; step++)
        for (int side = EK_A; side <= EK_B && side < step->plan.problem.inputs; side++) {
            const int32_t operand = step->operands[side];
            if (operand < sequence->inputs)
                EK_TRY(ek_check_address(ek_input(operand), step->plan.problem.dtype[side],
                                        run->inputs[operand]));
        }
    return last->plan.entry ? ek_check_address(EK_C, last->plan.problem.dtype[EK_C], run->output)
                            : EK_OK;
}

ek_status ek_sequence_run(const ek_sequence *sequence, const void *const *inputs, void *output,
                          const ek_options *options) {
    runner run = {.sequence = sequence, .inputs = inputs, .output = output, .options = options};
    EK_TRY(check_pointers(&run));
    const size_t bytes = sequence->info.workspace_bytes;
    if (options->workspace) {
        EK_TRY(ek_check_workspace(options, bytes));
        return run_steps(&run, options->workspace);
    }
    ek_workspaces *const workspaces = &sequence->steps[0].plan.context->workspaces;
    ek_workspace *workspace;
    EK_TRY(ek_workspace_acquire(workspaces, bytes, &workspace));
    const ek_status status = run_steps(&run, workspace->memory);
    if (bytes > MOST_BYTES_KEPT)
        ek_free(workspace);
    else
        ek_workspace_release(workspaces, workspace);
    return status;
}
