/* The scratch memory of the threads that help with a call. Each maps its own and is the first to
 * touch it, so that it lies in that thread's memory node, and finds it again at the next call. */
#ifndef EK_BACKEND_SCRATCH_H
#define EK_BACKEND_SCRATCH_H

#include <stdatomic.h>
#include <stdint.h>

/* `memory` is NULL for none. It starts on a page, and `bytes` is a power of two. */
typedef struct {
    char *memory;
    int64_t bytes;
} ek_scratch;

/* What is idle, by the thread's index in a parallel-for, for up to eight calls at the same time.
 * Empty when all zero. */
typedef struct {
    char *_Atomic idle[256][8];
} ek_scratch_store;

/* Gives none if there is no memory, and then leaves no error. */
ek_scratch ek_take_scratch(ek_scratch_store *store, int32_t thread, int64_t bytes);

void ek_return_scratch(ek_scratch_store *store, int32_t thread, ek_scratch scratch);
void ek_clear_scratch(ek_scratch_store *store);

#endif
