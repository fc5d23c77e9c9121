/* Grouping blocks into tasks, and ordering both the tasks and the tiles within a block. */
#include "backend/cpu/plan/balance.h"
#include "backend/cpu/plan/buffers.h"
#include "backend/cpu/run/team.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/solvers/solver.h"
#include "backend/cpu/threads/machine.h"
#include "base/os/memory.h"
#include "problem/routine.h"

/* How many blocks of the output a task has. If C is packed, each needs a buffer of its own while
 * the task goes through K. */
static int64_t blocks_per_task(const ek_schedule *schedule) {
    int64_t blocks = 1;
    for (int d = 0; d < ek_role_begin(&schedule->problem, EK_K); d++)
        blocks *= ek_divide_up(schedule->task[d], schedule->block[d]);
    return blocks;
}

/* A task is one block of the output, unless A would then be packed anew for every block of N. In
 * that case the task goes on along N, to about cpu.task.aspect columns for each of its rows, so
 * that packing A costs little beside packing B. A longer task would only let C fall out of the
 * cache. Where there are several passes, packing reads several terms and costs far more, so the
 * sums may take all the scratch memory. */
static void extend_along_n(const ek_planner *planner, ek_schedule *schedule, int64_t bytes) {
    const ek_problem *const problem = &schedule->problem;
    for (int d = 0; d < problem->rank; d++)
        schedule->task[d] = schedule->block[d];
    if (schedule->form != EK_FORM_OUTER || !schedule->packed[EK_A] ||
        (schedule->depth_blocks == 1 && !schedule->needs.passes))
        return;
    int64_t blocks = ek_divide_up(ek_planner_size(planner, CPU_TASK_ASPECT) *
                                      ek_role_product(problem, schedule->block, EK_M),
                                  ek_role_product(problem, schedule->block, EK_N));
    if (schedule->packed[EK_C]) {
        const ek_scratch_map map = ek_map_scratch(schedule, schedule->block);
        const int64_t room =
            ek_min(bytes - map.packed[EK_C],
                   schedule->needs.passes ? INT64_MAX : ek_planner_size(planner, CPU_A_BYTES));
        blocks = ek_min(blocks, ek_max(room / map.c_bytes, 1));
    }
    for (int d = ek_role_begin(problem, EK_N); d < problem->role_end[EK_N]; d++) {
        const int64_t extent = problem->dimensions[d].extent;
        const int64_t taken = ek_min(blocks, ek_divide_up(extent, schedule->block[d]));
        schedule->task[d] =
            ek_even_chunk(extent, taken * schedule->block[d], ek_granule(schedule, d));
        blocks /= taken;
    }
}

/* Tasks follow the largest operand's memory order, mixing M and N as that operand does. The
 * dimensions that it lacks go fastest of all, so that it is packed or streamed only once. For teams
 * that operand is A, whatever its size, since their members take consecutive tasks. */
static void order_tasks(ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int largest = schedule->teams ? EK_A : ek_largest_operand(problem);
    const int output_rank = ek_role_begin(problem, EK_K);
    if (ek_has_structure(problem, EK_C)) {
        schedule->task_order[0] = EK_AT_N;
        schedule->task_order[1] = EK_AT_M;
        return;
    }
    int count = 0;
    for (int d = 0; d < output_rank; d++)
        if (problem->dimensions[d].stride[largest] == 0)
            schedule->task_order[count++] = (uint8_t)d;
    uint8_t order[EK_MAX_DIMENSIONS];
    const int rank = ek_problem_memory_order(problem, largest, order);
    for (int i = 0; i < rank; i++)
        if (order[i] < output_rank)
            schedule->task_order[count++] = order[i];
}

/* Chooses the order of the tiles within a block. As a rule, a sweep is a few rows of A, which stay
 * in L1 while they meet all of B. There are two exceptions, whose sweeps have all the rows:
 *
 *     by strips   B is in place, and is larger than A and than L1, so each strip is read once
 *     by lines    C is the largest operand, and its rows lie closer together than its lines of N
 */
static void choose_sweeps(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t m = ek_role_product(problem, schedule->block, EK_M);
    const int64_t n = ek_role_product(problem, schedule->block, EK_N);
    const int64_t row_bytes =
        ek_role_product(problem, schedule->block, EK_K) * ek_size_of(problem->accumulator);
    const int64_t tile_rows = schedule->kernels->tile_rows[schedule->tile_vectors];
    const int64_t l1 = ek_room_in(planner, CPU_L1_BYTES);
    const int next_line = ek_table_begin(schedule, EK_N);
    const bool by_strips = !schedule->packed[EK_B] && !problem->is_prepacked && m > tile_rows &&
                           n > m && n * row_bytes > l1;
    const bool by_lines = ek_largest_operand(problem) == EK_C && m > 1 &&
                          next_line < problem->role_end[EK_N] &&
                          problem->dimensions[ek_role_begin(problem, EK_M)].stride[EK_C] <
                              problem->dimensions[next_line].stride[EK_C];
    schedule->sweep_columns = by_strips  ? ek_strip_width(schedule)
                              : by_lines ? schedule->block[next_line - 1]
                                         : n;
    /* Each sweep lists the rows of the next for prefetching, which two rows of tiles repay better.
     */
    const int64_t least = schedule->prefetches_rows && next_line == problem->role_end[EK_N] ? 2 : 1;
    schedule->sweep_rows =
        schedule->needs.sweep_rows        ? schedule->needs.sweep_rows
        : ek_has_structure(problem, EK_C) ? tile_rows
        : by_strips || by_lines || m * row_bytes <= l1
            ? m
            : ek_max(l1 / 2 / ek_max(row_bytes * tile_rows, 1), least) * tile_rows;
}

static int64_t bytes_of_a_block(const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return ek_role_product(problem, schedule->block, EK_M) *
           ek_role_product(problem, schedule->block, EK_K) * ek_size_of(problem->accumulator);
}

/* A block of A that is too large for L2 is prefetched one sweep ahead. Otherwise the inputs of the
 * whole next block are prefetched, since they can wait in L2 or L3. */
static void choose_prefetch(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool has_rows = schedule->packed[EK_A] || ek_role_rank(problem, EK_K) == 0 ||
                          problem->dimensions[ek_role_begin(problem, EK_K)].stride[EK_A] == 1;
    schedule->prefetches_rows =
        schedule->prefetch_runs && has_rows &&
        (schedule->needs.passes || bytes_of_a_block(schedule) > ek_room_in(planner, CPU_L2_BYTES));
}

/* As in BLIS, the block that is shared is the one that lives in L3, and each thread packs its own
 * for L2. With a single block of K there is nothing to gain, since a thread then keeps its block of
 * A from task to task. A solver's own packing cannot be done in chunks. An A that is in place
 * needs no shelf, but a team still reads it together, and so from memory only once. */
static bool suits_teams(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return schedule->form == EK_FORM_OUTER && schedule->depth_blocks > schedule->parts &&
           ek_role_rank(problem, EK_M) > 0 && !schedule->solver->finish_packing &&
           !ek_has_structure(problem, EK_C) &&
           bytes_of_a_block(schedule) > ek_planner_size(planner, CPU_L2_BYTES);
}

/* Shrinks the blocks of M and N to a thread's share of the scratch memory, and of an L2 that
 * siblings share. Below cpu.workspace.min_thread_bytes, blocks would spend as long on packing as on
 * arithmetic, so from there on the threads become fewer instead. Returns a thread's share. */
static int64_t fit_threads(const ek_planner *planner, ek_schedule *schedule, ek_allowance most) {
    schedule->threads = most.threads;
    if (most.threads == 1)
        return most.bytes;
    const int32_t l2_sharers = ek_spread_threads(most.machine, most.threads).l2_sharers;
    const int64_t least = ek_min(ek_planner_size(planner, CPU_MIN_THREAD_BYTES), most.bytes);
    const int64_t shelf = (int64_t)sizeof(ek_shelf_place);
    const int64_t share = ek_max(most.bytes / most.threads, least) - shelf;
    if (l2_sharers > 1 && schedule->form == EK_FORM_OUTER && schedule->is_large)
        schedule->l2_sharers = l2_sharers;
    if (schedule->l2_sharers || ek_map_scratch(schedule, schedule->block).end > share)
        ek_choose_blocks(planner, schedule, share, true);
    const int64_t fitting = most.bytes / (ek_map_scratch(schedule, schedule->block).end + shelf);
    schedule->threads = (int32_t)ek_min(most.threads, ek_max(fitting, 1));
    return most.bytes / schedule->threads - shelf;
}

void ek_choose_tasks(const ek_planner *planner, ek_schedule *schedule, ek_allowance most) {
    extend_along_n(planner, schedule, fit_threads(planner, schedule, most));
    const ek_spread spread = schedule->threads > 1
                                 ? ek_spread_threads(most.machine, schedule->threads)
                                 : (ek_spread){1, 1, false};
    if (spread.teams < schedule->threads && suits_teams(planner, schedule))
        schedule->teams = spread.teams;
    ek_balance(planner, schedule, spread.is_uneven);
    if (schedule->sharers == 1 || bytes_of_a_block(schedule) <= ek_room_in(planner, CPU_L2_BYTES))
        schedule->teams = 0;
    order_tasks(schedule);
    choose_prefetch(planner, schedule);
    ek_choose_solver(planner, schedule, EK_BY_BLOCKS);
    if (schedule->form == EK_FORM_OUTER)
        choose_sweeps(planner, schedule);
    const ek_scratch_map map = ek_map_scratch(schedule, schedule->block);
    schedule->thread_bytes = map.end + (blocks_per_task(schedule) - 1) * map.c_bytes;
}
