/* Running the long loops of level 2 on threads. Wherever a cut changes the rounding, it is chosen
 * by the shape alone.
 *
 *     general product          y is cut, or if that is short, the sum
 *     update                   the columns are cut into panels
 *     symmetric product,       each panel of columns sums into a window of its own, which has the
 *     triangular product,      rows that the panel reaches; then the windows are added up
 *     product of a wide band
 *     triangular solve         in halves, with a general product between them
 */
#include "backend/cpu/linalg/loops.h"
#include "backend/cpu/sizes.h"
#include "backend/cpu/threads/parallel_for.h"

#include <string.h>

/* A cut that is made for any number of threads leaves at least this many rows or columns, so that
 * runs stay long, and a window is small beside its panel. */
enum { LEAST_ROWS = 256, LEAST_COLUMNS = 64 };

enum { MOST_PARTS_ON_STACK = 32 };

typedef struct {
    int64_t begin, end;
} stretch;

typedef struct column_run {
    const ek_device *device;
    ek_dtype dtype;
    ek_column_loop loop;
    const ek_column_task *task;
    int64_t size, bytes; /* of an element, and of all that are stored */
    void (*run_part)(const struct column_run *run, int64_t part);
    int64_t parts;
    bool cuts_rows;  /* of a general matrix, */
    int64_t granule; /* at multiples of this */
    char *sums;      /* each part's, `pitch` elements apart */
    int64_t pitch, panels;
    stretch turns; /* the panels that have windows now, in the order of panel_in_turn() */
    stretch rows;  /* of y, that those windows cover */
} column_run;

static void run_kernel(const column_run *run, ek_column_loop loop, const ek_column_task *task) {
    run->device->loops[run->dtype]->columns[loop](task);
}

static void run_parts(void *argument, ek_hand *hand) {
    const column_run *const run = argument;
    for (int64_t part; ek_take_task(hand, &part);)
        run->run_part(run, part);
}

/* A general product reads each element and uses it once. Every other loop takes about twice as
 * long over it, since it writes the element too, uses it twice, or has short columns. */
static int32_t count_threads(const column_run *run) {
    return ek_threads_for_bytes(run->device, run->bytes << (run->loop != EK_GENERAL_PRODUCT));
}

static void share_out(column_run *run, void (*run_part)(const column_run *, int64_t)) {
    run->run_part = run_part;
    ek_deal(run->device, (ek_dealing){run->parts, count_threads(run), 0}, run_parts, run);
}

static int64_t count_chunks(const column_run *run) {
    return ek_divide_up(run->bytes, ek_size_value(&run->device->sizes, CPU_CHUNK_BYTES));
}

/* Parts of two chunks or more, and `most` at most. */
static int64_t count_parts(const column_run *run, int64_t most) {
    return ek_power_below(
        ek_max(ek_min(ek_min(count_chunks(run) / 2, most), EK_MOST_LOOP_PARTS), 1));
}

static ek_columns submatrix(const column_run *run, stretch rows, stretch columns) {
    const ek_columns *const a = &run->task->a;
    const int64_t j = columns.begin, shift = rows.begin - j;
    const int64_t offset = rows.begin * a->down + j * a->across + a->growth * (j * (j - 1) / 2);
    return (ek_columns){(char *)a->data + offset * run->size,
                        rows.end - rows.begin,
                        columns.end - j,
                        a->below - shift,
                        a->above + shift,
                        a->down,
                        a->across + a->growth * j,
                        a->growth};
}

/* The rows in which some columns have elements, or the columns in which some rows have. Where there
 * are none it gives the last, since the kernels need one. */
static stretch reach(stretch of, int64_t before, int64_t after, int64_t extent) {
    return (stretch){ek_min(ek_max(of.begin - before, 0), extent - 1),
                     ek_min(of.end + after, extent)};
}

static stretch rows_in(const ek_columns *a, stretch columns) {
    return reach(columns, a->above, a->below, a->rows);
}

static stretch columns_in(const ek_columns *a, stretch rows) {
    return reach(rows, a->below, a->above, a->columns);
}

/* General matrices */

static void run_general_part(const column_run *run, int64_t part) {
    const ek_columns *const a = &run->task->a;
    const int64_t length = run->cuts_rows ? a->rows : a->columns;
    const stretch own = {ek_granular_share(length, run->granule, run->parts, part),
                         ek_granular_share(length, run->granule, run->parts, part + 1)};
    const stretch other = run->cuts_rows ? columns_in(a, own) : rows_in(a, own);
    ek_column_task task = *run->task;
    task.a = run->cuts_rows ? submatrix(run, own, other) : submatrix(run, other, own);
    if (run->sums) {
        task.x = ek_from_element(task.x, own.begin, run->size);
        task.y = (ek_vector){run->sums + part * run->pitch * run->size, 1};
        task.beta = (ek_value){{0, 0}};
    } else {
        task.x = ek_from_element(task.x, other.begin, run->size);
        task.y = ek_from_element(task.y, own.begin, run->size);
    }
    run_kernel(run, run->loop, &task);
}

/* Each part sums into a y of its own. Those are the columns of a matrix, whose product with a
 * vector of ones adds them up. Only a very long sum has more parts than the stack holds. */
__attribute__((noinline)) static void run_split_sum(column_run *run, int64_t outputs,
                                                    int64_t most) {
    _Alignas(EK_CACHE_LINE) char on_stack[MOST_PARTS_ON_STACK * EK_SHORT_BYTES];
    const int64_t chunks = count_chunks(run);
    void *heap = NULL;
    run->parts = count_parts(run, chunks > 4 * MOST_PARTS_ON_STACK ? most : 1);
    if (run->parts <= MOST_PARTS_ON_STACK ||
        ek_allocate((size_t)run->parts * EK_SHORT_BYTES, &heap) != EK_OK)
        run->parts = ek_min(ek_min(ek_power_above(chunks), MOST_PARTS_ON_STACK), most);
    run->sums = heap ? heap : on_stack;
    run->pitch = EK_SHORT_BYTES / run->size;
    share_out(run, run_general_part);
    ek_value one = ek_one(run->dtype);
    run_kernel(run, run->loop,
               &(ek_column_task){
                   .a = {run->sums, outputs, run->parts, outputs, run->parts, 1, run->pitch, 0},
                   .x = {&one, 0},
                   .y = run->task->y,
                   .alpha = one,
                   .beta = run->task->beta});
    ek_free(heap);
}

/* In a full matrix, each element of y has the same rounding however y is cut. */
static bool run_general(column_run *run) {
    const ek_columns *const a = &run->task->a;
    const bool is_product = run->loop == EK_GENERAL_PRODUCT, is_full = ek_is_full(a);
    const bool y_is_down = is_product && !run->task->transposes;
    const int64_t outputs = y_is_down ? a->rows : a->columns;
    const bool cuts_sum = is_product && is_full && outputs * run->size <= EK_SHORT_BYTES;
    run->cuts_rows = y_is_down != cuts_sum;
    /* Each part keeps more rows than a short y has, since a short y goes to another kernel, which
     * rounds differently. */
    run->granule = (run->cuts_rows ? 2 * EK_SHORT_BYTES : EK_CACHE_LINE) / run->size;
    const int64_t most = (run->cuts_rows ? a->rows : a->columns) / run->granule;
    if (most < 2 || count_chunks(run) < 2)
        return false;
    if (cuts_sum) {
        run_split_sum(run, outputs, most);
        return true;
    }
    run->parts = is_full ? ek_min(count_threads(run), most)
                         : count_parts(run, run->cuts_rows ? outputs / LEAST_ROWS : most);
    share_out(run, run_general_part);
    return true;
}

/* Triangles, of which a symmetric matrix stores one */

static int64_t width_of(const ek_columns *a) {
    return ek_min(a->below + a->above, a->columns - 1);
}

/* The elements in a triangle's first columns, counted from its tip. */
static int64_t elements_in(const ek_columns *a, int64_t columns) {
    const int64_t growing = ek_min(columns, width_of(a));
    return growing * (growing + 1) / 2 + (columns - growing) * (width_of(a) + 1);
}

/* Panels have equal numbers of elements. */
static int64_t panel_begin(const column_run *run, int64_t panel) {
    const ek_columns *const a = &run->task->a;
    if (run->loop == EK_GENERAL_PRODUCT)
        return ek_share_begin(ek_min(a->columns, a->rows + a->above), run->panels, panel);
    const bool is_lower = a->above == 0;
    const int64_t wanted = ek_share_begin(elements_in(a, a->columns), run->panels,
                                          is_lower ? run->panels - panel : panel);
    int64_t low = 0;
    for (int64_t high = a->columns; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (elements_in(a, middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return is_lower ? a->columns - low : low;
}

static stretch panel_at(const column_run *run, int64_t panel) {
    return (stretch){panel_begin(run, panel), panel_begin(run, panel + 1)};
}

/* A transposed triangle's columns are dot products, so they reach only their own rows of y. */
static stretch window_of(const column_run *run, stretch columns) {
    return run->task->transposes ? columns : rows_in(&run->task->a, columns);
}

/* The task for some columns of a symmetric matrix, from the first row that they reach. */
static ek_column_task symmetric_panel(const column_run *run, stretch columns) {
    const stretch rows = rows_in(&run->task->a, columns);
    ek_column_task task = *run->task;
    task.a = submatrix(run, rows, (stretch){rows.begin, columns.end});
    task.first_column = columns.begin - rows.begin;
    task.x = ek_from_element(task.x, rows.begin, run->size);
    task.y = ek_from_element(task.y, rows.begin, run->size);
    return task;
}

/* A triangle's part on the diagonal, for those elements of a vector. */
static ek_column_task corner(const column_run *run, stretch columns, ek_vector y) {
    ek_column_task task = *run->task;
    task.a = submatrix(run, columns, columns);
    task.y = y;
    return task;
}

/* Gives the general product of what some columns of a triangle have outside their corner, and of a
 * whole vector x. Element i of y is at i - first. Returns false if they have nothing there. */
static bool beside_corner(const column_run *run, stretch columns, ek_vector y, int64_t first,
                          ek_column_task *task) {
    const ek_columns *const a = &run->task->a;
    const stretch reached = rows_in(a, columns);
    const stretch rows = a->above == 0 ? (stretch){columns.end, reached.end}
                                       : (stretch){reached.begin, columns.begin};
    if (rows.begin >= rows.end)
        return false;
    const stretch used = {ek_max(columns.begin, rows.begin - a->below),
                          ek_min(columns.end, rows.end + a->above)};
    const bool transposes = run->task->transposes;
    *task = (ek_column_task){
        .a = submatrix(run, rows, used),
        .x = ek_from_element(run->task->y, (transposes ? rows : used).begin, run->size),
        .y = ek_from_element(y, (transposes ? used : rows).begin - first, run->size),
        .alpha = ek_one(run->dtype),
        .beta = ek_one(run->dtype),
        .transposes = transposes,
        .conjugates = run->task->conjugates};
    return true;
}

static void update_panel(const column_run *run, int64_t panel) {
    const stretch columns = panel_at(run, panel);
    if (columns.begin == columns.end)
        return;
    const ek_column_task task = symmetric_panel(run, columns);
    run_kernel(run, run->loop, &task);
}

static void run_vectors(const column_run *run, ek_loop loop, int64_t n, ek_vector x, ek_vector y,
                        ek_value scalar) {
    if (n > 0)
        run->device->loops[run->dtype]->vectors[loop](n, x, y, &scalar);
}

static void clear(const column_run *run, int64_t n, ek_vector y) {
    ek_value zero = {{0, 0}};
    run_vectors(run, EK_LOOP_COPY, n, (ek_vector){&zero, 0}, y, zero);
}

/* A triangular product is in place, so its panels come in the order in which none writes to
 * elements that a later one reads. */
static stretch panel_in_turn(const column_run *run, int64_t turn) {
    const bool descends =
        run->loop == EK_TRIANGULAR_PRODUCT && (run->task->a.above == 0) != run->task->transposes;
    return panel_at(run, descends ? run->panels - 1 - turn : turn);
}

static ek_vector sums_of(const column_run *run, int64_t turn) {
    return (ek_vector){run->sums + (turn - run->turns.begin) * run->pitch * run->size, 1};
}

static void multiply_panel(const column_run *run, int64_t part) {
    const int64_t turn = run->turns.begin + part;
    const stretch columns = panel_in_turn(run, turn), window = window_of(run, columns);
    const ek_vector sums = sums_of(run, turn);
    ek_column_task task;
    if (run->loop != EK_TRIANGULAR_PRODUCT) {
        task = symmetric_panel(run, columns);
        if (run->loop == EK_GENERAL_PRODUCT) {
            task.a = submatrix(run, window, columns);
            task.x = ek_from_element(run->task->x, columns.begin, run->size);
        }
        task.y = sums;
        task.beta = (ek_value){{0, 0}};
        run_kernel(run, run->loop, &task);
        return;
    }
    task = corner(run, columns, ek_from_element(sums, columns.begin - window.begin, run->size));
    memset(sums.data, 0, (size_t)((window.end - window.begin) * run->size));
    run_vectors(run, EK_LOOP_COPY, task.a.columns,
                ek_from_element(run->task->y, columns.begin, run->size), task.y, task.alpha);
    run_kernel(run, run->loop, &task);
    if (beside_corner(run, columns, sums, window.begin, &task))
        run_kernel(run, EK_GENERAL_PRODUCT, &task);
}

static stretch share_of_rows(const column_run *run, int64_t part) {
    const int64_t begin = run->rows.begin, length = run->rows.end - begin;
    return (stretch){begin + ek_granular_share(length, EK_CACHE_LINE, run->parts, part),
                     begin + ek_granular_share(length, EK_CACHE_LINE, run->parts, part + 1)};
}

static stretch overlap(stretch a, stretch b) {
    return (stretch){ek_max(a.begin, b.begin), ek_min(a.end, b.end)};
}

static void scale_rows(const column_run *run, int64_t part) {
    const stretch own = share_of_rows(run, part);
    const ek_vector y = ek_from_element(run->task->y, own.begin, run->size);
    if (ek_is_zero(&run->task->beta, run->dtype))
        clear(run, own.end - own.begin, y);
    else
        run_vectors(run, EK_LOOP_SCALE, own.end - own.begin, y, y, run->task->beta);
}

/* Each element of y gets its windows in turn, however y is cut. In a triangular product, the first
 * that reaches an element is that of its own column, which replaces it. */
static void add_up_windows(const column_run *run, int64_t part) {
    const stretch own = share_of_rows(run, part);
    const ek_vector y = run->task->y;
    for (int64_t turn = run->turns.begin; turn < run->turns.end; turn++) {
        const stretch columns = panel_in_turn(run, turn), window = window_of(run, columns);
        const stretch replaced = overlap(own, columns), added = overlap(own, window);
        if (run->loop == EK_TRIANGULAR_PRODUCT && replaced.begin < replaced.end)
            clear(run, replaced.end - replaced.begin,
                  ek_from_element(y, replaced.begin, run->size));
        if (added.begin < added.end)
            run_vectors(run, EK_LOOP_AXPY, added.end - added.begin,
                        ek_from_element(sums_of(run, turn), added.begin - window.begin, run->size),
                        ek_from_element(y, added.begin, run->size), ek_one(run->dtype));
    }
}

/* Shares out `passes` over some rows of y. */
static void share_rows(column_run run, stretch rows, int64_t passes,
                       void (*run_part)(const column_run *, int64_t)) {
    run.rows = rows;
    run.bytes = passes * (rows.end - rows.begin) * run.size;
    run.parts = ek_max(ek_min(count_threads(&run), (rows.end - rows.begin) / EK_CACHE_LINE), 1);
    share_out(&run, run_part);
}

static void multiply_in_turns(column_run *run) {
    run->parts = run->turns.end - run->turns.begin;
    share_out(run, multiply_panel);
    const stretch first = window_of(run, panel_in_turn(run, run->turns.begin)),
                  last = window_of(run, panel_in_turn(run, run->turns.end - 1));
    const stretch rows = {ek_min(first.begin, last.begin), ek_max(first.end, last.end)};
    share_rows(*run, rows, ek_divide_up(run->parts * run->pitch, rows.end - rows.begin),
               add_up_windows);
}

/* Only a few windows for each thread exist at a time, so that they stay in its cache. How many
 * makes no difference to the order in which they are added. */
static bool multiply_in_panels(column_run *run) {
    enum { WINDOWS_FOR_A_THREAD = 8 };
    const ek_columns *const a = &run->task->a;
    run->panels =
        ek_min(ek_divide_up(count_chunks(run), 2), ek_min(a->rows, a->columns) / LEAST_COLUMNS);
    if (run->panels < 2)
        return false;
    run->panels = run->panels < 16 ? ek_power_below(run->panels) : run->panels;
    for (int64_t panel = 0; panel < run->panels; panel++) {
        const stretch window = window_of(run, panel_at(run, panel));
        run->pitch = ek_max(run->pitch, ek_round_up(window.end - window.begin, EK_CACHE_LINE));
    }
    const int64_t threads = count_threads(run), bytes = run->pitch * run->size;
    const int64_t at_once =
        ek_min(ek_min(threads > 1 ? threads * WINDOWS_FOR_A_THREAD : 1, run->panels),
               ek_max(ek_scratch_bound(run->device) / ek_max(bytes, 1), 1));
    void *memory;
    if (ek_allocate((size_t)(at_once * bytes), &memory) != EK_OK)
        return false;
    run->sums = memory;
    if (run->loop != EK_TRIANGULAR_PRODUCT && !ek_is_one(&run->task->beta, run->dtype))
        share_rows(*run, (stretch){0, a->rows}, 1, scale_rows);
    const int64_t rounds = ek_divide_up(run->panels, at_once);
    for (int64_t round = 0; round < rounds; round++) {
        run->turns = (stretch){ek_share_begin(run->panels, rounds, round),
                               ek_share_begin(run->panels, rounds, round + 1)};
        multiply_in_turns(run);
    }
    ek_free(memory);
    return true;
}

static bool update_in_panels(column_run *run) {
    run->parts = run->panels = count_threads(run);
    share_out(run, update_panel);
    return true;
}

/* A narrow band has nothing that could be shared. */
static bool solve_in_halves(const column_run *run) {
    const ek_column_task *const task = run->task;
    const int64_t n = task->a.columns, half = n / 2 & -16, side = ek_min(width_of(&task->a), half);
    if (side * side * run->size < 4 * ek_size_value(&run->device->sizes, CPU_CHUNK_BYTES))
        return false;
    const stretch top = {0, half}, bottom = {half, n};
    const bool is_lower = task->a.above == 0, top_is_first = is_lower != task->transposes;
    for (int turn = 0; turn < 2; turn++) {
        ek_column_task step;
        if (turn == 1 && beside_corner(run, is_lower ? top : bottom, task->y, 0, &step)) {
            step.alpha = ek_minus_one(run->dtype);
            ek_cpu_run_columns(run->device, run->dtype, EK_GENERAL_PRODUCT, &step);
        }
        const stretch own = top_is_first == (turn == 0) ? top : bottom;
        step = corner(run, own, ek_from_element(task->y, own.begin, run->size));
        ek_cpu_run_columns(run->device, run->dtype, run->loop, &step);
    }
    return true;
}

/* Returns false, having done nothing, if the kernel should take the task whole. */
static bool run_in_parts(column_run *run) {
    const ek_columns *const a = &run->task->a;
    if (run->loop == EK_GENERAL_PRODUCT || run->loop == EK_GENERAL_UPDATE) {
        const int64_t diagonals = ek_max(a->below + a->above + 1, 1);
        run->bytes = ek_min(a->rows, a->columns) * ek_min(ek_max(a->rows, a->columns), diagonals) *
                     run->size;
        /* Stretches of a wide band's rows would cut most of its columns short. */
        const bool is_wide_band = !ek_is_full(a) && diagonals > LEAST_ROWS / 2;
        return (is_wide_band && !run->task->transposes && multiply_in_panels(run)) ||
               run_general(run);
    }
    run->bytes = elements_in(a, a->columns) * run->size;
    return run->loop == EK_TRIANGULAR_SOLVE   ? solve_in_halves(run)
           : run->loop >= EK_SYMMETRIC_UPDATE ? update_in_panels(run)
                                              : multiply_in_panels(run);
}

static void run_in_place(column_run run) {
    if (!run_in_parts(&run))
        run_kernel(&run, run.loop, run.task);
}

/* Copies the strided vectors that the kernels read again for each column, and runs on the copies.
 * Returns false if there is no memory for them. */
__attribute__((noinline)) static bool run_on_copies(column_run run) {
    _Alignas(EK_CACHE_LINE) char on_stack[EK_PAGE];
    const ek_column_task *const given = run.task;
    const int64_t n = given->a.rows, bytes = ek_round_up(n * run.size, EK_CACHE_LINE);
    void *heap = NULL;
    if (2 * bytes > (int64_t)sizeof on_stack && ek_allocate(2 * (size_t)bytes, &heap) != EK_OK)
        return false;
    char *const room = heap ? heap : on_stack;
    const ek_value none = {{0, 0}};
    const bool is_update = run.loop >= EK_GENERAL_UPDATE,
               is_in_place = run.loop > EK_SYMMETRIC_PRODUCT && !is_update;
    ek_column_task task = *given;
    if (ek_rereads_x(run.loop, given) && given->x.step != 1)
        run_vectors(&run, EK_LOOP_COPY, n, given->x, task.x = (ek_vector){room, 1}, none);
    if (ek_rereads_y(run.loop, given) && given->y.step != 1) {
        task.y = (ek_vector){room + bytes, 1};
        if (is_update || is_in_place || !ek_is_zero(&given->beta, run.dtype))
            run_vectors(&run, EK_LOOP_COPY, n, given->y, task.y, none);
    }
    run.task = &task;
    run_in_place(run);
    if (task.y.data != given->y.data && !is_update)
        run_vectors(&run, EK_LOOP_COPY, n, task.y, given->y, none);
    ek_free(heap);
    return true;
}

void ek_cpu_run_columns(const ek_device *device, ek_dtype dtype, ek_column_loop loop,
                        const ek_column_task *task) {
    const column_run run = {device, dtype, loop, task, .size = ek_size_of(dtype)};
    if (!ek_repays_copies(loop, task) || !run_on_copies(run))
        run_in_place(run);
}
