/* The time, for measuring and for waiting. */
#ifndef EK_BASE_OS_CLOCK_H
#define EK_BASE_OS_CLOCK_H

#include <time.h>

/* In seconds, from a moment that never changes. */
static inline double ek_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Sleeps for a millisecond. */
static inline void ek_nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

#endif
