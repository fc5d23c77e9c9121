/* Choosing the extents of a block: what BLIS calls MC, NC and KC, but one for each dimension.
 *
 * The caches set limits, and within them a greedy search minimises a model of memory traffic: see
 * traffic(). The block starts one strip wide and otherwise 1, and doubles along whichever dimension
 * saves the most, until no step fits or saves anything. A large matrix product ends up with the
 * blocks of Goto's algorithm, with A and B in each other's places: a few rows of A for L1, B for L2
 * and A for L3. A contraction that is bound by memory ends up with long runs through its large
 * operands. */
#include "backend/cpu/plan/buffers.h"
#include "backend/cpu/plan/streaming.h"
#include "backend/cpu/sizes.h"
#include "base/os/memory.h"

#include <math.h>

typedef struct {
    int64_t depth, rows;           /* the most steps of k, and entries in a table of offsets */
    int64_t elements[EK_OPERANDS]; /* the most in a block of each operand */
    int64_t batch_elements;        /* the most that are packed for several products at once */
    int64_t scratch_bytes;
} block_limits;

/* Whether the products of the batch are interleaved so finely in some operand that a block of one
 * product would have only short runs. */
static bool has_inner_batch(const ek_planner *planner, const ek_problem *problem) {
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const int64_t run =
            ek_planner_size(planner, CPU_RUN_BYTES) / ek_size_of(problem->dtype[operand]);
        uint8_t order[EK_MAX_DIMENSIONS];
        const int rank = ek_problem_memory_order(problem, operand, order);
        bool has_met_batch = false;
        for (int i = 0; i < rank; i++)
            if (ek_role_at(problem, order[i]) == EK_BATCH)
                has_met_batch |= ek_abs(problem->dimensions[order[i]].stride[operand]) < run;
            else if (has_met_batch)
                return true;
    }
    return false;
}

static block_limits find_limits(const ek_planner *planner, const ek_schedule *schedule,
                                int64_t bytes) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t size = ek_size_of(problem->accumulator);
    const int64_t l2 = ek_room_in(planner, CPU_L2_BYTES) / size / ek_max(schedule->l2_sharers, 1);
    const int64_t l3 = ek_planner_size(planner, CPU_A_BYTES) / size;
    const int64_t buffer = ek_planner_size(planner, CPU_BUFFER_BYTES) / size;
    block_limits limits = {.depth = schedule->form == EK_FORM_DOT
                                        ? ek_planner_size(planner, CPU_DOT_DEPTH_BYTES) / size
                                    : schedule->streams
                                        ? schedule->streams
                                        : ek_planner_size(planner, CPU_DEPTH_BYTES) /
                                              ek_alignment_of(problem->accumulator),
                           .rows = ek_planner_size(planner, CPU_MAX_ROWS),
                           .elements = {l3, l2, l3},
                           .batch_elements = INT64_MAX,
                           .scratch_bytes = bytes};
    limits.depth = schedule->needs.depth ? schedule->needs.depth : limits.depth;
    /* The products of a batch share no data, so packing many at once would only push them out of
     * the cache. */
    if (schedule->form == EK_FORM_OUTER && !has_inner_batch(planner, problem))
        limits.batch_elements = buffer / 2;
    if (schedule->form != EK_FORM_OUTER)
        for (int operand = 0; operand < EK_OPERANDS; operand++)
            limits.elements[operand] = schedule->packed[operand] ? buffer : l2;
    else if (schedule->packed[EK_C]) /* after a short sum, copying it out is much of the work */
        limits.elements[EK_C] = problem->extent[EK_K] > limits.depth
                                    ? ek_planner_size(planner, CPU_SUMS_BYTES) / size
                                    : l2;
    if (schedule->form == EK_FORM_DOT && !schedule->packed[EK_A]) /* no cache need hold A */
        limits.elements[EK_A] = l3;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (schedule->needs.elements[operand])
            limits.elements[operand] = schedule->needs.elements[operand];
    return limits;
}

/* Whether the block's terms are evenly spaced in an input. They must be if the input is read in
 * place, since the kernel steps through K with one stride. */
static bool steps_evenly(const ek_schedule *schedule, int input) {
    const ek_problem *const problem = &schedule->problem;
    const int first = ek_role_begin(problem, EK_K);
    if (schedule->packed[input] || schedule->needs.lists_depths ||
        !ek_operand_has(problem, input, EK_K))
        return true;
    int64_t covered = 1, passed = 1;
    for (int d = first; d < problem->rank; d++) {
        const int64_t stride = problem->dimensions[d].stride[input];
        if (schedule->block[d] > 1 &&
            (covered != passed || stride != passed * problem->dimensions[first].stride[input]))
            return false;
        covered *= schedule->block[d];
        passed *= problem->dimensions[d].extent;
    }
    return true;
}

static bool fits(const ek_schedule *schedule, const block_limits *limits) {
    const ek_problem *const problem = &schedule->problem;
    int64_t counts[EK_ROLES];
    for (ek_role role = 0; role < EK_ROLES; role++) {
        counts[role] = ek_role_product(problem, schedule->block, role);
        if (role != EK_K && role != ek_vector_role(schedule) && counts[role] > limits->rows)
            return false;
    }
    if (counts[EK_K] > ek_max(limits->depth, 1) || !steps_evenly(schedule, EK_A) ||
        !steps_evenly(schedule, EK_B))
        return false;
    const int64_t packed = schedule->packed[EK_A] * counts[EK_M] * counts[EK_K] +
                           schedule->packed[EK_B] * counts[EK_N] * counts[EK_K] +
                           schedule->packed[EK_C] * counts[EK_M] * counts[EK_N];
    return (counts[EK_BATCH] == 1 || counts[EK_BATCH] * packed <= limits->batch_elements) &&
           counts[EK_BATCH] * counts[EK_M] * counts[EK_K] <= limits->elements[EK_A] &&
           (problem->inputs < 2 ||
            counts[EK_BATCH] * counts[EK_N] * counts[EK_K] <= limits->elements[EK_B]) &&
           counts[EK_BATCH] * counts[EK_M] * counts[EK_N] <= limits->elements[EK_C] &&
           ek_map_scratch(schedule, schedule->block).end <= limits->scratch_bytes;
}

bool ek_try_one_block(const ek_planner *planner, ek_schedule *schedule, int64_t bytes) {
    for (int d = 0; d < schedule->problem.rank; d++)
        schedule->block[d] = schedule->problem.dimensions[d].extent;
    schedule->depth_blocks = 1;
    const block_limits limits = find_limits(planner, schedule, bytes);
    return fits(schedule, &limits);
}

int64_t ek_granule(const ek_schedule *schedule, int dimension) {
    const ek_problem *const problem = &schedule->problem;
    const ek_role role = ek_role_at(problem, dimension);
    const bool is_first = dimension == ek_role_begin(problem, role);
    if (is_first && role == EK_N && schedule->form == EK_FORM_OUTER)
        return ek_strip_width(schedule);
    if (role == EK_K && schedule->needs.depth_granule)
        return schedule->needs.depth_granule;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (problem->dimensions[dimension].stride[operand] == 1)
            return EK_CACHE_LINE / ek_size_of(problem->accumulator);
    if (is_first && role == ek_vector_role(schedule))
        return schedule->kernels->lane_count;
    return is_first && role == EK_M && schedule->form == EK_FORM_OUTER
               ? schedule->kernels->tile_rows[schedule->tile_vectors]
               : 1;
}

int64_t ek_even_chunk(int64_t extent, int64_t most, int64_t granule) {
    const int64_t chunk = ek_divide_up(extent, ek_divide_up(extent, most));
    return ek_min(ek_round_up(chunk, granule), ek_min(most, extent));
}

typedef struct {
    ek_schedule *schedule;
    block_limits limits;
    ek_layouts layouts;
    double l2_bytes, bytes[EK_OPERANDS];
    bool is_final[EK_MAX_DIMENSIONS];
} block_search;

/* The time that the blocks spend on all but arithmetic, in bytes streamed:
 *
 *     blocks * EK_PAGE
 *     + the sum over the operands X of  bytes(X) * (first(X) + next(X) * (visits(X) - 1))
 *     + bytes(A), if a packed block of A does not fit L2
 *
 * first(X) is ek_streaming_cost(). A is visited once for each block of N, B once for each block of
 * M, and C once for each block of K. next(X) is what each later visit costs:
 *
 *     an input in place        1
 *     a packed input           1 + first(X), since it is packed again
 *     the outer form's A       1/2, packed or not, since it is kept while a task goes along N
 *     C                        2, since it is read and written; 16 in the dot form
 */
static double traffic(const block_search *search) {
    const ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    double blocks[EK_ROLES], all_blocks = 1;
    for (ek_role role = 0; role < EK_ROLES; role++) {
        blocks[role] =
            (double)problem->extent[role] / (double)ek_role_product(problem, schedule->block, role);
        all_blocks *= blocks[role];
    }
    const double visits[EK_OPERANDS] = {blocks[EK_N], blocks[EK_M], blocks[EK_K]};
    double total = all_blocks * EK_PAGE; /* for setting up each block */
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const double first_visit = ek_streaming_cost(&search->layouts, operand, schedule->block);
        /* The dot form adds up the lanes of every sum at each visit to C, hence its 16. */
        double next_visit = schedule->packed[operand] ? 1 + first_visit : 1;
        if (operand == EK_C)
            next_visit = schedule->form == EK_FORM_DOT ? 16 : 2;
        else if (operand == EK_A && schedule->form == EK_FORM_OUTER)
            next_visit = 0.5;
        total += search->bytes[operand] * (first_visit + next_visit * (visits[operand] - 1));
    }
    const double a_block = search->bytes[EK_A] / (blocks[EK_BATCH] * blocks[EK_M] * blocks[EK_K]);
    return total + (schedule->packed[EK_A] && a_block > search->l2_bytes ? search->bytes[EK_A] : 0);
}

/* The extent that a dimension can grow to: about double, or as much as fits. */
static int64_t next_extent(const block_search *search, int d) {
    int64_t *const block = &search->schedule->block[d];
    const int64_t now = *block, granule = ek_granule(search->schedule, d);
    const int64_t extent = search->schedule->problem.dimensions[d].extent;
    int64_t low = now,
            high = ek_min(2 * now < granule ? 2 * now : ek_round_up(2 * now, granule), extent);
    for (*block = high; low < high; *block = (low + high + 1) / 2)
        if (fits(search->schedule, &search->limits))
            low = *block;
        else
            high = *block - 1;
    *block = now;
    return low == extent || low < granule ? low : ek_max(now, low - low % granule);
}

/* Grows the block along the dimension that saves the most traffic for each doubling. Only a role's
 * next dimension in some operand's memory order can lengthen a run, so no other is tried. Returns
 * false when the search is over. */
static bool grow(block_search *search) {
    ek_schedule *const schedule = search->schedule;
    const ek_problem *const problem = &schedule->problem;
    uint64_t candidates = 0;
    for (int operand = 0; operand <= EK_OPERANDS; operand++) {
        bool has_role[EK_ROLES] = {false};
        for (int i = 0;
             i < (operand < EK_OPERANDS ? search->layouts.ranks[operand] : problem->rank); i++) {
            const int d = operand < EK_OPERANDS ? search->layouts.orders[operand][i] : i;
            if (!search->is_final[d] && !has_role[ek_role_at(problem, d)]) {
                has_role[ek_role_at(problem, d)] = true;
                candidates |= UINT64_C(1) << d;
            }
        }
    }
    const int first_k = ek_role_begin(problem, EK_K);
    const bool is_in_place =
        !schedule->packed[EK_A] || (problem->inputs == 2 && !schedule->packed[EK_B]);
    const double before = traffic(search);
    double best_saving = 0;
    int64_t best_extent = 0;
    int best = -1;
    bool has_retired = false;
    for (; candidates; candidates &= candidates - 1) {
        const int d = __builtin_ctzll(candidates);
        if (d > first_k && is_in_place && !search->is_final[d - 1])
            continue; /* see steps_evenly(): K must grow in order */
        const int64_t now = schedule->block[d], next = next_extent(search, d);
        if (next == now) {
            has_retired = search->is_final[d] = true;
            continue;
        }
        schedule->block[d] = next;
        const double saving = (before - traffic(search)) / log2((double)next / (double)now);
        schedule->block[d] = now;
        if (saving > best_saving) {
            best_saving = saving;
            best_extent = next;
            best = d;
        }
    }
    if (best >= 0 && !has_retired) {
        schedule->block[best] = best_extent;
        search->is_final[best] = best_extent == problem->dimensions[best].extent;
    }
    return best >= 0 || has_retired;
}

/* Grows the block along K as far as it fits. A solver may ask for that, and non-temporal stores
 * need it, since they only serve a C that is never visited again. */
static void take_whole_depth(block_search *search) {
    ek_schedule *const schedule = search->schedule;
    for (int d = ek_role_begin(&schedule->problem, EK_K); d < schedule->problem.rank; d++)
        for (int64_t next; (next = next_extent(search, d)) > schedule->block[d];)
            schedule->block[d] = next;
}

void ek_choose_blocks(const ek_planner *planner, ek_schedule *schedule, int64_t bytes,
                      bool keeps_depth) {
    const ek_problem *const problem = &schedule->problem;
    if (!keeps_depth && ek_try_one_block(planner, schedule, bytes))
        return;
    block_search search = {.schedule = schedule,
                           .limits = find_limits(planner, schedule, bytes),
                           .l2_bytes = (double)ek_room_in(planner, CPU_L2_BYTES)};
    ek_find_layouts(planner, schedule, &search.layouts);
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        search.bytes[operand] = (double)ek_size_of(problem->dtype[operand]);
        for (ek_role role = 0; role < EK_ROLES; role++)
            if (ek_operand_has(problem, operand, role))
                search.bytes[operand] *= (double)problem->extent[role];
    }
    const int first_k = ek_role_begin(problem, EK_K), last = keeps_depth ? first_k : problem->rank;
    for (int d = 0; d < problem->rank; d++) {
        const bool is_along_vectors = d == ek_role_begin(problem, ek_vector_role(schedule)) &&
                                      ek_role_at(problem, d) == ek_vector_role(schedule);
        search.is_final[d] = d >= last;
        const int64_t least =
            is_along_vectors ? ek_strip_width(schedule)
            : d >= first_k && (problem->is_prepacked || schedule->needs.depth_granule > 1)
                ? ek_granule(schedule, d)
                : 1;
        if (d < last)
            schedule->block[d] = ek_min(least, problem->dimensions[d].extent);
    }
    if ((schedule->is_non_temporal || schedule->needs.takes_whole_depth) && !keeps_depth)
        take_whole_depth(&search);
    while (grow(&search))
        continue;

    schedule->depth_blocks = 1;
    for (int d = 0; d < problem->rank; d++) {
        const int64_t extent = problem->dimensions[d].extent;
        if (d < last)
            schedule->block[d] = ek_even_chunk(extent, schedule->block[d], ek_granule(schedule, d));
        if (d >= first_k)
            schedule->depth_blocks *= ek_divide_up(extent, schedule->block[d]);
    }
}
