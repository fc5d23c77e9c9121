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
    _Atomic bool has_poller, is_cancelled;
} shared_run;

typedef struct {
    shared_run *run;
    bool polls;
    int64_t next_poll;
    ek_worker worker;
} thread_state;

/* Counts a block as done. Returns false if the run should stop. */
static bool report(thread_state *state, const ek_box *box) {
    shared_run *const run = state->run;
    int64_t volume = 1;
    for (int d = 0; d < run->schedule->problem.rank; d++)
        volume *= box->extents[d];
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

/* Returns false if the run should stop. The task after this one may turn out to be another
 * thread's, but all that it is used for is prefetching. */
static bool run_task(thread_state *state, int64_t task, bool has_successor) {
    const ek_schedule *const schedule = state->run->schedule;
    ek_walk walk;
    ek_box boxes[2], *box = &boxes[0], *next = &boxes[1];
    ek_start_task(&walk, schedule, task, box);
    for (bool goes_on = true; goes_on;) {
        goes_on = ek_next_block(&walk, next);
        const bool peeks = !goes_on && has_successor && schedule->lookahead_runs;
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
static int64_t range_begin(const ek_schedule *schedule, int64_t thread) {
    const int64_t ranges = ek_has_structure(&schedule->problem, EK_C) ? 1 : schedule->threads;
    return ek_share_begin(schedule->tasks * schedule->parts, ranges, ek_min(thread, ranges));
}

/* A thread that has finished its own range helps with the others. */
static void run_thread(void *argument, int32_t index) {
    shared_run *const run = argument;
    const ek_schedule *const schedule = run->schedule;
    thread_state state;
    state.run = run;
    /* Our own pool runs index 0 on the calling thread. Another might not run it until all is done.
     */
    state.polls =
        run->setting->device->parallel_for ? !atomic_exchange(&run->has_poller, true) : index == 0;
    state.next_poll = run->poll_volume;
    ek_start_worker(&state.worker, schedule, run->call, scratch_of(run, index));
    for (int32_t i = 0; i < schedule->threads && !run->is_cancelled; i++) {
        const int64_t owner = (index + i) % schedule->threads,
                      end = range_begin(schedule, owner + 1);
        for (int64_t task; (task = atomic_fetch_add(next_task_of(run, owner), 1)) < end;)
            if (!run_task(&state, task, task + 1 < end))
                break;
    }
#ifdef __x86_64__
    if (schedule->bypasses_cache)
        __builtin_ia32_sfence(); /* such stores are not ordered with the one that says we are done
                                  */
#endif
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
