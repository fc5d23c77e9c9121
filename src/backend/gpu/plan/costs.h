/* The estimated times of the ways to run a contraction, counted in the bytes that could be moved
 * meanwhile. costs.c has the formulas. */
#ifndef EK_BACKEND_GPU_PLAN_COSTS_H
#define EK_BACKEND_GPU_PLAN_COSTS_H

#include "backend/gpu/plan/route.h"

double ek_gpu_cost_in_place(const ek_gpu_planner *planner, const ek_problem *problem,
                            const ek_gpu_pass *pass);

double ek_gpu_cost_of_route(const ek_gpu_planner *planner, const ek_problem *slab,
                            const ek_gpu_route *route, bool allows_tf32);

#endif
