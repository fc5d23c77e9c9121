/* The kernels of a general or symmetric matrix times a vector: GEMV and SYMV, banded and packed
 * too. */
#include "backend/cpu/kernels/level12/diagonals.h"

/* What a product does with each column: A x adds a multiple of the column to y, the transposed
 * product takes its dot product with x, and a symmetric product does both. */
typedef struct {
    bool adds, dots, is_dense, is_unit; /* constants */
} product_kind;

/* For a symmetric matrix: adds to y the product of the square on the diagonal that has columns
 * `first` to first + count. It goes number by number, since its columns would not fill a vector. */
INLINE void multiply_square(const ek_column_task *task, const pass *now, int64_t first,
                            const number *scaled_x, bool is_lower) {
    number y[GROUP];
    UNROLLED_FOR (int c = 0; c < now->count; c++)
        y[c] = number_at(element_of(task->y, first + c)) +
               scaled_x[c] * element_of(now->sources[c], first + c)->parts[0];
    UNROLLED_FOR (int i = 1; i < GROUP; i++)
        UNROLLED_FOR (int j = 0; j < GROUP - 1; j++) {
            if (j >= i || i >= now->count)
                continue;
            const int r = is_lower ? i : j, c = is_lower ? j : i;
            const number a =
                conjugated_if(task->conjugates, number_at(element_of(now->sources[c], first + r)));
            y[r] += times(a, scaled_x[c]);
            y[c] += times(conjugated_if(true, a), scaled_x[r]);
        }
    UNROLLED_FOR (int c = 0; c < now->count; c++)
        set_number(element_of(task->y, first + c), y[c]);
}

INLINE void multiply_columns(const ek_column_task *task, const ek_scaling *scaling, int64_t first,
                             int count, product_kind kind) {
    const ek_columns *const a = &task->a;
    const bool is_symmetric = kind.adds && kind.dots;
    pass now = {count, kind.adds, kind.dots, kind.is_unit, .target = task->y, .dotted = task->x};
    row_range rows[GROUP] = {{0}};
    int64_t places[GROUP];
    number scaled_x[GROUP];
    UNROLLED_FOR (int c = 0; c < count; c++) {
        const int64_t j = first + c;
        element *const column =
            kind.is_dense ? (element *)a->data + j * a->across : column_of(a, j);
        now.sources[c] = (ek_vector){column, kind.is_unit ? 1 : a->down};
        rows[c] = kind.is_dense  ? (row_range){0, a->rows}
                  : is_symmetric ? rows_beside_square(a, j, first, count)
                                 : rows_of(a, j);
        places[c] = j * task->y.step;
        if (!kind.adds)
            continue;
        const number x = conjugated_if(task->conjugates_x, number_at(element_of(task->x, j)));
        scaled_x[c] = times(number_at(&scaling->alpha), x);
        now.factors[c] = factor_of(scaled_x[c], task->conjugates);
    }
    if (is_symmetric && a->above == 0)
        multiply_square(task, &now, first, scaled_x, true);
    else if (is_symmetric)
        multiply_square(task, &now, first, scaled_x, false);
    run_columns(&now, rows);
    vector sums[GROUP];
    UNROLLED_FOR (int c = 0; c < count; c++)
        sums[c] = join(now.sums[c], scaling);
    if (kind.dots)
        finish_sums(task->y.data, places, sums, count, scaling);
}

/* Sets y = beta y, and changes `scaling` so that what follows adds to y. */
INLINE void scale_first(const ek_column_task *task, ek_scaling *scaling, int64_t n) {
    if (!scaling->reads_c && task->y.step == 1)
        memset(task->y.data, 0, (size_t)n * sizeof(element));
    else if (!scaling->reads_c)
        for (int64_t i = 0; i < n; i++)
            set_number(element_of(task->y, i), 0);
    else if (number_at(&task->beta) != 1)
        scale_in_place(n, task->y, task->y, &task->beta);
    set_number(&scaling->beta, 1);
    scaling->reads_c = true;
}

INLINE void multiply_matrix(const ek_column_task *given, product_kind kind) {
    const ek_column_task task = *given; /* a copy, which no store can change */
    ek_scaling scaling = {task.alpha, task.beta, number_at(&task.beta) != 0,
                          task.conjugates != (kind.adds && kind.dots), task.conjugates_x};
    if (kind.adds)
        scale_first(given, &scaling, task.a.rows);
    int64_t j = kind.adds && kind.dots ? task.first_column : 0;
    /* In a narrow band, neighbouring columns share too few rows to be worth grouping. */
    const int64_t least_width =
        kind.adds && kind.dots ? ek_min(2 * GROUP, task.a.rows - 1) : 4 * LANES;
    if (kind.is_unit && (kind.is_dense || task.a.below + task.a.above >= least_width))
        for (; j + GROUP <= task.a.columns; j += GROUP)
            multiply_columns(&task, &scaling, j, GROUP, kind);
    /* A dot product alone waits for each multiply-add, so two take no longer than one. */
    if (kind.is_dense && !kind.adds && j + 2 <= task.a.columns) {
        multiply_columns(&task, &scaling, j, 2, kind);
        j += 2;
    }
    for (; j < task.a.columns; j++)
        multiply_columns(&task, &scaling, j, 1, kind);
}

enum { SHORT_VECTORS = 4 };

_Static_assert(SHORT_VECTORS *VECTOR_BYTES <= EK_SHORT_BYTES, "threads never make a y this short");

/* A x for a short y, all of which stays in registers. Each of its vectors has several accumulators,
 * to hide the latency of a multiply-add. */
INLINE void multiply_into_registers(const ek_column_task *task, int vectors, edge last) {
    const int chains = (vectors > 2 ? 2 : 4) / PARTS;
    const int64_t across = task->a.across, step = task->x.step;
    const element *a = task->a.data, *x = task->x.data;
    split sums[4][SHORT_VECTORS] = {0};
    for (int64_t left = task->a.columns; left > 0;)
        UNROLLED_FOR (int chain = 0; chain < chains; chain++) {
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                add_product(&sums[chain][v], broadcast_element(x),
                            load(a + v * LANES, v == vectors - 1 ? last : whole()));
            if (--left == 0)
                break;
            a += across;
            x += step;
        }
    const ek_scaling scaling = {task->alpha, task->beta, number_at(&task->beta) != 0,
                                task->conjugates_x, task->conjugates};
    UNROLLED_FOR (int v = 0; v < vectors; v++) {
        vector sum = join(sums[0][v], &scaling);
        UNROLLED_FOR (int chain = 1; chain < chains; chain++)
            sum += join(sums[chain][v], &scaling);
        finish(element_of(task->y, v * LANES), sum, &scaling, scaling.reads_c,
               v == vectors - 1 ? last : whole());
    }
}

/* The dot products of `count` short columns with x. If count > 1, y must be contiguous, so that the
 * results make one store. */
INLINE void dot_short_columns(const ek_column_task *task, const ek_scaling *scaling,
                              const vector *x, int64_t first, int count, int vectors, edge last) {
    vector sums[GROUP];
    UNROLLED_FOR (int c = 0; c < count; c++) {
        const element *const column = (const element *)task->a.data + (first + c) * task->a.across;
        split sum = {0};
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            add_product(&sum,
                        split_lanes(load(column + v * LANES, v == vectors - 1 ? last : whole())),
                        x[v]);
        sums[c] = join(sum, scaling);
    }
    finish_sums(element_of(task->y, first), (int64_t[GROUP]){0, 1, 2, 3}, sums, count, scaling);
}

/* The transposed product for a short x, all of which stays in registers. */
INLINE void multiply_from_registers(const ek_column_task *given, int vectors, edge last) {
    const ek_column_task task = *given;
    const ek_scaling scaling = {task.alpha, task.beta, number_at(&task.beta) != 0, task.conjugates,
                                task.conjugates_x};
    vector x[SHORT_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        x[v] = load(element_of(task.x, v * LANES), v == vectors - 1 ? last : whole());
    int64_t j = 0;
    for (; task.y.step == 1 && j + GROUP <= task.a.columns; j += GROUP)
        dot_short_columns(&task, &scaling, x, j, GROUP, vectors, last);
    for (; j < task.a.columns; j++)
        dot_short_columns(&task, &scaling, x, j, 1, vectors, last);
}

INLINE void multiply_in_registers(const ek_column_task *task, int vectors, edge last) {
    if (task->transposes)
        multiply_from_registers(task, vectors, last);
    else
        multiply_into_registers(task, vectors, last);
}

INLINE void multiply_short_columns(const ek_column_task *task, edge last) {
    switch ((task->a.rows - 1) / LANES) {
    case 0: multiply_in_registers(task, 1, last); break;
    case 1: multiply_in_registers(task, 2, last); break;
    case 2: multiply_in_registers(task, 3, last); break;
    default: multiply_in_registers(task, SHORT_VECTORS, last); break;
    }
}

static void multiply_full(const ek_column_task *task) {
    const int64_t rows = task->a.rows;
    if (rows > SHORT_VECTORS * LANES && task->transposes)
        multiply_matrix(task, (product_kind){false, true, true, true});
    else if (rows > SHORT_VECTORS * LANES)
        multiply_matrix(task, (product_kind){true, false, true, true});
    else if (rows % LANES)
        multiply_short_columns(task, first_lanes(rows % LANES));
    else
        multiply_short_columns(task, whole());
}

/* For a full matrix, if the vector that runs down its columns (y, or x if transposed) is not
 * contiguous. That vector is gathered onto the stack, a page at a time. */
__attribute__((noinline)) static void multiply_gathering(const ek_column_task *whole_task) {
    element gathered[EK_PAGE / sizeof(element)];
    ek_column_task task = *whole_task;
    ek_vector *const along = task.transposes ? &task.x : &task.y;
    const ek_vector given = *along;
    *along = (ek_vector){gathered, 1};
    const int64_t rows = task.a.rows, chunks = ek_divide_up(rows, EK_COUNT_OF(gathered));
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t row = ek_share_begin(rows, chunks, chunk);
        const ek_vector spread = {element_of(given, row), given.step};
        task.a.rows = ek_share_begin(rows, chunks, chunk + 1) - row;
        task.a.data = (element *)whole_task->a.data + row;
        if (task.transposes || number_at(&task.beta) != 0)
            copy(task.a.rows, spread, *along, NULL);
        multiply_full(&task);
        if (task.transposes)
            set_number(&task.beta, 1);
        else
            copy(task.a.rows, *along, spread, NULL);
    }
}

INLINE void multiply_band(const ek_column_task *task, bool is_unit) {
    if (task->transposes)
        multiply_matrix(task, (product_kind){false, true, false, is_unit});
    else
        multiply_matrix(task, (product_kind){true, false, false, is_unit});
}

static void general_product(const ek_column_task *task) {
    const ek_columns *const a = &task->a;
    const bool is_unit = (task->transposes ? task->x : task->y).step == 1;
    if (a->down == 1 && ek_is_full(a))
        (is_unit ? multiply_full : multiply_gathering)(task);
    else if (is_narrow_band(a) || (a->down != 1 && a->down + a->across == 1 && a->growth == 0))
        multiply_diagonals(task, EK_GENERAL_PRODUCT);
    else if (a->down == 1 && is_unit)
        multiply_band(task, true);
    else
        multiply_band(task, false);
}

static void symmetric_product(const ek_column_task *task) {
    if (is_narrow_band(&task->a))
        multiply_diagonals(task, EK_SYMMETRIC_PRODUCT);
    else if (task->a.down == 1 && task->x.step == 1 && task->y.step == 1)
        multiply_matrix(task, (product_kind){true, true, false, true});
    else
        multiply_matrix(task, (product_kind){true, true, false, false});
}
