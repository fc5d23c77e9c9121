/* Running a schedule: threads take tasks, and walk each through its blocks. */
#include "backend/cpu/block.h"
#include "backend/cpu/pool.h"
#include "backend/cpu/sizes.h"

typedef struct {
    const ek_schedule *schedule;
    const ek_call *call;
    const ek_run_setting *setting;
    int64_t volume, poll_volume; /* in multiply-adds: of the problem, and between two polls */
    _Atomic int64_t volume_done;
    _Atomic bool is_cancelled;
} shared_run;

typedef struct {
    shared_run *run;
    bool polls;
    int64_t next_poll;
    ek_worker worker;
    ek_box box;
    int64_t task_begin[EK_MAX_DIMENSIONS], block_begin[EK_MAX_DIMENSIONS];
} thread_state;

/* Counts a block as done. Returns false if the run should stop. */
static bool report(thread_state *state) {
    shared_run *const run = state->run;
    int64_t volume = 1;
    for (int d = 0; d < run->schedule->problem.rank; d++)
        volume *= state->box.extents[d];
    const int64_t done = atomic_fetch_add(&run->volume_done, volume) + volume;
    if (state->polls && done >= state->next_poll) {
        state->next_poll = done + run->poll_volume;
        const double fraction = run->setting->fraction_before +
                                run->setting->fraction * ((double)done / (double)run->volume);
        if (!run->call->progress(run->call->progress_data, fraction < 1 ? fraction : 1))
            run->is_cancelled = true;
    }
    return !run->is_cancelled;
}

static int64_t task_end(const thread_state *state, int d) {
    const ek_schedule *const schedule = state->run->schedule;
    return ek_min(state->task_begin[d] + schedule->task[d], schedule->problem.dimensions[d].extent);
}

/* Moves on to the task's next block of the output, or else back to its first. */
static bool next_output_block(thread_state *state) {
    const ek_schedule *const schedule = state->run->schedule;
    for (int d = 0; d < ek_role_begin(&schedule->problem, EK_K); d++) {
        state->block_begin[d] += schedule->block[d];
        if (state->block_begin[d] < task_end(state, d))
            return true;
        state->block_begin[d] = state->task_begin[d];
    }
    return false;
}

/* Takes the next digit off a task's or a block's number, and goes there. */
static int64_t enter(thread_state *state, int d, int64_t number) {
    const ek_schedule *const schedule = state->run->schedule;
    const int64_t pieces = ek_divide_up(schedule->problem.dimensions[d].extent, schedule->task[d]);
    state->block_begin[d] = state->task_begin[d] = number % pieces * schedule->task[d];
    return number / pieces;
}

static bool run_task(thread_state *state, int64_t number) {
    const ek_schedule *const schedule = state->run->schedule;
    const ek_problem *const problem = &schedule->problem;
    const int first_k = ek_role_begin(problem, EK_K);
    for (int i = 0; i < first_k; i++)
        number = enter(state, schedule->task_order[i], number);
    const int64_t part = number, each = schedule->depth_blocks / schedule->parts;
    const int64_t longer_parts = schedule->depth_blocks % schedule->parts;
    const int64_t first = part * each + ek_min(part, longer_parts),
                  end = first + each + (part < longer_parts);

    ek_box *const box = &state->box;
    for (int64_t depth = first; depth < end; depth++) {
        number = depth;
        for (int d = first_k; d < problem->rank; d++)
            number = enter(state, d, number);
        box->starts_sum = depth == first;
        box->ends_sum = depth == end - 1;
        box->slot = 0;
        do {
            for (int operand = 0; operand < EK_OPERANDS; operand++)
                box->offsets[operand] = problem->offset[operand];
            box->offsets[EK_C] += part * schedule->part_stride;
            for (int d = 0; d < problem->rank; d++) {
                box->extents[d] =
                    ek_min(schedule->block[d], task_end(state, d) - state->block_begin[d]);
                for (int operand = 0; operand < EK_OPERANDS; operand++)
                    box->offsets[operand] +=
                        state->block_begin[d] * problem->dimensions[d].stride[operand];
            }
            ek_compute_block(&state->worker, box);
            if (state->run->call->progress && !report(state))
                return false;
            box->slot++;
        } while (next_output_block(state));
    }
    return true;
}

static char *scratch_of(const shared_run *run, int64_t thread) {
    return (char *)run->call->workspace + thread * run->schedule->thread_bytes;
}

/* Each thread has a range of consecutive tasks, and the number of its next at the start of its
 * scratch memory. From one call to the next, the same data then goes to the same core. */
static _Atomic int64_t *next_task_of(const shared_run *run, int64_t thread) {
    return (void *)scratch_of(run, thread);
}

static int64_t range_begin(const ek_schedule *schedule, int64_t thread) {
    const int64_t tasks = schedule->tasks * schedule->parts;
    return thread * (tasks / schedule->threads) + ek_min(thread, tasks % schedule->threads);
}

/* A thread that has finished its own range helps with the others. */
static void run_thread(void *argument, int32_t index) {
    shared_run *const run = argument;
    const ek_schedule *const schedule = run->schedule;
    thread_state state;
    state.run = run;
    state.polls = index == 0;
    state.next_poll = run->poll_volume;
    ek_start_worker(&state.worker, schedule, run->call, scratch_of(run, index));
    for (int32_t i = 0; i < schedule->threads && !run->is_cancelled; i++) {
        const int64_t owner = (index + i) % schedule->threads,
                      end = range_begin(schedule, owner + 1);
        for (int64_t task; (task = atomic_fetch_add(next_task_of(run, owner), 1)) < end;)
            if (!run_task(&state, task))
                return;
    }
}

bool ek_run_schedule(const ek_schedule *schedule, const ek_call *call,
                     const ek_run_setting *setting) {
    shared_run run = {.schedule = schedule, .call = call, .setting = setting, .volume = 1};
    for (int d = 0; d < schedule->problem.rank; d++)
        run.volume *= schedule->problem.dimensions[d].extent;
    const double polls =
        (double)setting->work / (double)ek_size_value(&setting->device->sizes, CPU_PROGRESS_WORK);
    run.poll_volume = polls > 1 ? (int64_t)((double)run.volume / polls) : run.volume + 1;
    for (int32_t thread = 0; thread < schedule->threads; thread++)
        atomic_init(next_task_of(&run, thread), range_begin(schedule, thread));
    ek_parallel_for(setting->device, schedule->threads, run_thread, &run);
    return !run.is_cancelled;
}
