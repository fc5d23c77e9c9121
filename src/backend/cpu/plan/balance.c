/* Smaller tasks share out more evenly, but each fetches its own inputs. So tasks are cut again and
 * again until the threads are balanced, and the cut that is kept is the one with the least
 *
 *     time = imbalance * overhead
 */
#include "backend/cpu/plan/balance.h"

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

/* The slowest of a role's dimensions whose tasks are longer than a granule, or -1. */
static int dimension_to_cut(const ek_schedule *schedule, ek_role role) {
    const ek_problem *const problem = &schedule->problem;
    for (int d = problem->role_end[role] - 1; d >= ek_role_begin(problem, role); d--)
        if (schedule->task[d] > task_granule(schedule, d))
            return d;
    return -1;
}

/* Cuts a dimension into about so many chunks, and its tasks by a granule at least. */
static void cut(ek_schedule *schedule, int d, int64_t chunks) {
    const int64_t granule = task_granule(schedule, d);
    const int64_t chunk = ek_divide_up(schedule->problem.dimensions[d].extent, chunks);
    schedule->task[d] =
        ek_min(ek_round_up(chunk, granule), ek_round_up(schedule->task[d], granule) - granule);
    count_tasks(schedule);
}

static int64_t count_turns(const ek_schedule *schedule) {
    return ek_divide_up(schedule->tasks * schedule->parts, schedule->threads);
}

/* The work of the busiest thread over its fair share, if every task were of full size:
 *
 *     size      = threads / parts * (the elements of C in a task) / (those in all of C)
 *     imbalance = size * ceil(tasks * parts / threads)
 *
 * Where tasks or threads differ, one thread may start a task just as the others finish, and it is
 * 1 + size instead. Only half of a triangle is computed, so there a task weighs double. */
static double imbalance(const cut_search *search) {
    const ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    double size = (double)schedule->threads / (double)schedule->parts;
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        size *= (double)schedule->task[d] / (double)problem->dimensions[d].extent;
    return search->is_triangle ? 1 + 2 * size
           : search->is_uneven ? 1 + size
                               : size * (double)count_turns(schedule);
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

/* The multiply-adds that fetching an element of an input is worth, as a share of
 * cpu.task.packing_cost. A quarter is for reading it. The rest is for packing it, which the members
 * of a team share. */
static double cost_of(const ek_schedule *schedule, int input) {
    return 0.25 + (schedule->packed[input] ? 0.75 / (input == EK_A ? schedule->sharers : 1) : 0);
}

/* A task's time over that of its arithmetic alone. In a task of m rows and n columns, an element of
 * A serves n multiply-adds, and one of B serves m:
 *
 *     overhead = 1 + cost(A) / n + cost(B) / m
 */
static double overhead(const cut_search *search) {
    const ek_schedule *const schedule = search->schedule;
    const double m = (double)ek_role_product(&schedule->problem, schedule->task, EK_M),
                 n = (double)ek_role_product(&schedule->problem, schedule->task, EK_N);
    return 1 + search->packing_cost * (cost_of(schedule, EK_A) / n + cost_of(schedule, EK_B) / m);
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

/* Cutting one chunk at a time would pass most even cuts by: from 13 x 14 tasks to 14 x 14, where
 * 192 threads want 12 x 16. So each role is also tried with all the chunks that fit in as many
 * turns. */
static void consider_filling_turns(cut_search *search) {
    ek_schedule *const schedule = search->schedule;
    for (ek_role role = 0; role < EK_K; role++) {
        const int d = dimension_to_cut(schedule, role);
        if (d < 0)
            continue;
        const int64_t task = schedule->task[d], chunks = count_chunks(schedule, d, d + 1);
        const int64_t most = count_turns(schedule) * schedule->threads /
                             (schedule->tasks / chunks * schedule->parts);
        if (most <= chunks + 1)
            continue;
        cut(schedule, d, most);
        consider(search);
        schedule->task[d] = task;
        count_tasks(schedule);
    }
}

/* Cutting the batch is free. Cutting M makes two threads fetch the same B, and cutting N the same
 * A, so the task's longer side is cut. N counts for more where a team shares A, and a triangle's
 * first cuts are all of its rows, which may then pair off. Returns false if nothing can be cut. */
static bool cut_once(const cut_search *search) {
    enum { PAIRED_STRETCHES = 16 };
    ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    const bool cuts_m =
        (double)ek_role_product(problem, schedule->task, EK_M) *
                (schedule->teams ? cost_of(schedule, EK_A) : 1) >=
            (double)ek_role_product(problem, schedule->task, EK_N) ||
        (search->is_triangle && count_chunks(schedule, EK_AT_M, EK_AT_M + 1) < PAIRED_STRETCHES);
    const ek_role roles[] = {EK_BATCH, cuts_m ? EK_M : EK_N, cuts_m ? EK_N : EK_M};
    for (int i = 0; i < EK_COUNT_OF(roles); i++) {
        const int d = dimension_to_cut(schedule, roles[i]);
        if (d >= 0) {
            cut(schedule, d, count_chunks(schedule, d, d + 1) + 1);
            return true;
        }
    }
    return false;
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
