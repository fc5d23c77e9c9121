/* What it costs that a box cuts an operand's memory into short runs. */
#ifndef EK_BACKEND_CPU_PLAN_STREAMING_H
#define EK_BACKEND_CPU_PLAN_STREAMING_H

#include "backend/cpu/plan/schedule.h"

typedef struct {
    const ek_schedule *schedule;
    double run_bytes;
    int ranks[EK_OPERANDS];
    uint8_t orders[EK_OPERANDS][EK_MAX_DIMENSIONS]; /* each operand's dimensions in memory order */
} ek_layouts;

void ek_find_layouts(const ek_planner *planner, const ek_schedule *schedule, ek_layouts *layouts);

/* The time to stream an operand block by block, over the time for one long run. Starting a run
 * costs as much as streaming `start` bytes, so
 *
 *     cost = carried * (1 + start / run)
 *
 * `run` is the bytes that a block spans along the operand's innermost dimensions. A run may go on
 * over gaps of up to half a cache line. If the block covers only part of a dimension that the run
 * has passed, the run also carries other blocks' bytes: `carried` is the product of extent / block
 * over those dimensions. The run ends where the cost is least. */
double ek_streaming_cost(const ek_layouts *layouts, int operand, const int64_t *block);

#endif
