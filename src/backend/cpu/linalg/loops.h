/* The loops of backend/loops.h at any length, and the routines that come down to one. */
#ifndef EK_BACKEND_CPU_LINALG_LOOPS_H
#define EK_BACKEND_CPU_LINALG_LOOPS_H

#include "backend/cpu/isa.h"

/* ek_backend's `run_loop` and `run_columns`. */
ek_outcome ek_cpu_run_loop(const ek_device *device, ek_dtype dtype, ek_loop loop,
                           const ek_vector_task *task);
void ek_cpu_run_columns(const ek_device *device, ek_dtype dtype, ek_column_loop loop,
                        const ek_column_task *task);

/* Runs a routine on vectors or a band. Returns false, having done nothing, for any other. */
bool ek_try_loops(const ek_device *device, const ek_problem *problem, const ek_call *call);

#endif
