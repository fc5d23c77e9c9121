/* Counting and refusing what a static library takes from the system. The linker's --wrap sends its
 * allocations, locks and thread creations through resources.c: see wrap_resources() in
 * CMakeLists.txt. */
#ifndef TESTS_SUPPORT_RESOURCES_H
#define TESTS_SUPPORT_RESOURCES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern _Atomic int64_t allocations, locks, threads_started, live_bytes;

/* How many more requests are granted. */
extern _Atomic int64_t allocations_left, threads_left;

/* Whether those after the first that is refused are granted again. */
extern _Atomic bool refuses_only_one;

/* Sets the first three to 0. */
void reset_counts(void);

#endif
