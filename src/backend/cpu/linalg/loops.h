/* The loops of backend/loops.h at any length, and the routines that come down to one. */
#ifndef EK_BACKEND_CPU_LINALG_LOOPS_H
#define EK_BACKEND_CPU_LINALG_LOOPS_H

#include "backend/cpu/plan/strategy.h"

/* ek_backend's `run_loop` and `run_columns`. */
ek_outcome ek_cpu_run_loop(const ek_device *device, ek_dtype dtype, ek_loop loop,
                           const ek_vector_task *task);
void ek_cpu_run_columns(const ek_device *device, ek_dtype dtype, ek_column_loop loop,
                        const ek_column_task *task);

/* Runs a routine on vectors or a band. Returns false, having done nothing, for any other. */
bool ek_try_loops(const ek_device *device, const ek_problem *problem, const ek_call *call);

/* What loops.c and columns.c share. */

enum { EK_MOST_LOOP_PARTS = 512 };

static inline int32_t ek_threads_for_bytes(const ek_device *device, int64_t bytes) {
    return ek_count_threads(&(ek_planner){&device->sizes, ek_isa_of(device), NULL},
                            bytes / EK_BYTES_PER_CYCLE, device->threads);
}

/* Where a share of n elements begins. Each share is whole granules, and the last also has the
 * remainder. */
static inline int64_t ek_granular_share(int64_t n, int64_t granule, int64_t shares, int64_t index) {
    return index == shares ? n : ek_share_begin(n / granule, shares, index) * granule;
}

static inline ek_vector ek_from_element(ek_vector v, int64_t i, int64_t size) {
    return (ek_vector){(char *)v.data + i * v.step * size, v.step};
}

#endif
