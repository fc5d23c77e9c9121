/* Running a schedule: threads take tasks, and walk each through its blocks. */
#include "backend/cpu/run/block.h"
#include "backend/cpu/threads/parallel_for.h"
#include "backend/cpu/threads/progress.h"

typedef struct {
    const ek_schedule *schedule;
    const ek_call *call;
    const ek_device *device;
    int64_t work;
    int32_t threads;
    ek_progress progress; /* in multiply-adds */
} shared_run;

typedef struct {
    shared_run *run;
    ek_reporter reporter;
    ek_worker worker;
} thread_state;

/* Counts a block as done. Returns false if the run should stop. */
static bool report(thread_state *state, const ek_box *box) {
    int64_t volume = 1;
    for (int d = 0; d < state->run->schedule->problem.rank; d++)
        volume *= box->extents[d];
    return ek_report(&state->reporter, volume);
}

/* Returns false if the run should stop. The task after this one may turn out to be another
 * thread's, but all that it is used for is prefetching. */
static bool run_task(thread_state *state, int64_t task, bool has_successor) {
    const ek_schedule *const schedule = state->run->schedule;
    ek_walk walk;
    ek_box boxes[2], *box = &boxes[0], *next = &boxes[1];
    ek_start_task(&walk, schedule, task, box);
    for (bool goes_on = true; goes_on;) {
        goes_on = ek_next_block(&walk, next);
        const bool peeks = !goes_on && has_successor && schedule->prefetch_runs;
        if (peeks)
            ek_start_task(&walk, schedule, task + 1, next);
        ek_compute_block(&state->worker, box, goes_on || peeks ? next : NULL);
        if (state->run->call->progress && !report(state, box))
            return false;
        ek_box *const done = box;
        box = next;
        next = done;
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

/* A triangle's tasks come longest first, so all threads draw on one range. */
static int64_t range_begin(const shared_run *run, int64_t thread) {
    const ek_schedule *const schedule = run->schedule;
    const int64_t ranges = ek_has_structure(&schedule->problem, EK_C) ? 1 : run->threads;
    return ek_share_begin(schedule->tasks * schedule->parts, ranges, ek_min(thread, ranges));
}

/* A thread that has finished its own range helps with the others. */
static void run_thread(void *argument, int32_t index) {
    shared_run *const run = argument;
    const ek_schedule *const schedule = run->schedule;
    thread_state state;
    state.run = run;
    state.reporter = ek_begin_reporting(&run->progress, run->device, run->work, index);
    ek_start_worker(&state.worker, schedule, run->call, scratch_of(run, index));
    for (int32_t i = 0; i < run->threads && !run->progress.is_cancelled; i++) {
        const int64_t owner = (index + i) % run->threads, end = range_begin(run, owner + 1);
        for (int64_t task; (task = atomic_fetch_add(next_task_of(run, owner), 1)) < end;)
            if (!run_task(&state, task, task + 1 < end))
                break;
    }
#ifdef __x86_64__
    if (schedule->is_non_temporal)
        __builtin_ia32_sfence(); /* such stores are not ordered with the one that says we are done
                                  */
#endif
}

bool ek_run_schedule(const ek_device *device, const ek_schedule *schedule, const ek_call *call,
                     int64_t work) {
    shared_run run = {schedule,
                      call,
                      device,
                      work,
                      schedule->threads,
                      {call->progress, call->progress_data, .volume = 1}};
    if (run.threads > 1 && (int64_t)call->workspace_bytes < run.threads * schedule->thread_bytes)
        run.threads = (int32_t)((int64_t)call->workspace_bytes / schedule->thread_bytes);
    for (int d = 0; d < schedule->problem.rank; d++)
        run.progress.volume *= schedule->problem.dimensions[d].extent;
    for (int32_t thread = 0; thread < run.threads; thread++)
        atomic_init(next_task_of(&run, thread), range_begin(&run, thread));
    ek_parallel_for(device, run.threads, run_thread, &run);
    return !run.progress.is_cancelled;
}
