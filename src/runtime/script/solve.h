/* Solving a problem: making the script that runs it on a device. */
#ifndef EK_RUNTIME_SCRIPT_SOLVE_H
#define EK_RUNTIME_SCRIPT_SOLVE_H

#include "runtime/context.h"
#include "runtime/script/script.h"

/* The problem is canonical, its output has elements, and it lasts as long as the arena. */
ek_status ek_solve(const ek_device *device, const ek_problem *problem, int32_t threads,
                   ek_arena *arena, const ek_solution **solution);

/* The same through the cache. The entry's value is the solution. */
ek_status ek_find_solution(ek_engine *engine, const ek_problem *problem, bool is_on_one_thread,
                           ek_cached **entry);

/* Whether a product is better off with its epilogue as a pass of its own. */
bool ek_declines_epilogue(const ek_device *device, const ek_problem *problem);

/* A hash of the choices in a solution's script. Two that have the same are as fast. */
uint64_t ek_digest(const ek_device *device, const ek_script *script);

#endif
