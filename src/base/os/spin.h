/* Waiting for another thread without sleeping. */
#ifndef EK_BASE_OS_SPIN_H
#define EK_BASE_OS_SPIN_H

#include "base/os/clock.h"

#include <sched.h>
#include <stdbool.h>

/* All zero when the wait begins. */
typedef struct {
    unsigned turns;
    double deadline;
} ek_spin;

/* Pauses for a moment. Returns false once the wait has lasted about `seconds`. */
static inline bool ek_keep_spinning(ek_spin *spin, double seconds) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++spin->turns % 128 != 0)
        return true;
    const double now = ek_now();
    spin->deadline = spin->deadline == 0 ? now + seconds : spin->deadline;
    if (now >= spin->deadline)
        return false;
    sched_yield(); /* whoever we wait for may need this very core */
    return true;
}

#endif
