/* How a problem's blocks will meet the kernel: which input is which, the order of the dimensions in
 * each role, the register tile, and which operands are packed. */
#include "backend/cpu/buffers.h"

#include "backend/cpu/sizes.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

static int64_t bytes_of(const ek_problem *problem, int operand) {
    return ek_saturating_multiply(ek_problem_elements(problem, operand),
                                  ek_size_of(problem->dtype[operand]));
}

static int larger_of(const ek_problem *problem, int first, int second) {
    return bytes_of(problem, second) > bytes_of(problem, first) ? second : first;
}

int ek_largest_operand(const ek_problem *problem) {
    return larger_of(problem, EK_C, larger_of(problem, EK_A, EK_B));
}

static void copy_swapping_inputs(const ek_problem *problem, ek_problem *swapped) {
    memcpy(swapped, problem, offsetof(ek_problem, dimensions));
    for (int input = EK_A; input <= EK_B; input++) {
        swapped->dtype[input] = problem->dtype[!input];
        swapped->conjugate[input] = problem->conjugate[!input];
        swapped->offset[input] = problem->offset[!input];
    }
    if (problem->structure.kind != EK_GENERAL) {
        const int operand = problem->structure.operand;
        swapped->structure.operand = operand == EK_C ? EK_C : !operand;
        swapped->structure.is_upper = !problem->structure.is_upper;
    }
    swapped->rank = 0;
    for (ek_role role = 0; role < EK_ROLES; role++) {
        const ek_role source = role == EK_M ? EK_N : role == EK_N ? EK_M : role;
        for (int d = ek_role_begin(problem, source); d < problem->role_end[source]; d++) {
            const int64_t *const stride = problem->dimensions[d].stride;
            swapped->dimensions[swapped->rank++] = (ek_dimension){
                problem->dimensions[d].extent, {stride[EK_B], stride[EK_A], stride[EK_C]}};
        }
        swapped->role_end[role] = swapped->rank;
        swapped->extent[role] = problem->extent[source];
    }
}

/* Puts a role's dimensions in an operand's memory order, with those that it broadcasts last. */
static void order_role(ek_problem *problem, ek_role role, int operand) {
    ek_dimension *const dimensions = problem->dimensions;
    const int begin = ek_role_begin(problem, role);
    for (int d = begin + 1; d < problem->role_end[role]; d++) {
        const ek_dimension moving = dimensions[d];
        const uint64_t key = (uint64_t)ek_abs(moving.stride[operand]) - 1;
        int place = d;
        for (; place > begin && key < (uint64_t)ek_abs(dimensions[place - 1].stride[operand]) - 1;
             place--)
            dimensions[place] = dimensions[place - 1];
        dimensions[place] = moving;
    }
}

/* A role's first dimension. One that has none is as good as contiguous. */
static ek_dimension first_of(const ek_problem *problem, ek_role role) {
    return ek_role_rank(problem, role) ? problem->dimensions[ek_role_begin(problem, role)]
                                       : (ek_dimension){1, {1, 1, 1}};
}

/* Half-cycles for one step of k over m rows of a strip. A tile is bound by its multiply-adds, by
 * its loads, or by the latency of a multiply-add. Its loads also cost a little when they are not
 * the bound, since some miss L1; and three vectors leave AVX2 no register to spare. */
static double strip_cost(int64_t m, int64_t tile_rows, int64_t vectors, int parts) {
    const int64_t tiles = ek_divide_up(m, tile_rows);
    const double rows = (double)(m * parts) / (double)tiles, width = (double)vectors;
    const double bound = rows * width > rows + width ? rows * width : rows + width;
    const double stalls = (rows + width) / 4 + (vectors == 3 ? 0.5 : 0);
    return vectors == 0 ? 0 : (double)tiles * ((bound > 8 ? bound : 8) + stalls);
}

/* Sets the tile's width for rows of n columns, and returns the half-cycles of a step of k. */
static double choose_tile(const ek_planner *planner, ek_schedule *schedule, int64_t n) {
    const ek_kernels *const kernels = schedule->kernels;
    const int64_t m = schedule->problem.extent[EK_M];
    const int64_t vectors = ek_divide_up(n, kernels->lane_count);
    const int parts = 1 + ek_is_complex(schedule->problem.accumulator);
    double least = 0;
    for (int width = (int)ek_min(vectors, ek_planner_size(planner, CPU_TILE_VECTORS)); width > 0;
         width--) {
        const int64_t strips = vectors / width, rows = kernels->tile_rows[width];
        const double cost = (double)strips * strip_cost(m, rows, width, parts) +
                            strip_cost(m, rows, vectors % width, parts);
        if (least == 0 || cost < least) {
            least = cost;
            schedule->tile_vectors = width;
        }
    }
    return least;
}

/* Orders the dimensions of N or the batch, and decides whether vectors stop at the end of the
 * first. If they do not, every operand that has those dimensions must be packed. */
static void arrange_vectors(const ek_planner *planner, ek_schedule *schedule) {
    ek_problem *const problem = &schedule->problem;
    const ek_role role = ek_vector_role(schedule);
    const int input = role == EK_N ? EK_B : larger_of(problem, EK_A, EK_B);
    const int largest = larger_of(problem, EK_C, input);
    if (first_of(problem, role).stride[EK_C] != 1 || problem->extent[EK_K] > 1)
        order_role(problem, role,
                   first_of(problem, role).stride[EK_C] == 1 && role == EK_N ? EK_C : largest);

    const int64_t line = first_of(problem, role).extent, all = problem->extent[role];
    double slowdown = (double)ek_round_up(line, schedule->kernels->lane_count) / (double)line;
    if (role == EK_N) {
        const double flat_cost = choose_tile(planner, schedule, all) / (double)all;
        slowdown = choose_tile(planner, schedule, line) / (double)line / flat_cost;
    }
    /* Starting and finishing a vector costs about as much as four steps of k. */
    double waste = (double)(problem->extent[EK_K] + 4) * (slowdown - 1);
    if (role == EK_N &&
        first_of(problem, role).stride[EK_B] == 1) /* and so does packing one of B */
        waste -= 4 * (double)problem->extent[EK_K] / (double)problem->extent[EK_M];
    if (schedule->quads || problem->is_prepacked) { /* these have strips of one width */
        schedule->tile_vectors = schedule->kernels->tile_vectors;
        return;
    }
    schedule->flat = line < all && ek_planner_reaches(planner, CPU_FLATTEN_MIN_WASTE,
                                                      (int64_t)fmax(0, fmin(waste, 1e9)));
    if (schedule->flat)
        order_role(problem, role, largest);
    if (schedule->flat && role == EK_N)
        choose_tile(planner, schedule, all);
}

/* How many steps of k, from the first on, an input takes with one and the same stride. */
static int64_t even_depth(const ek_problem *problem, int input) {
    const int64_t stride = first_of(problem, EK_K).stride[input];
    int64_t depth = 1;
    for (int d = ek_role_begin(problem, EK_K);
         d < problem->rank && problem->dimensions[d].stride[input] == depth * stride; d++)
        depth *= problem->dimensions[d].extent;
    return depth;
}

/* An input that is read in place confines blocks of K to such a stretch, so it must be a good one.
 */
static bool has_even_depth(const ek_planner *planner, const ek_problem *problem, int input) {
    return even_depth(problem, input) >=
           ek_min(problem->extent[EK_K], ek_planner_size(planner, CPU_IN_PLACE_DEPTH_BYTES) /
                                             ek_size_of(problem->accumulator));
}

/* The input that the thin kernels would widen. */
static int weights_of(const ek_schedule *schedule) {
    return schedule->form == EK_FORM_OUTER ? EK_B : EK_A;
}

static bool suits_thin_kernels(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool is_outer = schedule->form == EK_FORM_OUTER;
    const ek_dtype dtype = problem->dtype[weights_of(schedule)];
    return problem->accumulator == EK_F32 && problem->inputs == 2 &&
           schedule->form != EK_FORM_LANES &&
           (dtype == EK_F16 || dtype == EK_BF16 || dtype == EK_I8 ||
            (dtype == EK_F32 && problem->is_prepacked)) &&
           problem->extent[is_outer ? EK_N : EK_M] > 1 &&
           problem->extent[is_outer ? EK_M : EK_N] <= ek_planner_size(planner, CPU_THIN_ROWS);
}

static bool suits_quads(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return schedule->form == EK_FORM_OUTER && problem->extent[EK_N] > 1 &&
           ek_are_bytes(problem->dtype[EK_A], problem->dtype[EK_B], problem->accumulator) &&
           (problem->is_prepacked ||
            ek_planner_reaches(planner, CPU_QUADS_MIN_DEPTH, problem->extent[EK_K]));
}

ek_packing ek_cpu_packing(const ek_device *device, ek_dtype weights, ek_dtype partner,
                          ek_dtype accumulator) {
    const ek_kernels *const kernels = ek_isa_of(device)->kernels[accumulator];
    const int64_t width = (int64_t)kernels->tile_vectors * kernels->lane_count;
    if (!ek_are_bytes(partner, weights, accumulator))
        return (ek_packing){width, 1, false};
    return (ek_packing){width, 4,
                        ek_quads_of(ek_isa_of(device))->wants_signed_b(partner == EK_I8) !=
                            (weights == EK_I8)};
}

/* Whether the kernel could read or write an operand where it is. */
static bool is_usable(const ek_planner *planner, const ek_schedule *schedule, int operand) {
    const ek_problem *const problem = &schedule->problem;
    const ek_role role = ek_vector_role(schedule);
    const bool is_prepacked = operand == EK_B && problem->is_prepacked;
    const bool stays_narrow =
        (schedule->is_thin && operand == weights_of(schedule)) || (schedule->quads && is_prepacked);
    if (!stays_narrow && !ek_same_bits(problem->dtype[operand], problem->accumulator))
        return false;
    if (is_prepacked)
        return true;
    if (ek_operand_has(problem, operand, role) &&
        (schedule->flat || first_of(problem, role).stride[operand] != 1))
        return false;
    return operand == EK_C || has_even_depth(planner, problem, operand) ||
           (role == EK_BATCH && problem->extent[EK_M] * problem->extent[EK_N] == 1);
}

/* Whether an input is read once, and in rows long enough for each to be a stream. */
static bool is_streamed(const ek_planner *planner, const ek_schedule *schedule, int input) {
    const ek_problem *const problem = &schedule->problem;
    return bytes_of(problem, input) > ek_room_in(planner, CPU_L2_BYTES) &&
           first_of(problem, ek_vector_role(schedule)).extent >=
               ek_planner_size(planner, CPU_STREAM_ROW_BYTES) / ek_size_of(problem->accumulator);
}

/* Whether L2 can hold so many rows of B in place. Rows that lie a large power of two apart evict
 * each other. */
static bool l2_holds_rows(const ek_planner *planner, const ek_problem *problem, int64_t rows) {
    const int64_t step = first_of(problem, EK_K).stride[EK_B] * ek_size_of(problem->accumulator);
    return (step & -step) <= ek_room_in(planner, CPU_L2_BYTES) / ek_max(rows, 1);
}

/* Whether B, if read in place, would be read once from beyond L2, strip by strip. */
static bool goes_by_strips(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    return schedule->form == EK_FORM_OUTER && !schedule->is_thin &&
           problem->extent[EK_N] > problem->extent[EK_M] &&
           first_of(problem, EK_N).extent > 2 * ek_strip_width(schedule) &&
           bytes_of(problem, EK_B) > ek_room_in(planner, CPU_L2_BYTES) &&
           l2_holds_rows(planner, problem, ek_planner_size(planner, CPU_STRIP_ROWS));
}

/* How many rows of a stream to take at a time, or 0 if the sum is short enough to take whole. More
 * rows of A leave more time to fetch them, and make C dearer to visit. */
static int64_t shallow_streams(const ek_planner *planner, const ek_problem *problem) {
    const int64_t rows = ek_planner_size(planner, CPU_STREAM_ROWS), m = problem->extent[EK_M];
    return problem->extent[EK_K] <= ek_planner_size(planner, CPU_SHALLOW_DEPTH)
               ? 0
               : ek_min(rows << ((m >= rows) + (m > 2 * rows)), EK_SHALLOW_DEPTH);
}

/* Vectors that are half empty cost it less than it would to flatten both B and C. Under several
 * tiles, a long sum over a B that L3 holds is faster by strips. */
static bool suits_shallow(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const ek_dtype dtype = problem->accumulator;
    const ek_dimension line = first_of(problem, EK_N);
    const int64_t m = problem->extent[EK_M], lanes = schedule->kernels->lane_count;
    if (schedule->form != EK_FORM_OUTER || !schedule->kernels->shallow || ek_is_routine(problem) ||
        problem->is_prepacked || problem->dtype[EK_A] != dtype || problem->dtype[EK_B] != dtype ||
        line.stride[EK_B] != 1 ||
        (schedule->flat && (line.stride[EK_C] != 1 || 2 * line.extent < lanes)) ||
        m * (1 + ek_is_complex(dtype)) > ek_planner_size(planner, CPU_SHALLOW_ROWS))
        return false;
    const int64_t streams = shallow_streams(planner, problem);
    if (streams && m > schedule->kernels->tile_rows[schedule->tile_vectors] &&
        goes_by_strips(planner, schedule) && is_usable(planner, schedule, EK_B) &&
        !ek_planner_reaches(planner, CPU_SHALLOW_MIN_BYTES, bytes_of(problem, EK_B)))
        return false;
    return m * (streams ? streams : problem->extent[EK_K]) * ek_size_of(dtype) <=
               EK_SHALLOW_BYTES &&
           (streams ? is_streamed(planner, schedule, EK_B)
                    : ek_planner_reaches(planner, CPU_SHALLOW_MIN_VECTORS,
                                         problem->extent[EK_N] / lanes));
}

/* How much more a tile pays for B in place, where its rows crowd L1. L2 soon answers the misses. */
static int64_t crowding_of_b(const ek_planner *planner, const ek_schedule *schedule,
                             int64_t step_bytes) {
    const ek_problem *const problem = &schedule->problem;
    const bool stays_in_l2 =
        goes_by_strips(planner, schedule) ||
        (!schedule->is_large && l2_holds_rows(planner, problem, problem->extent[EK_K]));
    return stays_in_l2 ? ek_min(ek_crowding(step_bytes), 2) : ek_crowding(step_bytes);
}

/* Packing costs a pass over the operand. It pays when each element is used often enough, and the
 * sooner the more cache lines and pages a tile would touch in place. That matters less while those
 * lines are in L2, and hardly at all where a strip of B stays in L1. */
static bool repays_packing(const ek_planner *planner, const ek_schedule *schedule, int input) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    const int64_t size = ek_size_of(problem->accumulator);
    const ek_dimension k = first_of(problem, EK_K);
    const int64_t step = ek_abs(k.stride[input]);
    const int64_t elements = ek_max(step * k.extent, (input == EK_A ? m : n) * k.extent);
    const bool fits_l1 = elements <= ek_room_in(planner, CPU_L1_BYTES) / size;
    if (input == EK_A) {
        const int64_t weight = step <= 1 ? step : ek_min(4 * step, schedule->is_large ? 64 : 8);
        return ek_planner_reaches(planner, CPU_PACK_A_MIN_REUSE,
                                  fits_l1 ? 0 : ek_saturating_multiply(n, weight));
    }
    const bool is_aligned = step % schedule->kernels->lane_count == 0;
    const bool is_a_strip = is_aligned && step <= 2 * ek_strip_width(schedule);
    const int64_t reuse =
        fits_l1 || is_a_strip
            ? 0
            : ek_saturating_multiply(m, crowding_of_b(planner, schedule, step * size));
    return !problem->is_prepacked && !schedule->is_thin &&
           ek_planner_reaches(planner, CPU_PACK_B_MIN_REUSE,
                              reuse / (!schedule->keeps_strips ? 1
                                       : is_aligned            ? 4
                                                               : 2));
}

/* Whether each cache line of C is written just once, and by one tile. */
static bool can_bypass_cache(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t size = ek_size_of(problem->accumulator);
    if (schedule->form != EK_FORM_OUTER || schedule->packed[EK_C] || problem->has_epilogue ||
        (schedule->is_shallow && schedule->streams) || problem->is_prepacked || schedule->is_thin ||
        schedule->quads || ek_has_structure(problem, EK_C) || problem->beta_class != EK_BETA_ZERO ||
        problem->extent[EK_K] > ek_planner_size(planner, CPU_BYPASS_DEPTH_BYTES) / size)
        return false;
    for (int d = 0; d < problem->rank; d++)
        if (d != ek_role_begin(problem, EK_N) &&
            problem->dimensions[d].stride[EK_C] * size % EK_CACHE_LINE != 0)
            return false;
    return first_of(problem, EK_N).extent * size >= EK_CACHE_LINE;
}

/* How many rows of a large operand that is read in place to take at a time, or 0 for any number.
 * Under one tile each long row is a stream. Otherwise a strip of them must stay in L1 for the next
 * tile, and their pages in the TLB for the next strip. */
static int64_t count_streams(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const bool is_outer = schedule->form == EK_FORM_OUTER;
    const int input = is_outer ? EK_B : EK_A;
    if (schedule->is_shallow)
        return shallow_streams(planner, problem);
    if (schedule->form == EK_FORM_DOT || schedule->packed[input] || problem->is_prepacked)
        return 0;
    if (problem->extent[EK_M] <= schedule->kernels->tile_rows[schedule->tile_vectors] &&
        is_streamed(planner, schedule, input))
        return ek_planner_size(planner, CPU_STREAM_ROWS);
    return problem->extent[EK_M] > 1 && goes_by_strips(planner, schedule)
               ? ek_planner_size(planner, CPU_STRIP_ROWS)
               : 0;
}

/* What to do about operands that are too large for the caches. */
static void plan_for_memory(const ek_planner *planner, ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    /* Short sums over inputs in place go through memory in order, and the hardware keeps up with
     * those. It does not with C, of which a tile writes a little to each of several rows. Tiles of
     * one vector have no time to spare for prefetching. */
    const bool can_look_ahead =
        schedule->packed[EK_A] || schedule->packed[EK_B] ||
        (schedule->tile_vectors > 1 &&
         problem->extent[EK_K] >= ek_planner_size(planner, CPU_LOOKAHEAD_DEPTH_BYTES) /
                                      ek_size_of(problem->accumulator));
    const bool is_large =
        schedule->is_large && !schedule->is_thin && !schedule->quads && !schedule->is_shallow;
    schedule->lookahead_runs =
        is_large && can_look_ahead ? ek_planner_size(planner, CPU_LOOKAHEAD_RUNS) : 0;
    schedule->slowest_pace = ek_planner_size(planner, CPU_LOOKAHEAD_PACE);
    schedule->c_ahead = is_large && !can_look_ahead && ek_largest_operand(problem) == EK_C
                            ? schedule->kernels->tile_rows[schedule->tile_vectors] *
                                  first_of(problem, EK_M).stride[EK_C]
                            : 0;
    schedule->streams = count_streams(planner, schedule);
    schedule->bypasses_cache =
        can_bypass_cache(planner, schedule) &&
        ek_planner_reaches(planner, CPU_BYPASS_MIN_BYTES, bytes_of(problem, EK_C));
    if (schedule->bypasses_cache &&
        schedule->tile_vectors * planner->isa->vector_bytes % EK_CACHE_LINE != 0)
        schedule->tile_vectors = schedule->kernels->tile_vectors;
}

/* A lone operand that is as large as L2 leaves it too, as there is little to do between its visits.
 */
static int64_t weigh_operands(const ek_problem *problem) {
    return ek_max(ek_problem_bytes(problem),
                  ek_saturating_multiply(2, bytes_of(problem, ek_largest_operand(problem))));
}

/* A batch of small matrix-vector products is too little for a call of the kernel each, and one
 * whose matrices' rows are interleaved would be read out of order. With their rows in the batch,
 * they are one list of dot products, in memory order. */
static void list_small_products(const ek_planner *planner, ek_problem *problem) {
    if (problem->extent[EK_N] > 1 || problem->extent[EK_M] == 1 || problem->extent[EK_BATCH] == 1)
        return;
    int64_t together = ek_size_of(problem->accumulator);
    uint8_t order[EK_MAX_DIMENSIONS];
    const int rank = ek_problem_memory_order(problem, EK_A, order);
    for (int i = 0; i < rank && ek_role_at(problem, order[i]) != EK_BATCH; i++)
        together = ek_saturating_multiply(together, problem->dimensions[order[i]].extent);
    if (!ek_same_bits(problem->dtype[EK_B], problem->accumulator) ||
        ek_planner_reaches(planner, CPU_UNLISTED_MIN_BYTES, together))
        return;
    problem->role_end[EK_BATCH] = problem->role_end[EK_M];
    problem->extent[EK_BATCH] *= problem->extent[EK_M];
    problem->extent[EK_M] = 1;
}

static bool suits_short_dots(const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const ek_dimension rows = first_of(problem, EK_BATCH);
    return schedule->form == EK_FORM_DOT && problem->inputs == 2 &&
           problem->extent[EK_M] * problem->extent[EK_N] == 1 && rows.stride[EK_C] == 1 &&
           rows.extent > 2 &&
           problem->extent[EK_K] <= EK_SHORT_SUM_VECTORS * schedule->kernels->lane_count;
}

void ek_arrange(const ek_planner *planner, const ek_problem *problem, ek_form form,
                ek_schedule *schedule) {
    schedule->isa = planner->isa;
    schedule->kernels = planner->isa->kernels[problem->accumulator];
    schedule->form = form;
    schedule->flat = false;
    schedule->tile_vectors = 1;
    schedule->parts = 1;
    schedule->part_stride = 0;
    schedule->epilogue_bytes = ek_planner_size(planner, CPU_MAP_BYTES);
    /* The other kernels pass through A once, and through B for every few rows of it. */
    schedule->swapped = form == EK_FORM_OUTER ? ek_prefers_m(planner->isa, problem)
                                              : problem->extent[EK_N] > problem->extent[EK_M];
    ek_problem *const arranged = &schedule->problem;
    if (schedule->swapped)
        copy_swapping_inputs(problem, arranged);
    else
        memcpy(arranged, problem, ek_problem_size(problem));

    if (form == EK_FORM_DOT)
        list_small_products(planner, arranged);
    schedule->quads = suits_quads(planner, schedule) ? ek_quads_of(planner->isa) : NULL;
    schedule->is_thin = suits_thin_kernels(planner, schedule);
    order_role(arranged, EK_M, larger_of(arranged, EK_C, EK_A));
    const int larger_input = larger_of(arranged, EK_A, EK_B);
    order_role(arranged, EK_K, larger_input);
    if (form == EK_FORM_OUTER && !has_even_depth(planner, arranged, larger_input))
        order_role(arranged, EK_K, EK_A); /* A is packed in rows along k, and B across them */
    if (form == EK_FORM_DOT)
        order_role(arranged, EK_BATCH, ek_largest_operand(arranged));
    else
        arrange_vectors(planner, schedule);

    schedule->is_shallow = suits_shallow(planner, schedule);
    if (schedule->is_shallow) {
        schedule->flat = false;
        schedule->tile_vectors = arranged->extent[EK_M] <= schedule->kernels->tile_rows[4] ? 4 : 2;
    }
    schedule->is_large =
        form == EK_FORM_OUTER &&
        ek_planner_reaches(planner, CPU_LOOKAHEAD_MIN_BYTES, weigh_operands(arranged));
    schedule->keeps_strips =
        form == EK_FORM_OUTER && !schedule->is_large &&
        !ek_planner_reaches(planner, CPU_ROWS_MIN_DEPTH, arranged->extent[EK_K]);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        schedule->packed[operand] = ek_operand_has(arranged, operand, EK_BATCH) &&
                                    (operand == EK_C || !schedule->is_shallow) &&
                                    (!is_usable(planner, schedule, operand) ||
                                     (form == EK_FORM_OUTER && operand != EK_C &&
                                      repays_packing(planner, schedule, operand)));
    schedule->is_thin &= !schedule->packed[weights_of(schedule)];
    if (arranged->structure.kind != EK_GENERAL) /* see structure.h */
        schedule->packed[arranged->structure.operand] = arranged->structure.operand != EK_C;

    schedule->has_short_dots = suits_short_dots(schedule);
    plan_for_memory(planner, schedule);
}
