/* Solving with a small triangle, or applying it, panel by panel. */
#include "backend/cpu/linalg/triangle.h"

#include "backend/cpu/direct/direct.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/threads/parallel_for.h"
#include "base/os/memory.h"
#include "problem/routine.h"

#include <string.h>

/* The distance between packed rows: an odd number of cache lines, so that the rows spread over all
 * the sets of L1. */
static int64_t pitch_for(int64_t elements, int64_t size) {
    return (ek_divide_up(elements * size, EK_CACHE_LINE) | 1) * (EK_CACHE_LINE / size);
}

/* Half of a product's cycles, and some for each element of C, which goes through a corner. */
static int64_t estimate_work(const ek_isa *isa, const ek_problem *problem) {
    return ek_estimate_work(isa, problem) / 2 + ek_operand_bytes(problem, EK_C) / 4;
}

ek_panels ek_plan_panels(const ek_planner *planner, const ek_problem *problem, int32_t threads,
                         bool on_stack) {
    const ek_kernels *const kernels = planner->isa->kernels[problem->accumulator];
    const ek_dimension *const at = problem->dimensions;
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N];
    const int64_t size = ek_size_of(problem->accumulator);
    ek_panels panels = {
        .vectors = (int)ek_min(kernels->tile_vectors, ek_planner_size(planner, CPU_TILE_VECTORS)),
        .panel_columns = n,
        .threads = on_stack
                       ? 1
                       : ek_count_threads(planner, estimate_work(planner->isa, problem), threads)};
    const bool is_contiguous = at[EK_AT_N].stride[EK_C] == 1 || n == 1;
    if (on_stack && (is_contiguous || m * pitch_for(n, size) * size <= EK_STACK_BYTES)) {
        panels.pitch = is_contiguous ? 0 : pitch_for(n, size);
        return panels;
    }

    const int64_t strip = (int64_t)panels.vectors * kernels->lane_count;
    const int64_t line = EK_CACHE_LINE / size;
    const int64_t most = on_stack
                             ? ((EK_STACK_BYTES / EK_CACHE_LINE / m - 1) | 1) * line
                             : ek_max(ek_planner_size(planner, CPU_PANEL_BYTES) / size / m, strip);
    const int64_t count = ek_round_up(ek_divide_up(n, most), panels.threads);
    panels.panel_columns = ek_min(ek_round_up(ek_divide_up(n, count), strip),
                                  most < strip ? most : most - most % strip);
    if (!is_contiguous ||
        ek_planner_reaches(planner, CPU_PACK_B_MIN_REUSE,
                           m / 2 * ek_crowding(ek_abs(at[EK_AT_M].stride[EK_C]) * size)))
        panels.pitch = pitch_for(panels.panel_columns, size);
    if (!on_stack && at[EK_AT_K].stride[EK_A] != 1 && n > panels.panel_columns)
        panels.t_pitch = pitch_for(m, size);
    panels.shared_bytes = m * panels.t_pitch * size;
    panels.thread_bytes = m * panels.pitch * size;
    return panels;
}

typedef struct {
    const ek_isa *isa;
    const ek_problem *problem;
    const ek_panels *panels;
    const char *t;
    char *c, *scratch;
    ek_scratch_store *store;
    int64_t size, tile_rows, tiles;
    ek_value alpha;
} shared_run;

/* A tile's rows, and the `terms` other rows that it depends on: see the picture in triangle.h. */
typedef struct {
    int64_t row, rows, first_term, terms;
} tile;

/* Tiles are numbered from the triangle's tip. If the rows do not divide evenly, the short tile is
 * the one at the tip, which has no terms for the outer kernel. */
static tile tile_at(const shared_run *run, int64_t number) {
    const int64_t m = run->problem->extent[EK_M];
    const int64_t end = m - (run->tiles - 1 - number) * run->tile_rows;
    const int64_t begin = ek_max(end - run->tile_rows, 0);
    return run->problem->structure.is_upper ? (tile){m - end, end - begin, m - begin, begin}
                                            : (tile){begin, end - begin, 0, begin};
}

static const char *t_at(const shared_run *run, int64_t row, int64_t term) {
    const ek_dimension *const at = run->problem->dimensions;
    return run->t + (row * at[EK_AT_M].stride[EK_A] + term * at[EK_AT_K].stride[EK_A]) * run->size;
}

static char *packed_t_at(const shared_run *run, tile at) {
    return run->scratch + (at.row * run->panels->t_pitch + at.first_term) * run->size;
}

static void pack_triangle(const shared_run *run) {
    const ek_dimension *const dimensions = run->problem->dimensions;
    for (int64_t number = 1; number < run->tiles; number++) {
        const tile at = tile_at(run, number);
        run->isa->move(packed_t_at(run, at), t_at(run, at.row, at.first_term),
                       &(ek_plane){at.rows, at.terms, dimensions[EK_AT_M].stride[EK_A],
                                   dimensions[EK_AT_K].stride[EK_A], run->panels->t_pitch, 1},
                       run->size);
    }
}

static void run_panel(const shared_run *run, char *x, int64_t x_row, int64_t columns) {
    const ek_problem *const problem = run->problem;
    const ek_dtype dtype = problem->accumulator;
    const ek_algebra *const algebra = run->isa->algebra[dtype];
    const bool solves = problem->work == EK_SOLVE, is_upper = problem->structure.is_upper;
    const int64_t t_row = problem->dimensions[EK_AT_M].stride[EK_A], pitch = run->panels->t_pitch;
    const int64_t t_column = problem->dimensions[EK_AT_K].stride[EK_A], sign = is_upper ? -1 : 1;
    int64_t a_rows[EK_MAX_TILE_ROWS], c_rows[EK_MAX_TILE_ROWS];
    for (int i = 0; i < EK_MAX_TILE_ROWS; i++) {
        a_rows[i] = i * (pitch ? pitch : t_row);
        c_rows[i] = i * x_row;
    }
    ek_block block = {.a_rows = a_rows,
                      .c_rows = c_rows,
                      .a_step = pitch ? 1 : t_column,
                      .b_step = x_row,
                      .n = columns,
                      .vectors = run->panels->vectors,
                      .scaling = {solves ? ek_minus_one(dtype) : run->alpha, run->alpha, true,
                                  problem->conjugate[EK_A], false}};
    ek_corner corner = {.t_row = sign * t_row,
                        .t_column = sign * t_column,
                        .x_row = sign * x_row,
                        .columns = columns,
                        .has_unit_diagonal = problem->structure.has_unit_diagonal,
                        .conjugates = problem->conjugate[EK_A]};
    for (int64_t turn = 0; turn < run->tiles; turn++) {
        const tile at = tile_at(run, solves ? turn : run->tiles - 1 - turn);
        const int64_t tip = is_upper ? at.row + at.rows - 1 : at.row;
        corner.t = t_at(run, tip, tip);
        corner.x = x + tip * x_row * run->size;
        corner.rows = (int)at.rows;
        block.a = pitch ? packed_t_at(run, at) : t_at(run, at.row, at.first_term);
        block.b = x + at.first_term * x_row * run->size;
        block.c = x + at.row * x_row * run->size;
        block.m = at.rows;
        block.k = at.terms;
        if (!solves)
            algebra->multiply_corner(&corner);
        if (at.terms > 0 || !ek_is_one(&run->alpha, dtype))
            run->isa->kernels[dtype]->outer(&block);
        if (solves)
            algebra->solve_corner(&corner);
    }
}

/* `x` has room for a packed panel. */
static void take_panel(const shared_run *run, int64_t panel, char *x) {
    const int64_t m = run->problem->extent[EK_M], first = panel * run->panels->panel_columns;
    const int64_t columns = ek_min(run->panels->panel_columns, run->problem->extent[EK_N] - first);
    const int64_t c_row = run->problem->dimensions[EK_AT_M].stride[EK_C];
    const int64_t c_column = run->problem->dimensions[EK_AT_N].stride[EK_C],
                  pitch = run->panels->pitch;
    char *const c = run->c + first * c_column * run->size;
    if (!pitch) {
        run_panel(run, c, c_row, columns);
        return;
    }
    run->isa->move(x, c, &(ek_plane){m, columns, c_row, c_column, pitch, 1}, run->size);
    run_panel(run, x, pitch, columns);
    run->isa->move(c, x,
                   c_column == 1 ? &(ek_plane){m, columns, pitch, 1, c_row, 1}
                                 : &(ek_plane){columns, m, 1, pitch, c_column, c_row},
                   run->size);
}

static void run_thread(void *argument, ek_hand *hand) {
    const shared_run *const run = argument;
    const ek_panels *const panels = run->panels;
    const bool borrows = hand->thread > 0 && run->store && panels->pitch;
    const ek_scratch loan =
        borrows ? ek_take_scratch(run->store, hand->thread, panels->thread_bytes) : (ek_scratch){0};
    if (borrows && !loan.memory)
        return;
    char *const x = borrows
                        ? loan.memory
                        : run->scratch + panels->shared_bytes + hand->thread * panels->thread_bytes;
    for (int64_t panel; ek_take_task(hand, &panel);)
        take_panel(run, panel, x);
    if (borrows)
        ek_return_scratch(run->store, hand->thread, loan);
}

void ek_run_panels(const ek_device *device, const ek_problem *problem, const ek_panels *panels,
                   const ek_call *call, char *scratch) {
    const ek_isa *const isa = ek_isa_of(device);
    const int64_t size = ek_size_of(problem->accumulator);
    shared_run run = {.isa = isa,
                      .problem = problem,
                      .panels = panels,
                      .t = (const char *)call->data[EK_A] + problem->offset[EK_A] * size,
                      .c = (char *)call->data[EK_C] + problem->offset[EK_C] * size,
                      .scratch = scratch,
                      .store = call->store,
                      .size = size,
                      .tile_rows = isa->kernels[problem->accumulator]->tile_rows[panels->vectors],
                      .alpha = call->alpha};
    run.tiles = ek_divide_up(problem->extent[EK_M], run.tile_rows);
    if (panels->t_pitch)
        pack_triangle(&run);
    if (problem->extent[EK_N] <= panels->panel_columns) {
        take_panel(&run, 0, scratch + panels->shared_bytes);
        return;
    }
    const int64_t count = ek_divide_up(problem->extent[EK_N], panels->panel_columns);
    ek_deal(device, (ek_dealing){count, panels->threads, 0}, run_thread, &run);
}
