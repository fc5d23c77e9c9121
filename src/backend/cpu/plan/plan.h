/* The CPU's plans: the direct strategy, a small triangle, or a few schedules that run one after
 * another. */
#ifndef EK_BACKEND_CPU_PLAN_PLAN_H
#define EK_BACKEND_CPU_PLAN_PLAN_H

#include "backend/cpu/direct/direct.h"
#include "backend/cpu/linalg/triangle.h"
#include "backend/cpu/plan/schedule.h"
#include "backend/cpu/sizes.h"

/* Where one of a pass's operands is: in one of the call's own, or in the workspace. */
typedef struct {
    bool in_workspace;
    int64_t index; /* EK_A, EK_B or EK_C; or an offset in bytes */
} ek_place;

typedef struct {
    ek_schedule schedule;
    ek_place places[EK_OPERANDS];
    int64_t work;
} ek_pass;

/* Two sums of one input and the product, each of which may be split and added up. */
enum { EK_MAX_PASSES = 6 };

typedef struct {
    ek_backend_plan base;
    const ek_device *device;
    ek_problem problem;
    ek_direct direct;           /* a contraction with no passes */
    ek_panels panels;           /* a triangle */
    int64_t intermediate_bytes; /* the start of the workspace; the threads' scratch follows */
    int pass_count;
    ek_pass passes[];
} ek_cpu_plan;

#define EK_CPU_PLAN_BYTES (sizeof(ek_cpu_plan) + EK_MAX_PASSES * sizeof(ek_pass))

static inline bool ek_is_small(const ek_device *device, const ek_problem *problem) {
    return !ek_reaches(&device->sizes, CPU_PLANNED_MIN_WORK,
                       ek_estimate_work(ek_isa_of(device), problem), NULL);
}

/* The slots of ek_backend with the same names. */
bool ek_cpu_run_small(const ek_device *device, const ek_problem *problem, const ek_call *call);
void ek_cpu_run_without_memory(const ek_device *device, const ek_problem *problem,
                               const ek_call *call);
ek_status ek_cpu_make_plan(const ek_device *device, const ek_problem *problem,
                           ek_backend_plan **plan);
ek_status ek_cpu_plan_in(const ek_device *device, const ek_problem *problem,
                         ek_backend_plan *memory, size_t *bytes);
ek_status ek_cpu_run(const ek_backend_plan *plan, const ek_call *call);
uint64_t ek_cpu_digest(const ek_backend_plan *plan);
ek_status ek_cpu_measure(const ek_device *device, ek_dtype dtype, int64_t working_set,
                         ek_roofline *roofline);

/* Fills in a finished plan's strategy and details. `main_pass` is the pass that does the product.
 */
void ek_describe_plan(ek_cpu_plan *plan, const ek_pass *main_pass);

#endif
