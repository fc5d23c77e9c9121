/* One thread's work on one block: pack what needs it, call the kernel, and copy C out. */
#ifndef EK_BACKEND_CPU_BLOCK_H
#define EK_BACKEND_CPU_BLOCK_H

#include "backend/cpu/buffers.h"

/* What a thread keeps from one block to the next. */
typedef struct {
    const ek_schedule *schedule;
    const ek_call *call;
    char *scratch;
    ek_scratch_map map;
    bool only_copies; /* the call moves elements without computing anything */

    /* The block's extents, and what follows from them: the strides and the tables of offsets that
     * the kernel sees. Most blocks have the same extents as the one before. */
    int64_t extents[EK_MAX_DIMENSIONS];
    bool is_laid_out;
    int64_t strides[EK_OPERANDS][EK_MAX_DIMENSIONS];
    int64_t table_lengths[EK_K];

    /* Which block each input's buffer holds, or NULL. */
    const char *packed_from[2];
} ek_worker;

typedef struct {
    int64_t extents[EK_MAX_DIMENSIONS];
    int64_t offsets[EK_OPERANDS]; /* of its first element */
    int64_t slot;                 /* which of its task's blocks of the output this is */
    bool starts_sum, ends_sum;
} ek_box;

void ek_start_worker(ek_worker *worker, const ek_schedule *schedule, const ek_call *call,
                     char *scratch);

void ek_compute_block(ek_worker *worker, const ek_box *box);

#endif
