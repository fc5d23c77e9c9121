/* Dealing numbered tasks out to threads.
 *
 * Each thread has a seat, and the seats are divided evenly among teams. Each team has a range of
 * consecutive tasks, with a counter on a cache line of its own. A thread that has used up its
 * team's range goes on to the next team's, so a late or slow thread costs only its share of the
 * speed. With 10 tasks for 4 threads in 2 teams:
 *
 *     task   0 1 2 3 4 5 | 6 7 8 9
 *     team        0      |    1
 *     seat      0   1    |  2   3
 *
 * As a rule each thread is a team by itself, so that it touches no other's line until the end. */
#ifndef EK_BASE_DEALER_H
#define EK_BASE_DEALER_H

#include "base/arithmetic.h"
#include "base/os/memory.h"

#include <stdatomic.h>

typedef struct {
    int64_t tasks;
    int32_t threads, teams; /* from 1 to `threads` teams; 0 for as many as there are threads */
} ek_dealing;

typedef struct {
    _Alignas(EK_CACHE_LINE) _Atomic int64_t next; /* in a team's first seat: its next task */
    atomic_bool is_taken;
} ek_seat;

typedef struct {
    ek_dealing how;
    ek_seat *seats;
    atomic_bool is_dry; /* some thread has found every range used up */
} ek_dealer;

/* One thread's part. */
typedef struct {
    ek_dealer *dealer;
    int32_t thread; /* its index in the parallel-for */
    int32_t seat, team;
    int32_t visited;       /* how many ranges it has drawn on */
    _Atomic int64_t *next; /* the counter of the latest, */
    int64_t end;           /* and where that range ends */
} ek_hand;

/* What each thread runs. It takes tasks until none is left or the work is to stop. Any thread but
 * thread 0 may also decline to take any. */
typedef void (*ek_hand_fn)(void *argument, ek_hand *hand);

static inline int32_t ek_first_seat(const ek_dealing *how, int32_t team) {
    return how->teams == how->threads
               ? team
               : (int32_t)ek_divide_up((int64_t)team * how->threads, how->teams);
}

/* `seats` has room for one for each thread. */
void ek_begin_dealing(ek_dealer *dealer, ek_dealing how, ek_seat *seats);

/* Seats a thread at the first free seat from `place` on. */
ek_hand ek_take_seat(ek_dealer *dealer, int32_t thread, int32_t place);

/* Returns false if no task is left. */
bool ek_take_task(ek_hand *hand, int64_t *task);

#endif
