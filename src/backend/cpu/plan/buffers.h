/* The layout of a thread's scratch memory, and of the packed blocks in it. */
#ifndef EK_BACKEND_CPU_PLAN_BUFFERS_H
#define EK_BACKEND_CPU_PLAN_BUFFERS_H

#include "backend/cpu/plan/schedule.h"

/* Whether an operand is packed strip by strip, so that the kernel reads each strip as one run. */
static inline bool ek_is_in_strips(const ek_schedule *schedule, int operand) {
    return operand == EK_B && schedule->form == EK_FORM_OUTER && schedule->packed[EK_B] &&
           !schedule->flat && ek_role_rank(&schedule->problem, EK_N) > 0;
}

/* Lays out a packed block with these extents, as pictured in run/pack.c. Gives each dimension's
 * stride, and returns the block's size in elements of its format, padding included. For a B in
 * strips, the stride of N's first dimension is that from one strip to the next. */
int64_t ek_pack_layout(const ek_schedule *schedule, int operand, const int64_t *extents,
                       int64_t *strides);

/* The first of a role's dimensions that the kernel reaches through a table of offsets. The
 * dimensions before it lie along the vectors, or the solver steps through them by strides. */
int ek_table_begin(const ek_schedule *schedule, ek_role role);

/* Where things are in a thread's scratch memory, in bytes from its start:
 *
 *     0                +--------------------------------+
 *     tables[batch]    | offsets in A | in B | in C     |  int64_t, one for each product,
 *     tables[M]        | offsets in A | in C            |  for each row,
 *     tables[N]        | offsets in B | in C            |  and for each line or column
 *     runs             | the prefetch list              |
 *     packed[A]        | a block of A                   |  each starts on a cache line,
 *     packed[B]        | a block of B                   |  and is empty if the operand
 *     packed[C]        | a block of C, of c_bytes       |  is not packed
 *     end              +--------------------------------+
 *                      | the task's other blocks of C   |  up to the schedule's thread_bytes
 */
typedef struct {
    int64_t tables[EK_K][EK_OPERANDS]; /* for each role of the output */
    int64_t runs;                      /* to prefetch */
    int64_t packed[EK_OPERANDS];       /* C's is last, so that more blocks of C can follow */
    int64_t c_bytes, end;
} ek_scratch_map;

ek_scratch_map ek_map_scratch(const ek_schedule *schedule, const int64_t *extents);

#endif
