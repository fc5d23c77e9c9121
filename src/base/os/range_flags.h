/* A thread's floating-point flags for overflow and underflow. The processor sets them at no cost.
 */
#ifndef EK_BASE_OS_RANGE_FLAGS_H
#define EK_BASE_OS_RANGE_FLAGS_H

#include <fenv.h>

static inline int ek_range_flags(void) {
    return fetestexcept(FE_OVERFLOW | FE_UNDERFLOW);
}

/* Clears them, and returns what they were. */
static inline int ek_take_range_flags(void) {
    const int flags = ek_range_flags();
    if (flags)
        feclearexcept(flags);
    return flags;
}

static inline void ek_raise_range_flags(int flags) {
    if (flags)
        feraiseexcept(flags);
}

#endif
