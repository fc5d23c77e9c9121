/* The solver for a batch of products that are each one small tile, or a few tiles with nothing to
 * sum. One call of the kernel does the same tile of many products. */
#include "backend/cpu/plan/strategy.h"
#include "backend/cpu/run/sweep.h"

/* The bytes of C that get all their tiles before the next do, so that they stay in L1 meanwhile. */
enum { CHUNK_BYTES = 2048 };

static bool suits(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    for (int d = ek_table_begin(schedule, EK_N); d < problem->role_end[EK_N]; d++)
        if (schedule->block[d] > 1)
            return false;
    if (problem->has_epilogue || ek_role_rank(problem, EK_BATCH) != 1)
        return false;
    return (ek_role_product(problem, schedule->block, EK_M) <= EK_MAX_BATCHED_SMALL_ROWS &&
            ek_role_product(problem, schedule->block, EK_N) <= schedule->kernels->lane_count) ||
           (ek_is_batch_of_small_outer_products(planner->isa, problem) && !schedule->packed[EK_B] &&
            !schedule->packed[EK_C]);
}

/* A last vector that would be partly empty overlaps the one before instead, since a masked store
 * can take as long as all the rest. That is only possible if C is not read. */
static void multiply_tiles(const ek_schedule *schedule, const ek_block *chunk) {
    const int64_t lanes = schedule->kernels->lane_count,
                  size = ek_size_of(schedule->problem.accumulator);
    ek_block tile = *chunk;
    for (int64_t i = 0; i < chunk->m; i += EK_MAX_BATCHED_SMALL_ROWS)
        for (int64_t j = 0; j < chunk->n; j += lanes) {
            const int64_t first =
                chunk->scaling.reads_c ? j : ek_max(ek_min(j, chunk->n - lanes), 0);
            tile.m = ek_min(chunk->m - i, EK_MAX_BATCHED_SMALL_ROWS);
            tile.n = ek_min(chunk->n - first, lanes);
            tile.a_rows = chunk->a_rows + i;
            tile.c_rows = chunk->c_rows + i;
            tile.b = (const char *)chunk->b + first * size;
            tile.c = (char *)chunk->c + first * size;
            schedule->kernels->batched_small(&tile);
        }
}

static void multiply(ek_worker *worker, ek_block *block) {
    const ek_schedule *const schedule = worker->schedule;
    const int64_t items = block->items = worker->extents[0];
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        block->item_steps[operand] = worker->strides[operand][0];
    if (block->m <= EK_MAX_BATCHED_SMALL_ROWS && block->n <= schedule->kernels->lane_count) {
        schedule->kernels->batched_small(block);
        return;
    }
    const int64_t size = ek_size_of(schedule->problem.accumulator);
    const int64_t length = ek_max(CHUNK_BYTES / (block->m * block->n * size), 8);
    ek_block chunk = *block;
    for (int64_t first = 0; first < items; first += length) {
        chunk.items = ek_min(length, items - first);
        chunk.a = (const char *)block->a + first * block->item_steps[EK_A] * size;
        chunk.b = (const char *)block->b + first * block->item_steps[EK_B] * size;
        chunk.c = (char *)block->c + first * block->item_steps[EK_C] * size;
        multiply_tiles(schedule, &chunk);
    }
}

const ek_solver ek_batched_small_solver = {.name = "batched_small",
                                           .form = EK_FORM_OUTER,
                                           .stage = EK_BY_BLOCKS,
                                           .suits = suits,
                                           .multiply = multiply};
