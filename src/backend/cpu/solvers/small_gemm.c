/* The solver that multiplies blocks with the kernels of the direct strategy, which are in
 * kernels/gemm/small_gemm.h. Those start a tile sooner than `outer` does, but they need evenly
 * spaced rows, prefetch nothing, and take all the rows through one strip before the next. That
 * suits a narrow block, or one whose strips stay in L1. */
#include "backend/cpu/run/sweep.h"
#include "base/error.h"

static bool suits(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int64_t m = ek_role_product(problem, schedule->block, EK_M);
    const int64_t n = ek_role_product(problem, schedule->block, EK_N);
    if (problem->has_epilogue || schedule->is_non_temporal || schedule->prefetch_runs ||
        problem->is_prepacked || ek_is_routine(problem) ||
        ek_kind_of(problem->accumulator) < EK_KIND_FLOAT || problem->extent[EK_K] == 1 ||
        (m > 1 && m != schedule->block[ek_role_begin(problem, EK_M)]))
        return false;
    const int64_t tile_rows = schedule->kernels->tile_rows[schedule->tile_vectors];
    return schedule->keeps_strips ||
           !ek_planner_reaches(
               planner, CPU_TABLES_MIN_TILES,
               ek_min(ek_divide_up(m, tile_rows), ek_divide_up(n, ek_strip_width(schedule))));
}

static void prepare(const ek_planner *planner, ek_schedule *schedule) {
    (void)planner;
    schedule->needs.steps_through_rows = true;
}

/* Multiplies `strips` strips from `strip` on, each `columns` wide, in every line of N of every
 * product. All have one shape, so the kernel is looked up once. */
static void multiply_strips(const ek_worker *worker, const ek_block *block, int64_t strip,
                            int64_t strips, int64_t columns) {
    const ek_schedule *const schedule = worker->schedule;
    const int rows = ek_role_begin(&schedule->problem, EK_M);
    const ek_product product = {block->m,
                                columns,
                                block->k,
                                .a_row = block->m > 1 ? worker->strides[EK_A][rows] : 0,
                                .a_step = block->a_step,
                                .b_step = block->b_step,
                                .b_column = 1,
                                .c_row = block->m > 1 ? worker->strides[EK_C][rows] : 0,
                                .c_column = 1};
    const ek_product_fn kernel = schedule->kernels->product_for(&product);
    const ek_scaling *const scaling = &block->scaling;
    const bool is_bare = !(scaling->reads_c || scaling->conjugate_a || scaling->conjugate_b) &&
                         ek_is_one(&scaling->alpha, schedule->problem.accumulator);
    const int64_t size = ek_size_of(schedule->problem.accumulator),
                  width = ek_strip_width(schedule);
    const int64_t *const a_items = ek_table_of(worker, EK_BATCH, EK_A);
    const int64_t *const b_items = ek_table_of(worker, EK_BATCH, EK_B);
    const int64_t *const c_items = ek_table_of(worker, EK_BATCH, EK_C);
    for (int64_t item = 0; item < worker->table_lengths[EK_BATCH]; item++)
        for (int64_t line = 0; line < worker->table_lengths[EK_N]; line++)
            for (int64_t s = strip; s < strip + strips; s++) {
                const int64_t b = b_items[item] + block->b_columns[line] + s * block->b_strip;
                const int64_t c = c_items[item] + block->c_columns[line] + s * width;
                kernel(&product, (const char *)block->a + a_items[item] * size,
                       (const char *)block->b + b * size, (char *)block->c + c * size,
                       is_bare ? NULL : scaling);
            }
}

/* A line of N is one small product, unless B is packed in strips: then each strip is one. */
static void multiply(ek_worker *worker, ek_block *block) {
    const int64_t width = ek_strip_width(worker->schedule);
    const int64_t strips = block->b_strip ? block->n / width : 0;
    if (strips > 0)
        multiply_strips(worker, block, 0, strips, width);
    if (strips * width < block->n)
        multiply_strips(worker, block, strips, 1, block->n - strips * width);
}

static void describe(const ek_schedule *schedule, char *text, size_t capacity) {
    (void)schedule;
    ek_append(text, capacity, ", as small products");
}

const ek_solver ek_small_gemm_solver = {.name = "small_gemm",
                                        .form = EK_FORM_OUTER,
                                        .stage = EK_BY_BLOCKS,
                                        .suits = suits,
                                        .prepare = prepare,
                                        .multiply = multiply,
                                        .describe = describe};
