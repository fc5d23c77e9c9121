/* Smaller tasks share out more evenly, but each fetches its own inputs. So tasks are cut again and
 * again until the threads are balanced, and the cut that is kept is the one with the least
 *
 *     time = imbalance * overhead
 */
#include "backend/cpu/plan/balance.h"

#include "backend/cpu/plan/streaming.h"
#include "backend/cpu/sizes.h"
#include "base/os/memory.h"
#include "problem/routine.h"

#include <math.h>
#include <string.h>

typedef struct {
    ek_schedule *schedule;
    bool is_triangle, is_uneven;
    int64_t divisor;
    double packing_cost;
    ek_layouts layouts;
    double streaming[EK_OPERANDS]; /* the cost with uncut blocks; 0 if the operand stays in L2 */
    /* The best cut so far. One that has a task for every thread beats any that has not. */
    int64_t best[EK_MAX_DIMENSIONS], busy_threads;
    double least_time;
} cut_search;

static int64_t count_chunks(const ek_schedule *schedule, int begin, int end) {
    int64_t chunks = 1;
    for (int d = begin; d < end; d++)
        chunks *= ek_divide_up(schedule->problem.dimensions[d].extent, schedule->task[d]);
    return chunks;
}

static void count_tasks(ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int n = ek_role_begin(problem, EK_N), k = ek_role_begin(problem, EK_K);
    const int64_t along_n = count_chunks(schedule, n, k);
    schedule->tasks = count_chunks(schedule, 0, n) * along_n;
    schedule->sharers =
        schedule->teams ? (int32_t)ek_min(along_n, ek_divide_up(schedule->threads, schedule->teams))
                        : 1;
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

static bool can_cut(const ek_schedule *schedule, int d) {
    return schedule->task[d] > task_granule(schedule, d);
}

/* Cuts a dimension into about so many chunks, and its tasks by a granule at least. */
static void cut(ek_schedule *schedule, int d, int64_t chunks) {
    const int64_t granule = task_granule(schedule, d);
    const int64_t chunk = ek_divide_up(schedule->problem.dimensions[d].extent, chunks);
    schedule->task[d] =
        ek_min(ek_round_up(chunk, granule), ek_round_up(schedule->task[d], granule) - granule);
    count_tasks(schedule);
}

static void restore(ek_schedule *schedule, int d, int64_t task) {
    schedule->task[d] = task;
    count_tasks(schedule);
}

static int64_t count_turns(const ek_schedule *schedule) {
    return ek_divide_up(schedule->tasks * schedule->parts, schedule->threads);
}

/* The work of the busiest thread over its fair share, if every task were of full size:
 *
 *     size      = threads / parts * (the elements of C in a task) / (those in all of C)
 *     imbalance = size * turns * jitter,   where turns = ceil(tasks * parts / threads)
 *
 * Where tasks or threads differ, one thread may start a task just as the others finish, and it is
 * 1 + size instead. Only half of a triangle is computed, so there a task weighs double.
 *
 * Equal tasks do not take equal times either. The slowest of many is taken to be a tenth slower
 * than their mean, which evens out over a thread's turns. Among two threads that counts for
 * nothing. */
static double imbalance(const cut_search *search) {
    const ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    const double threads = schedule->threads, turns = (double)count_turns(schedule);
    const double jitter = 1 + 0.1 * (1 - 2 / threads) / sqrt(turns);
    double size = threads / (double)schedule->parts;
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        size *= (double)schedule->task[d] / (double)problem->dimensions[d].extent;
    return search->is_triangle ? 1 + 2 * size
           : search->is_uneven ? 1 + size
                               : size * turns * jitter;
}

/* A triangle's rows differ in length. If they are cut into a multiple of twice as many stretches as
 * there are threads, and taken longest first, long and short stretches pair off evenly. */
static bool pairs_off(const ek_schedule *schedule) {
    return schedule->parts % schedule->threads == 0 ||
           count_chunks(schedule, EK_AT_M, EK_AT_M + 1) % (2 * schedule->threads) == 0;
}

/* Whether no thread will idle for more than 1 / divisor of the time: because there are many tasks,
 * or because they are even. */
static bool is_balanced(const cut_search *search) {
    const ek_schedule *const schedule = search->schedule;
    if (schedule->tasks * schedule->parts < schedule->threads)
        return false;
    return count_turns(schedule) >= search->divisor ||
           (search->is_triangle && !search->is_uneven
                ? pairs_off(schedule)
                : imbalance(search) <= 1 + 1 / (double)search->divisor);
}

/* A task's time over that of its arithmetic alone. In a task of m rows and n columns, k deep, an
 * element of A serves n multiply-adds, one of B serves m, and one of C serves k:
 *
 *     overhead = 1 + cpu.task.packing_cost * (cost(A) / n + cost(B) / m + cost(C) / k) + edge
 *
 * An operand costs 1/4 to read and 3/4 more to pack, which the members of a team share. Unless it
 * stays in L2, that grows with ek_streaming_cost(), as cuts shorten the runs of its blocks.
 *
 * Tasks that cut C's contiguous rows fight over the cache lines at their ends. The edge counts half
 * a line for each row, which is what products of 200 to 256 cubed lose by such a cut on Zen 3. */
static double overhead(const cut_search *search) {
    static const ek_role served[EK_OPERANDS] = {[EK_A] = EK_N, [EK_B] = EK_M, [EK_C] = EK_K};
    const ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    int64_t block[EK_MAX_DIMENSIONS];
    double sum = 0, edge = 0;
    for (int d = 0; d < problem->rank; d++) {
        const ek_dimension *const dimension = &problem->dimensions[d];
        block[d] = ek_min(schedule->block[d], schedule->task[d]);
        if (dimension->stride[EK_C] == 1 && schedule->task[d] < dimension->extent)
            edge = EK_CACHE_LINE / 2.0 /
                   (double)(schedule->task[d] * ek_size_of(problem->dtype[EK_C]));
    }
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const double packing = operand == EK_A ? 0.75 / schedule->sharers : 0.75;
        const int64_t uses = operand == EK_C
                                 ? problem->extent[EK_K]
                                 : ek_role_product(problem, schedule->task, served[operand]);
        const double uncut = search->streaming[operand];
        sum += (0.25 + packing * schedule->packed[operand]) / (double)ek_max(uses, 1) *
               (uncut > 0 ? ek_streaming_cost(&search->layouts, operand, block) / uncut : 1);
    }
    return 1 + search->packing_cost * sum + edge;
}

/* Keeps the present cut if it is the best so far. Returns whether it is balanced. */
static bool consider(cut_search *search) {
    const ek_schedule *const schedule = search->schedule;
    const bool is_even = is_balanced(search);
    const double time = (is_even ? 1 : imbalance(search)) * overhead(search);
    const int64_t busy = ek_min(schedule->tasks * schedule->parts, schedule->threads);
    if (busy > search->busy_threads ||
        (busy == search->busy_threads && time <= search->least_time)) {
        search->busy_threads = busy;
        search->least_time = time;
        memcpy(search->best, schedule->task, schedule->problem.rank * sizeof *search->best);
    }
    return is_even;
}

/* One path of single cuts would pass most even cuts by: from 13 x 14 tasks to 14 x 14, where 192
 * threads want 12 x 16. So each dimension is also tried with all the chunks that fit in as many
 * turns. */
static void consider_filling_turns(cut_search *search) {
    ek_schedule *const schedule = search->schedule;
    for (int d = 0; d < ek_role_begin(&schedule->problem, EK_K) && !search->is_triangle; d++) {
        const int64_t task = schedule->task[d], chunks = count_chunks(schedule, d, d + 1);
        const int64_t most = count_turns(schedule) * schedule->threads /
                             (schedule->tasks / chunks * schedule->parts);
        if (most <= chunks || !can_cut(schedule, d))
            continue;
        cut(schedule, d, most);
        consider(search);
        restore(schedule, d, task);
    }
}

/* Cuts one more chunk along the dimension where that adds the least overhead for the tasks that it
 * gains. Among equals the batch comes first, and a slow dimension before a fast one. A triangle's
 * first cuts are all of its rows, which may then pair off. Returns false if nothing can be cut. */
static bool cut_once(const cut_search *search) {
    enum { PAIRED_STRETCHES = 16 };
    ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    const bool cuts_rows = search->is_triangle && can_cut(schedule, EK_AT_M) &&
                           count_chunks(schedule, EK_AT_M, EK_AT_M + 1) < PAIRED_STRETCHES;
    const double before = overhead(search), tasks = (double)schedule->tasks;
    double least = INFINITY;
    int best = cuts_rows ? EK_AT_M : -1;
    for (ek_role role = 0; role < EK_K && !cuts_rows; role++)
        for (int d = problem->role_end[role] - 1; d >= ek_role_begin(problem, role); d--) {
            const int64_t task = schedule->task[d];
            if (!can_cut(schedule, d))
                continue;
            cut(schedule, d, count_chunks(schedule, d, d + 1) + 1);
            const double gain = fmax(log((double)schedule->tasks / tasks), 1e-3);
            const double price = (overhead(search) - before) / gain;
            restore(schedule, d, task);
            if (best < 0 || price < least)
                best = d, least = price;
        }
    if (best >= 0)
        cut(schedule, best, count_chunks(schedule, best, best + 1) + 1);
    return best >= 0;
}

void ek_balance(const ek_planner *planner, ek_schedule *schedule, bool is_uneven) {
    const ek_problem *const problem = &schedule->problem;
    count_tasks(schedule);
    if (schedule->threads > 1) {
        cut_search search = {schedule,
                             ek_has_structure(problem, EK_C),
                             is_uneven,
                             ek_planner_size(planner, CPU_IDLE_DIVISOR),
                             (double)ek_planner_size(planner, CPU_PACKING_COST),
                             .least_time = INFINITY};
        ek_find_layouts(planner, schedule, &search.layouts);
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            if (ek_operand_bytes(problem, operand) > ek_planner_size(planner, CPU_L2_BYTES))
                search.streaming[operand] =
                    ek_streaming_cost(&search.layouts, operand, schedule->block);
        while (!consider(&search)) {
            consider_filling_turns(&search);
            if (!cut_once(&search))
                break;
        }
        memcpy(schedule->task, search.best, problem->rank * sizeof *search.best);
        schedule->threads = (int32_t)search.busy_threads;
        count_tasks(schedule);
    }
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        schedule->block[d] =
            ek_even_chunk(schedule->task[d], schedule->block[d], ek_granule(schedule, d));
}
