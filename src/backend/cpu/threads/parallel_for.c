/* Choosing between the caller's threads and the library's own. */
#include "backend/cpu/threads/parallel_for.h"

#include "backend/cpu/sizes.h"
#include "base/os/openmp.h"
#include "base/os/pool.h"
#include "base/os/range_flags.h"
#include "base/os/topology.h"

#include <stdatomic.h>

typedef struct {
    void (*task)(void *argument, int32_t index);
    void *argument;
    _Atomic int flags;
} flagged_tasks;

/* A thread of the caller's may have flags from other work. */
static void run_and_gather_flags(void *argument, int32_t index) {
    flagged_tasks *const all = argument;
    const int earlier = ek_take_range_flags();
    all->task(all->argument, index);
    const int flags = ek_range_flags();
    if (flags)
        all->flags |= flags;
    ek_raise_range_flags(earlier);
}

static void run_tasks(const ek_device *device, int32_t count,
                      void (*task)(void *argument, int32_t index), void *argument) {
    if (device->parallel_for)
        device->parallel_for(device->parallel_for_data, count, task, argument);
    else
        ek_run_on_pool(
            &(ek_pool_call){task, argument, count, device->info.compute_units,
                            1e-6 * (double)ek_size_value(&device->sizes, CPU_SPIN_MICROSECONDS)});
}

/* The calling thread learns of an overflow or underflow on any thread, unless it knows of one. */
void ek_parallel_for(const ek_device *device, int32_t count,
                     void (*task)(void *argument, int32_t index), void *argument) {
    if (count <= 1) {
        task(argument, 0);
    } else if (ek_range_flags()) {
        run_tasks(device, count, task, argument);
    } else {
        flagged_tasks all = {task, argument, 0};
        run_tasks(device, count, run_and_gather_flags, &all);
        ek_raise_range_flags(all.flags);
    }
}

typedef struct {
    ek_dealer dealer;
    ek_hand_fn run;
    void *argument;
} table;

/* No thread is pinned, since other processes may want the same cores. Each instead takes the seat
 * that belongs to the core where it finds itself. */
static void sit_down(void *argument, int32_t thread) {
    table *const at = argument;
    const int32_t place = at->dealer.how.threads > 1 ? ek_place_here(at->dealer.how.threads) : 0;
    ek_hand hand = ek_take_seat(&at->dealer, thread, place < 0 ? thread : place);
    at->run(at->argument, &hand);
}

/* A caller's stack may be small, so the seats of many threads are in memory that is kept. */
enum { MOST_SEATS_ON_STACK = 32 };
static ek_scratch_store seat_store;

__attribute__((destructor)) static void drop_seats(void) {
    ek_clear_scratch(&seat_store);
}

void ek_deal(const ek_device *device, ek_dealing how, ek_hand_fn run, void *argument) {
    how.threads = (int32_t)ek_max(ek_min(how.threads, how.tasks), 1);
    if (how.threads > 1 && device->yields_to_openmp && ek_is_in_openmp_region())
        how.threads = 1;
    const int64_t seat_bytes = sizeof(ek_seat);
    const ek_scratch kept = how.threads > MOST_SEATS_ON_STACK
                                ? ek_take_scratch(&seat_store, 0, how.threads * seat_bytes)
                                : (ek_scratch){0};
    char *seats = kept.memory;
    if (!seats) {
        how.threads = (int32_t)ek_min(how.threads, MOST_SEATS_ON_STACK);
        seats = ek_on_cache_line(__builtin_alloca((size_t)((how.threads + 1) * seat_bytes)));
    }
    table at = {.run = run, .argument = argument};
    ek_begin_dealing(&at.dealer, how, (ek_seat *)seats);
    ek_parallel_for(device, how.threads, sit_down, &at);
    if (kept.memory)
        ek_return_scratch(&seat_store, 0, kept);
}
