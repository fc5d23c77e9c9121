/* Choosing the shape of the tiled kernel: start from the named sizes, pick a class of tile that
 * suits the extents, and shrink it until it fits the device. Every side is a power of two.
 *
 * In the formulas below, a block's tile is M by N with a depth of K, and a register tile is m by n.
 * A sum has s bytes, and an input's element has e bytes in shared memory. */
#include "backend/gpu/plan/tile_shape.h"

/* The shape of one tensor-core instruction: see cuda/tile_mma.cu. */
enum { WARP = 32, FRAGMENT_ROWS = 16, FRAGMENT_COLUMNS = 8, FRAGMENT_WORDS = 8 };

/* The rows or the columns: how many a block has, how many a register tile has, and the fewest
 * allowed. */
typedef struct {
    int32_t block, registers, least;
} side;

typedef struct {
    side rows, columns;
    int32_t depth;
    int32_t team;   /* the threads that share a register tile; 0 if one thread takes them all */
    int64_t size;   /* the bytes of a sum */
    int64_t stored; /* the bytes of an element in shared memory */
} tile;

static int64_t fragment_depth(int64_t element_bytes) {
    return FRAGMENT_WORDS * ek_max(4 / element_bytes, 1);
}

static side shrunk(side whole, int32_t block_divisor, int32_t registers_divisor) {
    const int32_t block = (int32_t)ek_max(whole.block / block_divisor, whole.least);
    const int64_t registers = ek_max(whole.registers / registers_divisor, whole.least);
    return (side){block, (int32_t)ek_min(registers, block), whole.least};
}

/* team * (M / m) * (N / n), or on a CPU 1. */
static int32_t count_threads(tile t) {
    const int32_t tiles = t.rows.block / t.rows.registers * (t.columns.block / t.columns.registers);
    return t.team ? t.team * tiles : 1;
}

/* A bound on the shared memory that the kernel declares. It is the sum of the lists of offsets,
 * taken as 64-bit and with 256 bytes for alignment, and of the tiles:
 *
 *     offsets, on a GPU          2 * (M + N + max(K, 64)) * 8 + 256
 *     offsets, on a CPU          2 * (M + N + K) * 8 + 256
 *     tiles of multiply-adds     (M + N) * (K + 1) * s, and on a CPU M * N * s more for the sums
 *     tiles on tensor cores      max((M + N) * (K * e + 4 * s) + 16 * K * e,
 *                                    warps * 8 * (n + 8) * s)
 *
 * On tensor cores, the padded inputs and the sums on their way to C take turns in the same
 * memory. */
static int64_t shared_bytes(tile t) {
    enum { LISTED_TERMS = 64, SLACK = 256 };
    const int64_t lines = t.rows.block + t.columns.block;
    const int64_t offsets =
        2 * (lines + ek_max(t.depth, t.team ? LISTED_TERMS : 0)) * (int64_t)sizeof(long) + SLACK;
    if (t.team < WARP) {
        const int64_t sums = t.team ? 0 : t.rows.block * t.columns.block;
        return (lines * (t.depth + 1) + sums) * t.size + offsets;
    }
    const int64_t line_bytes = t.depth * t.stored;
    const int64_t inputs = lines * (line_bytes + 4 * t.size) + 16 * line_bytes;
    const int64_t sums = count_threads(t) / WARP * 8 * (t.columns.registers + 8) * t.size;
    return ek_max(inputs, sums) + offsets;
}

/* The full tile for ordinary multiply-adds. The named sizes are for sums of 4 bytes: for 8 bytes
 * the columns are halved, and for 16 the rows too. */
static tile of_multiply_adds(const ek_gpu_planner *planner, int64_t size) {
    const int32_t row_divisor = size > 8 ? 2 : 1, column_divisor = size > 4 ? 2 : 1;
    const side rows = {ek_gpu_power(planner, GPU_TILE_ROWS),
                       ek_gpu_power(planner, GPU_REGISTER_ROWS), 1};
    const side columns = {ek_gpu_power(planner, GPU_TILE_COLUMNS),
                          ek_gpu_power(planner, GPU_REGISTER_COLUMNS), 1};
    return (tile){shrunk(rows, row_divisor, row_divisor),
                  shrunk(columns, column_divisor, column_divisor),
                  (int32_t)ek_max(ek_gpu_power(planner, GPU_TILE_DEPTH_BYTES) / size, 1),
                  ek_gpu_size(planner, GPU_LOCKSTEP_THREADS) > 1,
                  size,
                  size};
}

/* The full tile for tensor cores. The named sizes are for real sums: for c128 the columns are
 * halved. */
static tile of_tensor_cores(const ek_gpu_planner *planner, const ek_problem *problem) {
    const int64_t size = ek_size_of(problem->accumulator);
    const int64_t stored = size > 4 ? size : ek_size_of(problem->dtype[EK_A]);
    const int32_t divisor = size > 8 ? 2 : 1, warp_side = ek_gpu_power(planner, GPU_MMA_WARP_SIDE);
    const side rows = {ek_gpu_power(planner, GPU_MMA_ROWS), warp_side, FRAGMENT_ROWS};
    const side columns = {ek_gpu_power(planner, GPU_MMA_COLUMNS), warp_side, FRAGMENT_COLUMNS};
    const int64_t depth = ek_gpu_power(planner, GPU_MMA_DEPTH_BYTES) / stored;
    return (tile){shrunk(rows, 1, 1),
                  shrunk(columns, divisor, divisor),
                  (int32_t)ek_max(depth, fragment_depth(stored)),
                  WARP,
                  size,
                  stored};
}

/* Each shape is a kernel to compile, so whatever the extents, a type has only five classes of tile:
 *
 *     narrow rows, columns or both   a side is divided by 8 if the problem fills at most a quarter
 *                                    of it
 *     half as long both ways         otherwise, if the problem fills at most half of either side,
 *                                    or has fewer blocks than gpu.grid.min_blocks / 2
 *     full                           otherwise
 *
 * A block on a GPU needs many threads, so there the register tile's side shrinks too, by 4 or by
 * 2. */
static tile choose_class(const ek_gpu_planner *planner, tile t, const ek_gpu_walk walks[EK_WALKS]) {
    enum { NARROWING = 8 };
    const int64_t m = walks[EK_WALK_ROWS].length, n = walks[EK_WALK_COLUMNS].length;
    const bool few_rows = m <= 2 * t.rows.block / NARROWING;
    const bool few_columns = n <= 2 * t.columns.block / NARROWING;
    const int64_t blocks = ek_divide_up(m, t.rows.block) * ek_divide_up(n, t.columns.block) *
                           walks[EK_WALK_BATCH].length;
    if (few_rows || few_columns) {
        t.rows = few_rows ? shrunk(t.rows, NARROWING, t.team ? 4 : 1) : t.rows;
        t.columns = few_columns ? shrunk(t.columns, NARROWING, t.team ? 4 : 1) : t.columns;
    } else if (2 * m <= t.rows.block || 2 * n <= t.columns.block ||
               blocks < ek_gpu_size(planner, GPU_GRID_MIN_BLOCKS) / 2) {
        t.rows = shrunk(t.rows, 2, t.team ? 2 : 1);
        t.columns = shrunk(t.columns, 2, t.team ? 2 : 1);
    }
    return t;
}

/* Halves the depth or the longer side until the tile is within the device's shared memory and
 * threads. Returns false if even the smallest tile is too large. */
static bool fit_to_device(const ek_gpu_planner *planner, tile *t) {
    const int64_t least_depth = t->team == WARP ? fragment_depth(t->stored) : 1;
    for (;;) {
        const bool has_room = shared_bytes(*t) <= ek_gpu_size(planner, GPU_SHARED_BYTES);
        const bool has_threads = count_threads(*t) <= ek_gpu_size(planner, GPU_BLOCK_MAX_THREADS);
        if (has_room && has_threads)
            return true;
        side *const longer = t->rows.block > t->columns.block ? &t->rows : &t->columns;
        if (has_threads && t->depth > least_depth && (t->team || t->depth > longer->block / 2))
            t->depth /= 2;
        else if (longer->block > longer->least)
            *longer = shrunk(*longer, 2, 1);
        else
            return false;
    }
}

/* The blocks that a compute unit is asked to hold at once, through __launch_bounds__, which keeps
 * the compiler from spending more registers than that leaves. With R the registers of a thread:
 *
 *     blocks = gpu.block.registers / (threads * R), kept between 1 and 2
 *     R      = ((m * n / team + multiplied) * s + (M + N) * K / threads * e) / 4 + 32
 *
 * R counts the thread's sums, the inputs that it multiplies at once (m + n, or a quarter of that on
 * tensor cores), its share of the next tiles, and its addresses. On a CPU the team counts as 1. */
static int32_t count_resident_blocks(const ek_gpu_planner *planner, tile t) {
    enum { FOR_ADDRESSES = 32, MOST = 2 };
    const int64_t threads = count_threads(t), lines = t.rows.registers + t.columns.registers;
    const int64_t sums = t.rows.registers * t.columns.registers / ek_max(t.team, 1);
    const int64_t multiplied = t.team == WARP ? lines * FRAGMENT_WORDS / WARP : lines;
    const int64_t fetched = (t.rows.block + t.columns.block) * t.depth / threads;
    const int64_t registers =
        ((sums + multiplied) * t.size + fetched * t.stored) / 4 + FOR_ADDRESSES;
    return (int32_t)ek_max(
        ek_min(ek_gpu_size(planner, GPU_REGISTERS) / (threads * registers), MOST), 1);
}

static bool suits_tensor_cores(const ek_gpu_planner *planner, const ek_problem *problem) {
    const ek_dtype input = problem->dtype[EK_A], sum = problem->accumulator;
    const bool is_narrow =
        input == problem->dtype[EK_B] &&
        (sum == EK_F32 ? input == EK_F16 || input == EK_BF16 : sum == EK_I32 && input == EK_I8);
    return planner->gpu->tensor_core_text && (is_narrow || sum == EK_F64 || sum == EK_C128) &&
           ek_gpu_size(planner, GPU_LOCKSTEP_THREADS) == WARP &&
           ek_gpu_reaches(planner, GPU_MMA_MIN_FLOPS, ek_problem_flops(problem));
}

void ek_gpu_shape_tiles(const ek_gpu_planner *planner, const ek_problem *problem,
                        const ek_gpu_walk walks[EK_WALKS], ek_gpu_variant *variant) {
    tile t = choose_class(planner, of_tensor_cores(planner, problem), walks);
    variant->on_tensor_cores = suits_tensor_cores(planner, problem) && fit_to_device(planner, &t);
    if (!variant->on_tensor_cores) {
        t = choose_class(planner, of_multiply_adds(planner, t.size), walks);
        fit_to_device(planner, &t); /* a tile of one element is within any device's limits */
        const int64_t reals = ek_max(
            ek_gpu_power(planner, GPU_PACK_BYTES) / ek_alignment_of(problem->accumulator), 1);
        variant->group = (int32_t)ek_min(t.rows.registers, reals);
        variant->pack = (int32_t)ek_min(t.columns.registers, reals);
    }
    variant->threads = count_threads(t);
    variant->resident_blocks = count_resident_blocks(planner, t);
    variant->tile_m = t.rows.block;
    variant->tile_n = t.columns.block;
    variant->tile_k = t.depth;
    variant->register_m = t.rows.registers;
    variant->register_n = t.columns.registers;
}
