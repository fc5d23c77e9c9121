/* Threads claim the places of a loop's output, a few at a time. The terms of one place stay on one
 * thread and in their order, so the bits do not depend on how many threads there are. */
#include "runtime/script/loop.h"

#include "base/os/clock.h"
#include "base/os/memory.h"

/* A step's fixed cost, in the units of its work; and the work between two reports. */
#define WORK_OF_A_STEP 2048
#define WORK_BETWEEN_REPORTS 0x1p25

enum { CLAIMS_PER_THREAD = 256 };

typedef struct {
    const ek_looping *looping;
    ek_region scratch; /* of the first thread; the others' follow it */
    int32_t threads;
    int64_t turns_per_claim;
    double turn_work;
    _Atomic int64_t turns_done;
    _Atomic int running; /* threads */
    _Atomic ek_status status;
    atomic_bool has_poller;
} shared_loop;

typedef struct {
    shared_loop *all;
    int32_t thread;
    bool polls;        /* this is the thread that calls the callback */
    int64_t uncounted; /* turns that it has done since it last added to turns_done */
    double fraction;   /* the most that it has reported */
} worker;

static void stop(shared_loop *all, ek_status status) {
    if (status != EK_OK)
        atomic_compare_exchange_strong(&all->status, &(ek_status){EK_OK}, status);
}

/* The callback of a turn, on any thread. */
static bool report(void *argument, double fraction) {
    worker *const own = argument;
    shared_loop *const all = own->all;
    const ek_looping *const looping = all->looping;
    all->turns_done += own->uncounted;
    own->uncounted = 0;
    const double done = ((double)all->turns_done + fraction) / (double)looping->step->loop->turns;
    own->fraction = done > own->fraction ? (done < 1 ? done : 1) : own->fraction;
    if (own->polls && !looping->progress(looping->progress_data, own->fraction))
        stop(all, EK_CANCELLED);
    return all->status == EK_OK;
}

static ek_status run_turns(worker *own, int64_t first, int64_t end, ek_region scratch) {
    shared_loop *const all = own->all;
    const ek_looping *const looping = all->looping;
    const bool reports = looping->progress &&
                         (!looping->run->engine->device.space || looping->run->call->is_awaited);
    for (int64_t number = first; number < end && all->status == EK_OK; number++) {
        ek_turn turn;
        ek_begin_turn(looping->run, looping->step, number, scratch, &turn);
        if (all->threads > 1) {
            turn.call.is_on_one_thread = true;
            turn.call.thread = (int16_t)own->thread;
        }
        turn.call.progress = reports ? report : NULL;
        turn.call.progress_data = own;
        EK_TRY(looping->run_turn(looping->argument, looping->step->loop->body, &turn.run));
        if ((double)++own->uncounted * all->turn_work >= WORK_BETWEEN_REPORTS && reports)
            report(own, 0);
    }
    return EK_OK;
}

/* The callback is called on the caller's thread, or with a parallel-for of the caller's on the
 * first to start. It is still heard while the others finish. */
static void run_claims(void *argument, ek_hand *hand) {
    shared_loop *const all = argument;
    const ek_looping *const looping = all->looping;
    const int64_t turns = looping->step->loop->turns, length = all->turns_per_claim;
    const bool may_poll = hand->thread == 0 || looping->run->engine->device.parallel_for;
    worker own = {all, hand->thread,
                  looping->progress && may_poll && !atomic_exchange(&all->has_poller, true), 0, 0};
    ek_region scratch = all->scratch;
    scratch.offset += hand->thread * scratch.bytes;
    all->running++;
    for (int64_t claim; all->status == EK_OK && ek_take_task(hand, &claim);)
        stop(all, run_turns(&own, claim * length, ek_min((claim + 1) * length, turns), scratch));
    all->running--;
    const bool is_long = (double)length * all->turn_work > 32 * WORK_BETWEEN_REPORTS;
    while (own.polls && is_long && all->running > 0 && report(&own, 0))
        ek_nap();
}

/* A job can fail in many ways, and its message would stay on the worker that ran it. */
static bool is_bound(const ek_run *run, const ek_step *step) {
    for (int32_t input = 0; input < step->loop->input_count; input++)
        if (ek_locate(run, step->loop->inputs[input].ref).is_unbound)
            return false;
    return !ek_locate(run, step->operands[EK_C]).is_unbound;
}

static ek_status share_out(const ek_looping *looping, ek_region scratch) {
    const ek_device *const device = &looping->run->engine->device;
    const ek_loop_nest *const loop = looping->step->loop;
    const int64_t bytes = ek_round_up(loop->body->scratch_bytes, EK_CACHE_LINE);
    const int64_t threads =
        bytes > 0 ? ek_min(loop->threads, scratch.bytes / bytes) : loop->threads;
    shared_loop all = {looping, scratch, 1, loop->turns,
                       .turn_work =
                           loop->body->work + WORK_OF_A_STEP * (double)loop->body->step_count};
    if (threads > 1 && looping->may_share && !device->space &&
        is_bound(looping->run, looping->step)) {
        all.threads = (int32_t)threads;
        all.scratch.bytes = bytes;
        all.turns_per_claim =
            loop->terms * ek_divide_up(loop->turns / loop->terms, threads * CLAIMS_PER_THREAD);
        const int64_t claims = ek_divide_up(loop->turns, all.turns_per_claim);
        device->backend->host.deal(device, (ek_dealing){claims, all.threads, 0}, run_claims, &all);
    } else {
        worker own = {&all, .polls = looping->progress != NULL};
        stop(&all, run_turns(&own, 0, loop->turns, scratch));
    }
    if (all.status == EK_CANCELLED)
        return EK_CANCEL();
    return all.status == EK_ERROR_MEMORY && all.threads > 1
               ? EK_OUT_OF_MEMORY("the tensors of a slice")
               : all.status;
}

ek_status ek_run_loop(const ek_looping *looping) {
    ek_engine *const engine = looping->run->engine;
    const ek_call *const call = looping->run->call;
    ek_region scratch = looping->scratch;
    ek_borrowed borrowed;
    EK_TRY(ek_find_scratch(engine, call, looping->step->loop->body, &scratch, &borrowed));
    const ek_status status = share_out(looping, scratch);
    ek_give_back(engine, call->queue, borrowed);
    return status;
}
