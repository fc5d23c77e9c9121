/* Which of a context's engines runs a job. Only "auto" has a choice. */
#ifndef EK_RUNTIME_MEMORY_PLACEMENT_H
#define EK_RUNTIME_MEMORY_PLACEMENT_H

#include "backend/parts.h"
#include "runtime/memory/job.h"

extern const ek_size_table ek_placement_sizes;

/* The most comparisons that a choice makes. */
enum { EK_PLACEMENT_COMPARISONS = 3 };

/* What one job, or all the steps of a script, would cost on either side. All 0 at first. */
typedef struct {
    int64_t flops;
    int64_t bytes_if_on_host, bytes_if_on_device; /* that would have to be transferred */
    bool needs_device, needs_host;
} ek_demand;

enum { EK_ALL_OPERANDS = (1 << EK_OPERANDS) - 1 };

/* Adds a job's work, and the transfers of those operands whose bits are set. */
void ek_weigh_job(const ek_job *job, unsigned operands, ek_demand *demand);

/* `trace` may be NULL. */
ek_engine *ek_choose_engine(ek_context *context, const ek_demand *demand, ek_trace *trace);

/* A bit for each type that a problem computes with. The index that EK_LARGEST gives is only stored.
 */
static inline uint32_t ek_problem_dtypes(const ek_problem *problem) {
    return 1u << problem->dtype[EK_A] | 1u << problem->dtype[EK_B] | 1u << problem->accumulator |
           (problem->work == EK_LARGEST ? 0 : 1u << problem->dtype[EK_C]);
}

/* These fail if a device lacks one of some types, or of a problem's. */
ek_status ek_check_dtype_set(const ek_device *device, uint32_t dtypes);
ek_status ek_check_dtypes(const ek_device *device, const ek_problem *problem);

#endif
