/* A thread's scratch memory, and how a block lies in it. */
#ifndef EK_BACKEND_CPU_PLAN_BUFFERS_H
#define EK_BACKEND_CPU_PLAN_BUFFERS_H

#include "backend/cpu/plan/schedule.h"

/* Whether an operand is packed strip by strip, so that the kernel reads each straight through. */
static inline bool ek_is_in_strips(const ek_schedule *schedule, int operand) {
    return operand == EK_B && schedule->form == EK_FORM_OUTER && schedule->packed[EK_B] &&
           !schedule->flat && ek_role_rank(&schedule->problem, EK_N) > 0;
}

/* Lays out a packed block with these extents. Returns the elements of its format, padding included,
 * and gives each dimension's stride. In strips, the first of N has the stride from one strip to the
 * next. */
int64_t ek_pack_layout(const ek_schedule *schedule, int operand, const int64_t *extents,
                       int64_t *strides);

/* The first dimension of a role that the kernel is told of by a table of offsets. Those before it
 * lie along the vectors, or the solver steps through them. */
int ek_table_begin(const ek_schedule *schedule, ek_role role);

/* Where things are in a thread's scratch memory, in bytes. */
typedef struct {
    int64_t tables[EK_K][EK_OPERANDS]; /* for each role of the output */
    int64_t runs;                      /* to prefetch */
    int64_t packed[EK_OPERANDS];       /* C's is last, so that more of its blocks can follow */
    int64_t c_bytes, end;
} ek_scratch_map;

ek_scratch_map ek_map_scratch(const ek_schedule *schedule, const int64_t *extents);

#endif
