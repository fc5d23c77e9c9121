/* Grouping blocks into tasks, and ordering both the tasks and the tiles within a block. */
#include "backend/cpu/plan/buffers.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/solvers/solver.h"
#include "base/os/memory.h"
#include "problem/routine.h"

#include <math.h>
#include <string.h>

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
 * cache. */
static void extend_along_n(const ek_planner *planner, ek_schedule *schedule, int64_t bytes) {
    const ek_problem *const problem = &schedule->problem;
    for (int d = 0; d < problem->rank; d++)
        schedule->task[d] = schedule->block[d];
    if (schedule->form != EK_FORM_OUTER || !schedule->packed[EK_A] || schedule->depth_blocks == 1)
        return;
    int64_t blocks = ek_divide_up(ek_planner_size(planner, CPU_TASK_ASPECT) *
                                      ek_role_product(problem, schedule->block, EK_M),
                                  ek_role_product(problem, schedule->block, EK_N));
    if (schedule->packed[EK_C]) {
        const ek_scratch_map map = ek_map_scratch(schedule, schedule->block);
        const int64_t room =
            ek_min(bytes - map.packed[EK_C], ek_planner_size(planner, CPU_A_BYTES));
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

static int64_t count_tasks(const ek_schedule *schedule) {
    int64_t tasks = 1;
    for (int d = 0; d < ek_role_begin(&schedule->problem, EK_K); d++)
        tasks *= ek_divide_up(schedule->problem.dimensions[d].extent, schedule->task[d]);
    return tasks;
}

/* The multiple that tasks are cut at. A task of only a few strips is too coarse to share evenly in
 * whole strips, so it may be cut at any cache line, and end in a narrow strip. */
static int64_t task_granule(const ek_schedule *schedule, int d) {
    const ek_problem *const problem = &schedule->problem;
    const bool may_narrow = schedule->form == EK_FORM_OUTER && ek_role_at(problem, d) == EK_N &&
                            !problem->is_prepacked && !schedule->needs.has_whole_strips &&
                            !ek_is_routine(problem);
    const int64_t granule = ek_granule(schedule, d);
    return may_narrow && schedule->task[d] > granule && schedule->task[d] < 16 * granule
               ? ek_min(granule, EK_CACHE_LINE / ek_size_of(problem->accumulator))
               : granule;
}

/* Cuts into one more chunk the slowest of a role's dimensions whose tasks are longer than a
 * granule. Returns false if there is none. */
static bool cut_role(ek_schedule *schedule, ek_role role) {
    const ek_problem *const problem = &schedule->problem;
    for (int d = problem->role_end[role] - 1; d >= ek_role_begin(problem, role); d--) {
        const int64_t extent = problem->dimensions[d].extent, granule = task_granule(schedule, d);
        if (schedule->task[d] <= granule)
            continue;
        const int64_t chunk = ek_divide_up(extent, ek_divide_up(extent, schedule->task[d]) + 1);
        schedule->task[d] =
            ek_min(ek_round_up(chunk, granule), ek_round_up(schedule->task[d], granule) - granule);
        return true;
    }
    return false;
}

/* The work of the busiest thread over its fair share, if every task were of full size:
 *
 *     turns     = ceil(tasks * parts / threads)
 *     imbalance = turns * threads / parts * (the elements of C in a task) / (those in all of C)
 */
static double imbalance(const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t turns = ek_divide_up(schedule->tasks * schedule->parts, schedule->threads);
    double most = (double)(turns * schedule->threads) / (double)schedule->parts;
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        most *= (double)schedule->task[d] / (double)problem->dimensions[d].extent;
    return most;
}

/* Whether no thread will idle for more than 1 / divisor of the time: because there are many tasks,
 * or because they are even. */
static bool is_balanced(const ek_schedule *schedule, int64_t divisor) {
    return schedule->threads == 1 ||
           ek_divide_up(schedule->tasks * schedule->parts, schedule->threads) >= divisor ||
           imbalance(schedule) <= 1 + 1 / (double)divisor;
}

/* A task's time over that of its arithmetic alone, since each task fetches its own inputs. In a
 * task of m rows and n columns, an element of A serves n multiply-adds, and one of B serves m:
 *
 *     overhead = 1 + cost(A) / n + cost(B) / m
 *
 * where the cost is cpu.task.packing_cost for a packed input, and a quarter of that for one in
 * place. */
static double overhead(const ek_planner *planner, const ek_schedule *schedule) {
    double total = 1;
    for (int input = EK_A; input <= EK_B; input++)
        total += (double)ek_planner_size(planner, CPU_PACKING_COST) /
                 (schedule->packed[input] ? 1 : 4) /
                 (double)ek_role_product(&schedule->problem, schedule->task,
                                         input == EK_A ? EK_N : EK_M);
    return total;
}

/* is_balanced() for a triangular C, whose rows differ in length. If the rows are cut into a
 * multiple of twice as many stretches as there are threads, and taken longest first, long and short
 * stretches pair off evenly. */
static bool pairs_off(const ek_schedule *schedule, int64_t divisor) {
    const int64_t stretches = ek_divide_up(schedule->problem.extent[EK_M], schedule->task[EK_AT_M]);
    return schedule->threads == 1 || schedule->parts % schedule->threads == 0 ||
           stretches % (2 * schedule->threads) == 0 ||
           schedule->tasks * schedule->parts >= divisor * schedule->threads;
}

/* Cutting the batch is free. Cutting M makes two threads read the same B, and cutting N the same A,
 * so the task's longer side is cut. */
static bool cut_once(ek_schedule *schedule, bool is_triangle) {
    const ek_problem *const problem = &schedule->problem;
    const bool m_is_longer = is_triangle || ek_role_product(problem, schedule->task, EK_M) >=
                                                ek_role_product(problem, schedule->task, EK_N);
    return cut_role(schedule, EK_BATCH) || cut_role(schedule, m_is_longer ? EK_M : EK_N) ||
           cut_role(schedule, m_is_longer ? EK_N : EK_M);
}

/* Cuts tasks smaller until the threads are balanced, and keeps the cut with the least
 *
 *     time = imbalance * overhead
 *
 * where a balanced cut counts as having an imbalance of 1. A triangle keeps its last cut. */
static void balance(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool is_triangle = ek_has_structure(problem, EK_C);
    const int64_t divisor = ek_planner_size(planner, CPU_IDLE_DIVISOR);
    const size_t bytes = (size_t)problem->rank * sizeof *schedule->task;
    int64_t best[EK_MAX_DIMENSIONS];
    double least = INFINITY;
    for (bool is_last = false; !is_last;) {
        schedule->tasks = count_tasks(schedule);
        is_last = (is_triangle ? pairs_off : is_balanced)(schedule, divisor);
        const double time =
            is_triangle ? 0 : (is_last ? 1 : imbalance(schedule)) * overhead(planner, schedule);
        if (time <= least) {
            least = time;
            memcpy(best, schedule->task, bytes);
        }
        is_last = is_last || !cut_once(schedule, is_triangle);
    }
    memcpy(schedule->task, best, bytes);
    schedule->tasks = count_tasks(schedule);
    schedule->threads = (int32_t)ek_min(schedule->threads, schedule->tasks * schedule->parts);
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        schedule->block[d] =
            ek_even_chunk(schedule->task[d], schedule->block[d], ek_granule(schedule, d));
}

/* Tasks follow the largest operand's memory order, mixing M and N as that operand does. The
 * dimensions that it lacks go fastest of all, so that it is packed or streamed only once. */
static void order_tasks(ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int largest = ek_largest_operand(problem), output_rank = ek_role_begin(problem, EK_K);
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
    schedule->sweep_rows = ek_has_structure(problem, EK_C) ? tile_rows
                           : by_strips || by_lines || m * row_bytes <= l1
                               ? m
                               : ek_max(l1 / 2 / ek_max(row_bytes * tile_rows, 1), 1) * tile_rows;
}

/* A block of A that is too large for L2 is prefetched one sweep ahead. Otherwise the inputs of the
 * whole next block are prefetched, since they can wait in L2 or L3. */
static void choose_prefetch(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t a_bytes = ek_role_product(problem, schedule->block, EK_M) *
                            ek_role_product(problem, schedule->block, EK_K) *
                            ek_size_of(problem->accumulator);
    const bool has_rows = schedule->packed[EK_A] || ek_role_rank(problem, EK_K) == 0 ||
                          problem->dimensions[ek_role_begin(problem, EK_K)].stride[EK_A] == 1;
    schedule->prefetches_rows =
        schedule->prefetch_runs && has_rows && a_bytes > ek_room_in(planner, CPU_L2_BYTES);
}

void ek_choose_tasks(const ek_planner *planner, ek_schedule *schedule, int32_t threads,
                     int64_t bytes) {
    if (threads > 1 && ek_map_scratch(schedule, schedule->block).end > bytes / threads) {
        /* Shrink the blocks to a thread's share of the scratch memory, but not below twice the room
         * in L2: rather than starve every thread, use fewer. */
        const int64_t least = 2 * ek_room_in(planner, CPU_L2_BYTES);
        ek_choose_blocks(planner, schedule, ek_min(ek_max(bytes / threads, least), bytes), true);
        threads = (int32_t)ek_min(threads,
                                  ek_max(bytes / ek_map_scratch(schedule, schedule->block).end, 1));
    }
    schedule->threads = threads;
    extend_along_n(planner, schedule, bytes / threads);
    balance(planner, schedule);
    order_tasks(schedule);
    choose_prefetch(planner, schedule);
    ek_choose_solver(planner, schedule, EK_BY_BLOCKS);
    if (schedule->form == EK_FORM_OUTER)
        choose_sweeps(planner, schedule);
    const ek_scratch_map map = ek_map_scratch(schedule, schedule->block);
    schedule->thread_bytes = map.end + (blocks_per_task(schedule) - 1) * map.c_bytes;
}
