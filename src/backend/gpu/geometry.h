/* The three things that a launch is counted in. Each is a type of its own, so that one cannot be
 * passed for another. */
#ifndef EK_BACKEND_GPU_GEOMETRY_H
#define EK_BACKEND_GPU_GEOMETRY_H

#include "base/arithmetic.h"

typedef struct {
    int64_t blocks;
} ek_block_count;

typedef struct {
    int32_t threads_per_block;
} ek_block_size;

typedef struct {
    int64_t threads;
} ek_thread_count;

/* The fewest blocks that have so many threads: a division that rounds up. */
static inline ek_block_count ek_blocks_for(ek_thread_count count, ek_block_size size) {
    return (ek_block_count){ek_divide_up(count.threads, size.threads_per_block)};
}

static inline ek_thread_count ek_threads_in(ek_block_count count, ek_block_size size) {
    return (ek_thread_count){ek_saturating_multiply(count.blocks, size.threads_per_block)};
}

#endif
