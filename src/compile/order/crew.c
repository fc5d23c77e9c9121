/* Threads claim trials one after another. Which thread runs one makes no difference to it. */
#include "compile/order/crew.h"

#include "base/os/clock.h"

/* Waking another thread is worth it for this many ticks. */
enum { LEAST_TICKS_TO_SHARE = 100000 };
enum { LEAST_TICKS_TO_WAIT = 20000000 };

typedef struct {
    ek_crew *crew;
    ek_trial pattern;
    ek_trial_fn work;
    void *argument;
    _Atomic int running; /* the threads that have begun and not ended */
    _Atomic int64_t ticks;
    atomic_bool has_poller, lacks_memory;
} round_of_trials;

/* A search takes a fifth of the time at stake. Beyond a second of that, it grows only as the square
 * root, since it then seldom finds an order that is much better: 2 s for a run of 100 s. But the
 * first 0.1 ms for each tensor often halves the time of a run, so up to there it may take as long
 * as one. An order that would take over a day is likely to be refused, and that should not take
 * long. A tick is a nanosecond at best, and in a long search 1.4 of them, as measured on Zen 3. */
double ek_budget(const ek_crew *crew, double ticks_to_run) {
    const double second = 1e9, at_stake = ticks_to_run * crew->request->runs;
    if (crew->request->options->effort > 0)
        return fmin(crew->request->options->effort * second / 1.4, 0x1p62);
    if (ticks_to_run > 1e5 * second)
        return second / 2;
    const double least = fmin(at_stake, 1e-4 * second * crew->request->network->inputs);
    return fmin(fmax(fmin(at_stake, sqrt(at_stake * second)) / 5, least), 20 * second);
}

ek_trial ek_own_trial(ek_crew *crew, const ek_hypergraph *graph, ek_arena *arena) {
    return (ek_trial){.graph = graph,
                      .model = &crew->model,
                      .arena = arena,
                      .random = ek_scramble(++crew->trials),
                      .quota = INT64_MAX,
                      .bound = INFINITY,
                      .poll = crew->request->poll,
                      .is_cancelled = &crew->is_cancelled};
}

/* The callback is called on the caller's thread, or with a parallel-for of the caller's on the
 * first to start. */
static void run_trials(void *argument, ek_hand *hand) {
    round_of_trials *const all = argument;
    ek_crew *const crew = all->crew;
    const bool polls = (hand->thread == 0 || crew->request->host->parallel_for) &&
                       !atomic_exchange(&all->has_poller, true);
    ek_arena own = {0}, *const arena = polls ? &crew->arena : &own;
    all->running++;
    for (int64_t number; !crew->is_cancelled && ek_take_task(hand, &number);) {
        ek_trial trial = all->pattern;
        trial.arena = arena;
        trial.random = ek_scramble(trial.random + (uint64_t)number);
        trial.poll = polls ? trial.poll : NULL;
        ek_arena_empty(arena);
        const ek_status status = all->work(&trial, all->argument, (int)number);
        all->ticks += trial.ticks;
        if (status != EK_OK && status != EK_CANCELLED)
            all->lacks_memory = crew->is_cancelled = true;
    }
    ek_arena_free(&own);
    all->running--;
    /* The callback is still heard while other threads finish long trials. */
    while (polls && all->pattern.quota > LEAST_TICKS_TO_WAIT && all->running > 0 &&
           !crew->is_cancelled) {
        ek_nap();
        if (ek_poll_after(all->pattern.poll, INT32_MAX) != EK_OK)
            crew->is_cancelled = true;
    }
}

ek_status ek_run_trials(ek_crew *crew, const ek_hypergraph *graph, int count, int64_t quota,
                        ek_trial_fn work, void *argument) {
    const ek_device *const host = crew->request->host;
    round_of_trials all = {crew, ek_own_trial(crew, graph, NULL), work, argument, .running = 0};
    all.pattern.quota = quota;
    const int32_t threads =
        quota < LEAST_TICKS_TO_SHARE ? 1 : (int32_t)ek_min(count, host->threads);
    host->backend->host.deal(host, (ek_dealing){count, threads, 1}, run_trials, &all);
    crew->ticks += all.ticks;
    if (all.lacks_memory)
        return EK_OUT_OF_MEMORY("the search for an order");
    return crew->is_cancelled ? EK_CANCEL() : EK_OK;
}
