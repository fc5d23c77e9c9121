/* Putting a plan into words, and into a number. */
#include "backend/cpu/plan/buffers.h"
#include "backend/cpu/plan/plan.h"
#include "backend/cpu/solvers/solver.h"
#include "base/error.h"
#include "base/hash.h"

#include <inttypes.h>
#include <string.h>

static const char *strategy_of(const ek_schedule *schedule) {
    static const char *const forms[] = {
        [EK_FORM_OUTER] = "blocked", [EK_FORM_DOT] = "dot", [EK_FORM_LANES] = "batched"};
    return schedule->problem.inputs < 2 ? "map-reduce"
           : schedule->parts > 1        ? "split-k"
                                        : forms[schedule->form];
}

/* M and N are named as the caller's problem has them. */
static const char *role_name(const ek_schedule *schedule, ek_role role) {
    static const char *const names[2][EK_ROLES] = {{"batch", "m", "n", "k"},
                                                   {"batch", "n", "m", "k"}};
    return names[schedule->swapped][role];
}

void ek_describe_plan(ek_cpu_plan *plan) {
    char *const text = plan->base.details;
    const size_t capacity = sizeof plan->base.details;
    ek_append(text, capacity, "%s", ek_isa_of(plan->device)->name);
    if (plan->kind == EK_PLAN_DIRECT) {
        plan->base.strategy = plan->base.solver = "direct";
        ek_append(text, capacity, ", vectors along %s",
                  plan->direct.is_dot          ? "k"
                  : plan->direct.is_transposed ? "m"
                                               : "n");
        return;
    }
    const ek_schedule *const schedule = plan->schedule;
    const ek_problem *const problem = &schedule->problem;
    plan->base.strategy = strategy_of(schedule);
    plan->base.solver = schedule->solver->name;
    ek_append(text, capacity, ", vectors along %s%s", schedule->flat ? "flattened " : "",
              role_name(schedule, ek_vector_role(schedule)));
    if (schedule->form == EK_FORM_OUTER)
        ek_append(text, capacity, ", tile %dx%" PRId64,
                  schedule->kernels->tile_rows[schedule->tile_vectors], ek_strip_width(schedule));
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (schedule->packed[operand])
            ek_append(text, capacity, ", packs %c", (schedule->swapped ? "BAC" : "ABC")[operand]);
    if (schedule->solver->describe)
        schedule->solver->describe(schedule, text, capacity);
    if (schedule->is_non_temporal)
        ek_append(text, capacity, ", writes past the cache");
    if (schedule->parts > 1)
        ek_append(text, capacity, ", %" PRId64 " parts", schedule->parts);
    if (schedule->teams)
        ek_append(text, capacity, ", %d team%s", schedule->teams, schedule->teams > 1 ? "s" : "");
    ek_append(text, capacity, ", tasks %" PRId64 "%s", schedule->tasks * schedule->parts,
              problem->rank ? ", block" : "");
    for (ek_role role = 0; role < EK_ROLES; role++)
        for (int d = ek_role_begin(problem, role); d < problem->role_end[role]; d++)
            if (d == ek_role_begin(problem, role))
                ek_append(text, capacity, " %s=%" PRId64, role_name(schedule, role),
                          schedule->block[d]);
            else
                ek_append(text, capacity, "x%" PRId64, schedule->block[d]);
}

static uint64_t mix_schedule(uint64_t hash, const ek_schedule *of) {
    const size_t rank = of->problem.rank, output_rank = (size_t)ek_role_begin(&of->problem, EK_K);
    const int64_t choices[] = {
        of->packed[EK_A], of->packed[EK_B],  of->packed[EK_C],
        of->flat,         of->streams,       of->is_non_temporal,
        of->tile_vectors, of->c_ahead,       of->prefetch_runs,
        of->sweep_rows,   of->sweep_columns, of->prefetches_rows,
        of->parts,        of->threads,       of->prefetch_runs ? of->slowest_pace : 0,
        of->teams};
    hash = ek_mix_bytes(hash, of->solver->name, strlen(of->solver->name));
    hash = ek_mix_bytes(hash, choices, sizeof choices);
    hash = ek_mix_bytes(hash, of->problem.dimensions, rank * sizeof(ek_dimension));
    hash = ek_mix_bytes(hash, of->block, rank * sizeof *of->block);
    return ek_mix_bytes(hash, of->task, output_rank * sizeof *of->task);
}

uint64_t ek_cpu_digest(const ek_backend_plan *plan) {
    const ek_cpu_plan *const own = (const ek_cpu_plan *)plan;
    const uint64_t hash = ek_mix(1, own->kind);
    if (own->kind == EK_PLAN_DIRECT)
        return ek_mix(ek_mix(hash, 2 * (uint64_t)own->direct.is_dot + own->direct.is_transposed),
                      (uint64_t)ek_min(own->direct.depth, own->problem->extent[EK_K]));
    return own->kind == EK_PLAN_SCHEDULE ? mix_schedule(hash, own->schedule) : hash;
}
