/* How the kernel gets at the operands: which are packed, how those in place are read, what is
 * prefetched, and whether C gets non-temporal stores. */
#include "backend/cpu/plan/access.h"

#include "backend/cpu/plan/buffers.h"
#include "backend/cpu/sizes.h"
#include "base/os/memory.h"

/* How many steps of k, from the first on, an input takes with one and the same stride. */
static int64_t even_depth(const ek_problem *problem, int input) {
    const int64_t stride = ek_first_of(problem, EK_K).stride[input];
    int64_t depth = 1;
    for (int d = ek_role_begin(problem, EK_K);
         d < problem->rank && problem->dimensions[d].stride[input] == depth * stride; d++)
        depth *= problem->dimensions[d].extent;
    return depth;
}

bool ek_has_even_depth(const ek_planner *planner, const ek_problem *problem, int input) {
    return even_depth(problem, input) >=
           ek_min(problem->extent[EK_K], ek_planner_size(planner, CPU_IN_PLACE_DEPTH_BYTES) /
                                             ek_size_of(problem->accumulator));
}

bool ek_has_usable_strides(const ek_planner *planner, const ek_schedule *schedule, int operand) {
    const ek_problem *const problem = &schedule->problem;
    const ek_role role = ek_vector_role(schedule);
    if (operand == EK_B && problem->is_prepacked)
        return true;
    if (ek_operand_has(problem, operand, role) &&
        (schedule->flat || ek_first_of(problem, role).stride[operand] != 1))
        return false;
    return operand == EK_C || ek_has_even_depth(planner, problem, operand) ||
           (role == EK_BATCH && problem->extent[EK_M] * problem->extent[EK_N] == 1);
}

bool ek_is_streamed(const ek_planner *planner, const ek_schedule *schedule, int input) {
    const ek_problem *const problem = &schedule->problem;
    return ek_operand_bytes(problem, input) > ek_room_in(planner, CPU_L2_BYTES) &&
           ek_first_of(problem, ek_vector_role(schedule)).extent >=
               ek_planner_size(planner, CPU_STREAM_ROW_BYTES) / ek_size_of(problem->accumulator);
}

/* Whether L2 can hold so many rows of B in place. Rows that lie a large power of two apart evict
 * each other. */
static bool l2_holds_rows(const ek_planner *planner, const ek_problem *problem, int64_t rows) {
    const int64_t step = ek_first_of(problem, EK_K).stride[EK_B] * ek_size_of(problem->accumulator);
    return (step & -step) <= ek_room_in(planner, CPU_L2_BYTES) / ek_max(rows, 1);
}

bool ek_is_too_crowded(const ek_planner *planner, const ek_problem *problem) {
    return !l2_holds_rows(planner, problem, 2 * ek_planner_size(planner, CPU_STRIP_ROWS)) &&
           ek_planner_reaches(planner, CPU_CROWDED_MIN_ROWS, problem->extent[EK_M]);
}

bool ek_goes_by_strips(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return schedule->form == EK_FORM_OUTER && problem->extent[EK_N] > problem->extent[EK_M] &&
           ek_first_of(problem, EK_N).extent > 2 * ek_strip_width(schedule) &&
           ek_operand_bytes(problem, EK_B) > ek_room_in(planner, CPU_L2_BYTES) &&
           l2_holds_rows(planner, problem, ek_planner_size(planner, CPU_STRIP_ROWS)) &&
           !ek_is_too_crowded(planner, problem);
}

static bool rows_share_pages(const ek_problem *problem) {
    return 2 * ek_abs(ek_first_of(problem, EK_K).stride[EK_B]) * ek_size_of(problem->accumulator) <=
           EK_PAGE;
}

static int64_t strip_bytes(const ek_schedule *schedule) {
    return ek_strip_width(schedule) * ek_size_of(schedule->problem.accumulator);
}

/* The factor by which B in place slows a tile, because B's rows compete for sets of L1. It is at
 * most 2 while the rows stay in L2, which soon answers the misses. But a narrow strip that takes a
 * single cache line from each page gets 3, or if those lines are all in one set, the full crowding.
 */
static int64_t crowding_of_b(const ek_planner *planner, const ek_schedule *schedule,
                             int64_t step_bytes) {
    const ek_problem *const problem = &schedule->problem;
    const bool by_strips = ek_goes_by_strips(planner, schedule);
    if (by_strips && !rows_share_pages(problem) && strip_bytes(schedule) <= EK_CACHE_LINE)
        return ek_has_one_set(problem, EK_B) ? ek_crowding(step_bytes) : 3;
    const bool stays_in_l2 = by_strips || (!schedule->is_large &&
                                           l2_holds_rows(planner, problem, problem->extent[EK_K]));
    return stays_in_l2 ? ek_min(ek_crowding(step_bytes), 2) : ek_crowding(step_bytes);
}

/* Packing costs a pass over the input. It pays when each element is used often enough, and the
 * sooner the more cache lines and pages a tile would touch in place. So an input is packed if its
 * weighted reuse reaches cpu.pack_a.min_reuse or cpu.pack_b.min_reuse. With `step` as the input's
 * stride along k:
 *
 *     A   n * step              if step <= 1, times 6 if all rows start in one set of L1
 *         n * min(4 step, 8)    otherwise, with 64 for 8 if the operands do not stay in L2
 *     B   m * crowding_of_b()   if a strip stays in L1, over 4 (over 2 for unaligned rows)
 *
 * The reuse counts as 0 for an input that fits L1, and for a B whose aligned rows are at most two
 * strips apart, which is as good as packed. */
static bool repays_packing(const ek_planner *planner, const ek_schedule *schedule, int input) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    const int64_t size = ek_size_of(problem->accumulator);
    const ek_dimension k = ek_first_of(problem, EK_K);
    const int64_t step = ek_abs(k.stride[input]);
    const int64_t elements = ek_max(step * k.extent, (input == EK_A ? m : n) * k.extent);
    const bool fits_l1 = elements <= ek_room_in(planner, CPU_L1_BYTES) / size;
    if (input == EK_A) {
        const int64_t row_bytes = ek_first_of(problem, EK_M).stride[EK_A] * size;
        const bool is_crowded = m > 1 && row_bytes % EK_PAGE == 0;
        const int64_t weight =
            step <= 1 ? step * (is_crowded ? 6 : 1) : ek_min(4 * step, schedule->is_large ? 64 : 8);
        return ek_planner_reaches(planner, CPU_PACK_A_MIN_REUSE,
                                  fits_l1 ? 0 : ek_saturating_multiply(n, weight));
    }
    const bool is_aligned = step % schedule->kernels->lane_count == 0;
    const bool is_a_strip = is_aligned && step <= 2 * ek_strip_width(schedule);
    const int64_t reuse =
        fits_l1 || is_a_strip
            ? 0
            : ek_saturating_multiply(m, crowding_of_b(planner, schedule, step * size));
    return !problem->is_prepacked && ek_planner_reaches(planner, CPU_PACK_B_MIN_REUSE,
                                                        reuse / (!schedule->keeps_strips ? 1
                                                                 : is_aligned            ? 4
                                                                                         : 2));
}

/* Whether C could take non-temporal stores: it is never read, and each of its cache lines is
 * written just once, by one tile. */
static bool suits_non_temporal_stores(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t size = ek_size_of(problem->accumulator);
    if (!schedule->needs.has_non_temporal_stores || schedule->packed[EK_C] ||
        problem->has_epilogue || (schedule->streams && schedule->streams < problem->extent[EK_K]) ||
        problem->is_prepacked || ek_has_structure(problem, EK_C) ||
        problem->beta_class != EK_BETA_ZERO ||
        problem->extent[EK_K] > ek_planner_size(planner, CPU_BYPASS_DEPTH_BYTES) / size)
        return false;
    for (int d = 0; d < problem->rank; d++)
        if (d != ek_role_begin(problem, EK_N) &&
            problem->dimensions[d].stride[EK_C] * size % EK_CACHE_LINE != 0)
            return false;
    return ek_first_of(problem, EK_N).extent * size >= EK_CACHE_LINE;
}

/* With non-temporal stores, a tile sends a little of each of its rows of C to memory at once, and
 * rows that lie a large power of two apart then wait for each other. If such rows are long, it is
 * faster to prefetch them and write them in the cache. */
static bool has_conflicting_rows(const ek_planner *planner, const ek_problem *problem) {
    const int64_t step = ek_first_of(problem, EK_M).stride[EK_C];
    return problem->extent[EK_M] > 2 && ek_min(step & -step, ek_first_of(problem, EK_N).extent) *
                                                ek_size_of(problem->accumulator) >=
                                            ek_planner_size(planner, CPU_BYPASS_CONFLICT_BYTES);
}

/* How many rows of B in place make a strip. Rows that share pages need fewer entries of the TLB, so
 * up to twice as many are taken, if L1 has room. */
static int64_t count_strip_rows(const ek_planner *planner, const ek_schedule *schedule) {
    const int64_t rows = ek_planner_size(planner, CPU_STRIP_ROWS);
    const int64_t room = ek_room_in(planner, CPU_L1_BYTES) / strip_bytes(schedule);
    return rows_share_pages(&schedule->problem) ? ek_max(rows, ek_min(room, 2 * rows)) : rows;
}

int64_t ek_streams_under_one_tile(const ek_planner *planner, const ek_schedule *schedule,
                                  int input) {
    const bool is_one_tile =
        schedule->problem.extent[EK_M] <= schedule->kernels->tile_rows[schedule->tile_vectors];
    return is_one_tile && ek_is_streamed(planner, schedule, input)
               ? ek_planner_size(planner, CPU_STREAM_ROWS)
               : 0;
}

/* Whether a few rows meet a B that would be streamed, if its rows did not evict each other. With so
 * little arithmetic to hide the copy, its blocks should be as wide, and its runs as long, as if it
 * were in place. */
static bool is_packed_for_few_rows(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return problem->extent[EK_M] <= 3 * schedule->kernels->tile_rows[schedule->tile_vectors] &&
           !schedule->needs.packs[EK_B] && ek_first_of(problem, EK_N).stride[EK_B] == 1 &&
           ek_is_streamed(planner, schedule, EK_B) && ek_is_too_crowded(planner, problem);
}

/* How many rows of a large input to take at a time, or 0 for any number. If
 * A's rows make several tiles, a strip of B must stay in L1 for the next tile, and the strip's
 * pages must stay in the TLB for the next strip. */
static int64_t count_streams(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool is_outer = schedule->form == EK_FORM_OUTER;
    const int input = is_outer ? EK_B : EK_A;
    if (schedule->form == EK_FORM_DOT || problem->is_prepacked)
        return 0;
    if (schedule->packed[input])
        return is_outer && is_packed_for_few_rows(planner, schedule)
                   ? ek_planner_size(planner, CPU_STRIP_ROWS)
                   : 0;
    const int64_t streams = ek_streams_under_one_tile(planner, schedule, input);
    if (streams)
        return streams;
    return problem->extent[EK_M] > 1 && ek_goes_by_strips(planner, schedule)
               ? count_strip_rows(planner, schedule)
               : 0;
}

/* What to do about operands that are too large for the caches. */
static void plan_for_memory(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    /* A short sum over inputs in place reads them in memory order, and the hardware prefetches
     * those well enough. It does not prefetch C, of which a tile writes a little to each of several
     * rows, so c_ahead does. Tiles of one vector are bound by their loads, and have no time for
     * prefetching. */
    const bool can_prefetch =
        schedule->packed[EK_A] || schedule->packed[EK_B] ||
        (schedule->tile_vectors > 1 &&
         problem->extent[EK_K] >= ek_planner_size(planner, CPU_LOOKAHEAD_DEPTH_BYTES) /
                                      ek_size_of(problem->accumulator));
    const bool is_large = schedule->is_large && schedule->needs.prefetches;
    schedule->prefetch_runs =
        is_large && can_prefetch ? ek_planner_size(planner, CPU_LOOKAHEAD_RUNS) : 0;
    schedule->slowest_pace = ek_planner_size(planner, CPU_LOOKAHEAD_PACE);
    schedule->c_ahead = is_large && !can_prefetch && ek_largest_operand(problem) == EK_C
                            ? schedule->kernels->tile_rows[schedule->tile_vectors] *
                                  ek_first_of(problem, EK_M).stride[EK_C]
                            : 0;
    if (!schedule->needs.sets_streams)
        schedule->streams = count_streams(planner, schedule);
    schedule->is_non_temporal =
        suits_non_temporal_stores(planner, schedule) && !has_conflicting_rows(planner, problem) &&
        ek_planner_reaches(planner, CPU_BYPASS_MIN_BYTES, ek_operand_bytes(problem, EK_C));
    if (schedule->is_non_temporal &&
        schedule->tile_vectors * planner->isa->vector_bytes % EK_CACHE_LINE != 0)
        schedule->tile_vectors = schedule->kernels->tile_vectors;
}

/* The bytes to compare with cpu.lookahead.min_bytes: those of all operands, or twice those of the
 * largest. One operand as large as L2 does not stay there either, and there is little arithmetic to
 * hide its misses behind. */
static int64_t weigh_operands(const ek_problem *problem) {
    return ek_max(
        ek_problem_bytes(problem),
        ek_saturating_multiply(2, ek_operand_bytes(problem, ek_largest_operand(problem))));
}

static bool is_packed(const ek_planner *planner, const ek_schedule *schedule, int operand) {
    const ek_problem *const problem = &schedule->problem;
    if (!ek_operand_has(problem, operand, EK_BATCH) ||
        (operand != EK_C && schedule->needs.in_place[operand]))
        return false;
    return schedule->needs.packs[operand] ||
           !ek_same_bits(problem->dtype[operand], problem->accumulator) ||
           !ek_has_usable_strides(planner, schedule, operand) ||
           (schedule->form == EK_FORM_OUTER && operand != EK_C &&
            repays_packing(planner, schedule, operand));
}

void ek_choose_access(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool is_outer = schedule->form == EK_FORM_OUTER;
    schedule->is_large =
        is_outer && ek_planner_reaches(planner, CPU_LOOKAHEAD_MIN_BYTES, weigh_operands(problem));
    schedule->keeps_strips =
        is_outer && !schedule->is_large &&
        !ek_planner_reaches(planner, CPU_ROWS_MIN_DEPTH, problem->extent[EK_K]);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        schedule->packed[operand] = is_packed(planner, schedule, operand);
    if (problem->structure.kind != EK_GENERAL) /* see run/structure.h */
        schedule->packed[problem->structure.operand] = problem->structure.operand != EK_C;
    plan_for_memory(planner, schedule);
}
