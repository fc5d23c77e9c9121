/* Arranging a problem for kernels/tile.cl: its walks, and tiles that fit both it and the device.
 */
#include "backend/gpu/plan.h"
#include "backend/gpu/walk.h"

#define SWAP(type, x, y)                                                                           \
    do {                                                                                           \
        const type swapped = (x);                                                                  \
        (x) = (y);                                                                                 \
        (y) = swapped;                                                                             \
    } while (0)

/* One side of the tile: the block's lines, and a register tile's. */
typedef struct {
    int32_t block, thread;
} side;

typedef struct {
    side rows, columns;
    int32_t depth;
    bool lockstep; /* else one thread takes all the register tiles */
} tile;

static side shrunk(side whole, int32_t block_divisor, int32_t thread_divisor) {
    const int32_t block = (int32_t)ek_max(whole.block / block_divisor, 1);
    return (side){block, (int32_t)ek_min(ek_max(whole.thread / thread_divisor, 1), block)};
}

static int32_t count_threads(tile t) {
    return t.lockstep ? t.rows.block / t.rows.thread * (t.columns.block / t.columns.thread) : 1;
}

/* Each thread copies one element or more of both inputs' tiles. */
static int32_t least_depth(tile t) {
    return (int32_t)ek_max(count_threads(t) / ek_min(t.rows.block, t.columns.block), 1);
}

/* As the kernel declares it, with wide indices and room for alignment. */
static int64_t shared_bytes(tile t, int64_t size) {
    const int64_t lines = t.rows.block + t.columns.block;
    const int64_t sums = t.lockstep ? 0 : t.rows.block * t.columns.block;
    return (lines * (t.depth + 1) + sums) * size +
           (2 * lines + 4 * t.depth + 32) * (int64_t)sizeof(long);
}

/* Whatever the extents, a type has five classes of tile: full, half as long both ways, and with the
 * rows, the columns or both narrow. Threads in lockstep must stay many, so they each take less. */
static tile choose_class(const ek_gpu_planner *planner, const ek_gpu_walk walks[EK_WALKS],
                         int64_t size) {
    enum { NARROWING = 8 };
    const bool lockstep = ek_gpu_size(planner, GPU_LOCKSTEP_THREADS) > 1;
    const int32_t row_divisor = size > 8 ? 2 : 1, column_divisor = size > 4 ? 2 : 1;
    tile t = {shrunk((side){ek_gpu_power(planner, GPU_TILE_ROWS),
                            ek_gpu_power(planner, GPU_REGISTER_ROWS)},
                     row_divisor, row_divisor),
              shrunk((side){ek_gpu_power(planner, GPU_TILE_COLUMNS),
                            ek_gpu_power(planner, GPU_REGISTER_COLUMNS)},
                     column_divisor, column_divisor),
              (int32_t)ek_max(ek_gpu_power(planner, GPU_TILE_DEPTH_BYTES) / size, 1), lockstep};

    const int64_t m = walks[EK_WALK_ROWS].length, n = walks[EK_WALK_COLUMNS].length;
    const bool few_rows = m <= 2 * t.rows.block / NARROWING;
    const bool few_columns = n <= 2 * t.columns.block / NARROWING;
    const int64_t blocks = ek_divide_up(m, t.rows.block) * ek_divide_up(n, t.columns.block) *
                           walks[EK_WALK_BATCH].length;
    if (few_rows || few_columns) {
        t.rows = few_rows ? shrunk(t.rows, NARROWING, lockstep ? 4 : 1) : t.rows;
        t.columns = few_columns ? shrunk(t.columns, NARROWING, lockstep ? 4 : 1) : t.columns;
    } else if (2 * m <= t.rows.block || 2 * n <= t.columns.block ||
               blocks < ek_gpu_size(planner, GPU_GRID_MIN_BLOCKS) / 2) {
        t.rows = shrunk(t.rows, 2, lockstep ? 2 : 1);
        t.columns = shrunk(t.columns, 2, lockstep ? 2 : 1);
    }
    return t;
}

static tile fit_to_device(const ek_gpu_planner *planner, tile t, int64_t size) {
    for (;;) {
        t.depth = (int32_t)ek_max(t.depth, least_depth(t));
        const bool has_room = shared_bytes(t, size) <= ek_gpu_size(planner, GPU_SHARED_BYTES);
        const bool has_threads = count_threads(t) <= ek_gpu_size(planner, GPU_BLOCK_MAX_THREADS);
        if (has_room && has_threads)
            return t;
        side *const longer = t.rows.block > t.columns.block ? &t.rows : &t.columns;
        if (has_threads && t.depth > least_depth(t) && (t.lockstep || t.depth > longer->block / 2))
            t.depth /= 2;
        else
            *longer = shrunk(*longer, 2, 1);
    }
}

/* Asking for as many blocks as the registers can hold keeps the compiler from spending more of
 * them. A thread needs its sums, its share of the next tiles, a row and a column, and some for
 * addresses. */
static int32_t count_resident_blocks(const ek_gpu_planner *planner, tile t, int64_t size) {
    enum { FOR_ADDRESSES = 32, MOST = 2 };
    const int64_t threads = count_threads(t);
    const int64_t values = t.rows.thread * t.columns.thread + t.rows.thread + t.columns.thread +
                           (t.rows.block + t.columns.block) * t.depth / threads;
    const int64_t registers = values * size / 4 + FOR_ADDRESSES;
    return (int32_t)ek_max(
        ek_min(ek_gpu_size(planner, GPU_REGISTERS) / (threads * registers), MOST), 1);
}

static void exchange_inputs(ek_gpu_pass *pass) {
    ek_gpu_arguments *const arguments = &pass->arguments;
    SWAP(ek_gpu_source, pass->sources[EK_A], pass->sources[EK_B]);
    SWAP(int32_t, pass->variant.a_type, pass->variant.b_type);
    SWAP(long, arguments->offset[EK_A], arguments->offset[EK_B]);
    SWAP(int, arguments->conjugates[EK_A], arguments->conjugates[EK_B]);
    for (ek_gpu_axis *axis = arguments->axes; axis < arguments->axes + arguments->rank; axis++)
        SWAP(long, axis->stride[EK_A], axis->stride[EK_B]);
}

/* A walk serves those of two operands that are contiguous along it, or else the first. */
static void add_walk(const ek_gpu_planner *planner, const ek_problem *problem, ek_role role,
                     int first, int second, ek_gpu_arguments *arguments, int walk) {
    const ek_dimension_set set = ek_dimensions_of(problem, role, role);
    if (!ek_is_contiguous_along(problem, set, second))
        second = first;
    else if (!ek_is_contiguous_along(problem, set, first))
        first = second;
    const int64_t run = ek_gpu_size(planner, GPU_RUN_BYTES) / ek_size_of(problem->dtype[first]);
    ek_add_walk(arguments, walk, problem, (ek_walk_order){set, first, second, run});
}

/* Whether an input's tile is better read along the sum than along its own side. */
static bool runs_along_k(const ek_problem *problem, int input) {
    const ek_dimension_set sums = ek_dimensions_of(problem, EK_K, EK_K);
    return sums &
           ek_dimension_bit(ek_innermost_of(problem, ek_dimensions_of(problem, EK_M, EK_K), input));
}

void ek_gpu_arrange_tiles(const ek_gpu_planner *planner, const ek_problem *problem,
                          ek_gpu_pass *pass) {
    ek_gpu_arguments *const arguments = &pass->arguments;
    ek_gpu_walk *const walks = arguments->walks;
    /* The columns are the side along which C has the smaller stride. */
    const bool exchanges =
        ek_dimensions_of(problem, EK_M, EK_M) &
        ek_dimension_bit(ek_innermost_of(problem, ek_dimensions_of(problem, EK_M, EK_N), EK_C));
    const int left = exchanges ? EK_B : EK_A, right = exchanges ? EK_A : EK_B;
    add_walk(planner, problem, exchanges ? EK_N : EK_M, left, left, arguments, EK_WALK_ROWS);
    add_walk(planner, problem, exchanges ? EK_M : EK_N, EK_C, right, arguments, EK_WALK_COLUMNS);
    add_walk(planner, problem, EK_BATCH, EK_C, EK_C, arguments, EK_WALK_BATCH);
    add_walk(planner, problem, EK_K, left, right, arguments, EK_WALK_SUM);
    if (exchanges)
        exchange_inputs(pass);

    const int64_t size = ek_size_of(problem->accumulator);
    const tile t = fit_to_device(planner, choose_class(planner, walks, size), size);
    walks[EK_WALK_ROWS].pieces = ek_divide_up(walks[EK_WALK_ROWS].length, t.rows.block);
    walks[EK_WALK_COLUMNS].pieces = ek_divide_up(walks[EK_WALK_COLUMNS].length, t.columns.block);
    walks[EK_WALK_BATCH].pieces = walks[EK_WALK_BATCH].length;
    const ek_block_count blocks = {walks[EK_WALK_ROWS].pieces * walks[EK_WALK_COLUMNS].pieces *
                                   walks[EK_WALK_BATCH].pieces};
    ek_gpu_split_sum(planner, problem, blocks, problem->extent[EK_K], t.depth, arguments);

    ek_gpu_variant *const variant = &pass->variant;
    const int64_t reals =
        ek_max(ek_gpu_power(planner, GPU_PACK_BYTES) / ek_alignment_of(problem->accumulator), 1);
    variant->family = EK_GPU_TILED;
    variant->threads = count_threads(t);
    variant->resident_blocks = count_resident_blocks(planner, t, size);
    variant->tile_m = t.rows.block;
    variant->tile_n = t.columns.block;
    variant->tile_k = t.depth;
    variant->register_m = t.rows.thread;
    variant->register_n = t.columns.thread;
    variant->group = (int32_t)ek_min(t.rows.thread, reals);
    variant->pack = (int32_t)ek_min(t.columns.thread, reals);
    variant->a_along_k = runs_along_k(problem, left);
    variant->b_along_k = runs_along_k(problem, right);
}
