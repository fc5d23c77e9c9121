/* The loops over a matrix's columns, be it full, banded or packed. Each does one or both of two
 * things to a column: add a multiple of it to a vector, or take its dot product with one. */
#include "backend/cpu/kernels/vectors.h"

/* The columns that share one pass over the vectors. */
enum { GROUP = 4 };

typedef struct {
    int64_t begin, end;
} row_range;

/* Where row 0 would be. */
INLINE element *column_of(const ek_columns *a, int64_t j) {
    return (element *)a->data + j * a->across + a->growth * (j * (j - 1) / 2);
}

INLINE row_range rows_of(const ek_columns *a, int64_t j) {
    return (row_range){ek_max(j - a->above, 0), ek_min(j + a->below + 1, a->rows)};
}

INLINE row_range rows_off_diagonal(const ek_columns *a, int64_t j) {
    const row_range rows = rows_of(a, j);
    return a->above == 0 ? (row_range){j + 1, rows.end} : (row_range){rows.begin, j};
}

INLINE element *element_of(ek_vector v, int64_t i) {
    return (element *)v.data + i * v.step;
}

/* target += the sum of factors[c] * sources[c], and sums[c] += sources[c] * dotted. */
typedef struct {
    int count;       /* a constant, as are the next three */
    bool adds, dots; /* which of the two it does */
    bool is_unit;    /* whether every step is 1 */
    ek_vector sources[GROUP], target, dotted;
    factor factors[GROUP];
    split sums[GROUP];
} pass;

INLINE element *row_in(const pass *now, ek_vector v, int64_t i) {
    return (element *)v.data + (now->is_unit ? i : i * v.step);
}

INLINE void take_rows(pass *now, int64_t i, edge lanes) {
    const vector x = now->dots ? load(row_in(now, now->dotted, i), lanes) : (vector){0};
    vector sum = {0};
    UNROLLED_FOR (int c = 0; c < now->count; c++) {
        const vector a = load(row_in(now, now->sources[c], i), lanes);
        if (now->adds)
            sum = c == 0 ? multiple(now->factors[0], a) : add_multiple(now->factors[c], a, sum);
        if (now->dots)
            add_product(&now->sums[c], split_lanes(a), x);
    }
    element *const y = row_in(now, now->target, i);
    if (now->adds)
        store(y, load(y, lanes) + sum, lanes);
}

/* A masked load would have to wait for the stores of the pass before, so a short pass has none. */
INLINE void run_pass(pass *now, row_range rows) {
    int64_t i = rows.begin;
    if (now->is_unit && rows.end - i > 2) {
        for (; i + LANES <= rows.end; i += LANES)
            take_rows(now, i, whole());
        if (LANES > 1 && i < rows.end)
            take_rows(now, i, first_lanes(rows.end - i));
        return;
    }
    _Pragma("GCC unroll 1") for (; i < rows.end; i++) take_rows(now, i, one_lane());
}

/* The same for one of its columns alone. */
INLINE void run_column(pass *now, int c, row_range rows) {
    pass one = {1,           now->adds,   now->dots,         now->is_unit,  {now->sources[c]},
                now->target, now->dotted, {now->factors[c]}, {now->sums[c]}};
    run_pass(&one, rows);
    now->sums[c] = one.sums[0];
}

/* Columns go together through the rows that they all have, and each alone through its others. */
INLINE void run_columns(pass *now, const row_range *rows) {
    const row_range shared = {rows[now->count - 1].begin, rows[0].end};
    const int64_t end = ek_max(shared.begin, shared.end);
    if (now->count > 1 && (shared.begin != rows[0].begin || shared.end != rows[now->count - 1].end))
        UNROLLED_FOR (int c = 0; c < now->count; c++)
            _Pragma("GCC unroll 1") for (int side = 0; side < 2; side++)
                run_column(now, c,
                           side ? (row_range){end, rows[c].end}
                                : (row_range){rows[c].begin, ek_min(shared.begin, rows[c].end)});
    run_pass(now, shared);
}

/* What a product does with each column. A symmetric one does both. */
typedef struct {
    bool adds, dots, is_dense, is_unit; /* constants */
} product_kind;

INLINE void multiply_columns(const ek_column_task *task, const ek_epilogue *epilogue, int64_t first,
                             int count, product_kind kind) {
    const ek_columns *const a = &task->a;
    const bool is_symmetric = kind.adds && kind.dots;
    pass now = {count, kind.adds, kind.dots, kind.is_unit, .target = task->y, .dotted = task->x};
    row_range rows[GROUP];
    int64_t places[GROUP];
    UNROLLED_FOR (int c = 0; c < count; c++) {
        const int64_t j = first + c;
        element *const column =
            kind.is_dense ? (element *)a->data + j * a->across : column_of(a, j);
        now.sources[c] = (ek_vector){column, a->down};
        rows[c] = kind.is_dense  ? (row_range){0, a->rows}
                  : is_symmetric ? rows_off_diagonal(a, j)
                                 : rows_of(a, j);
        places[c] = j * task->y.step;
        if (!kind.adds)
            continue;
        const number x = conjugated_if(task->conjugates_x, number_at(element_of(task->x, j)));
        const number scaled = times(number_at(&epilogue->alpha), x);
        now.factors[c] = factor_of(scaled, task->conjugates);
        if (is_symmetric)
            set_number(element_of(task->y, j),
                       number_at(element_of(task->y, j)) + scaled * column[j * a->down].parts[0]);
    }
    run_columns(&now, rows);
    vector sums[GROUP];
    UNROLLED_FOR (int c = 0; c < count; c++)
        sums[c] = join(now.sums[c], epilogue);
    if (kind.dots)
        finish_sums(task->y.data, places, sums, count, epilogue);
}

/* y = beta y, and from here on an epilogue that adds to it. */
INLINE void scale_first(const ek_column_task *task, ek_epilogue *epilogue, int64_t n) {
    if (!epilogue->reads_c && task->y.step == 1)
        memset(task->y.data, 0, (size_t)n * sizeof(element));
    else if (!epilogue->reads_c)
        for (int64_t i = 0; i < n; i++)
            set_number(element_of(task->y, i), 0);
    else if (number_at(&task->beta) != 1)
        scale_in_place(n, task->y, task->y, &task->beta);
    set_number(&epilogue->beta, 1);
    epilogue->reads_c = true;
}

INLINE void multiply_matrix(const ek_column_task *given, product_kind kind) {
    const ek_column_task task = *given; /* a copy, which no store can change */
    ek_epilogue epilogue = {task.alpha, task.beta, number_at(&task.beta) != 0,
                            task.conjugates != (kind.adds && kind.dots), task.conjugates_x};
    if (kind.adds)
        scale_first(given, &epilogue, task.a.rows);
    int64_t j = 0;
    /* In a narrow band, neighbouring columns have next to nothing in common. */
    if (kind.is_unit && (kind.is_dense || task.a.below + task.a.above >= 4 * LANES))
        for (; j + GROUP <= task.a.columns; j += GROUP)
            multiply_columns(&task, &epilogue, j, GROUP, kind);
    for (; j < task.a.columns; j++)
        multiply_columns(&task, &epilogue, j, 1, kind);
}

/* A band whose diagonals are contiguous, rather than its columns: vectors run along those. */
static void multiply_diagonals(const ek_column_task *task) {
    const ek_columns a = task->a;
    ek_epilogue epilogue = {task->alpha, task->beta, number_at(&task->beta) != 0, task->conjugates,
                            task->conjugates_x};
    scale_first(task, &epilogue, task->transposes ? a.columns : a.rows);
    for (int64_t under = -a.above; under <= a.below; under++) {
        const element *const diagonal = (const element *)a.data + under * a.down;
        const element *const x = element_of(task->x, task->transposes ? under : 0);
        element *const y = element_of(task->y, task->transposes ? 0 : under);
        const int64_t end = ek_min(a.columns, a.rows - under);
        for (int64_t j = ek_max(-under, 0); j < end; j += LANES) {
            const edge lanes = end - j < LANES ? first_lanes(end - j) : whole();
            split product = {0};
            add_product(&product, split_lanes(load(diagonal + j, lanes)), load(x + j, lanes));
            finish(y + j, join(product, &epilogue), &epilogue, true, lanes);
        }
    }
}

INLINE void multiply_general(const ek_column_task *task, bool transposes) {
    const ek_columns *const a = &task->a;
    if (a->down != 1 || (transposes ? task->x : task->y).step != 1)
        multiply_matrix(task, (product_kind){!transposes, transposes, false, false});
    else if (ek_is_full(a))
        multiply_matrix(task, (product_kind){!transposes, transposes, true, true});
    else
        multiply_matrix(task, (product_kind){!transposes, transposes, false, true});
}

static void general_product(const ek_column_task *task) {
    if (task->a.down != 1 && task->a.down + task->a.across == 1 && task->x.step == 1 &&
        task->y.step == 1)
        multiply_diagonals(task);
    else if (task->transposes)
        multiply_general(task, true);
    else
        multiply_general(task, false);
}

static void symmetric_product(const ek_column_task *task) {
    if (task->a.down == 1 && task->x.step == 1 && task->y.step == 1)
        multiply_matrix(task, (product_kind){true, true, false, true});
    else
        multiply_matrix(task, (product_kind){true, true, false, false});
}

/* Each element of y is used while it still has the value that is needed: for a product the old one,
 * and for a solve the new. */
INLINE void apply_triangle(const ek_column_task *given, bool solves, bool is_unit) {
    const ek_column_task task = *given;
    const ek_columns *const a = &task.a;
    const bool ascends = ((a->above == 0) != task.transposes) == solves;
    for (int64_t turn = 0; turn < a->columns; turn++) {
        const int64_t j = ascends ? turn : a->columns - 1 - turn;
        const ek_vector column = {column_of(a, j), a->down};
        number y = number_at(element_of(task.y, j)), others = 0;
        if (task.transposes) {
            pass now = {1, false, true, is_unit, {column}, .dotted = task.y};
            run_pass(&now, rows_off_diagonal(a, j));
            const ek_outcome sum =
                total_of(join(now.sums[0], &(ek_epilogue){.conjugate_a = task.conjugates}));
            others = number_of((part)sum.first, (part)sum.second);
        }
        number result = solves ? y - others : y;
        if (!task.has_unit_diagonal) {
            const number pivot = conjugated_if(task.conjugates, number_at(element_of(column, j)));
            result = solves ? result / pivot : times(result, pivot);
        }
        set_number(element_of(task.y, j), solves || !task.transposes ? result : result + others);
        if (!task.transposes) {
            pass now = {1,
                        true,
                        false,
                        is_unit,
                        {column},
                        task.y,
                        .factors = {factor_of(solves ? -result : y, task.conjugates)}};
            run_pass(&now, rows_off_diagonal(a, j));
        }
    }
}

INLINE void choose_steps(const ek_column_task *task, bool solves) {
    if (task->a.down == 1 && task->y.step == 1)
        apply_triangle(task, solves, true);
    else
        apply_triangle(task, solves, false);
}

static void triangular_product(const ek_column_task *task) {
    choose_steps(task, false);
}

static void triangular_solve(const ek_column_task *task) {
    choose_steps(task, true);
}

/* Here the column is the target, and x and y are the sources. */
INLINE void update_columns(const ek_column_task *given, int rank, bool is_symmetric, bool is_unit) {
    const ek_column_task task = *given;
    const number alpha = number_at(&task.alpha);
    for (int64_t j = 0; j < task.a.columns; j++) {
        const ek_vector column = {column_of(&task.a, j), task.a.down};
        pass now = {rank, true, false, is_unit, {task.x, task.y}, .target = column};
        UNROLLED_FOR (int c = 0; c < rank; c++) {
            const number across = number_at(element_of(c ? task.x : task.y, j));
            now.factors[c] = factor_of(
                times(conjugated_if(c, alpha), conjugated_if(task.conjugates_across, across)),
                task.conjugates);
        }
        run_pass(&now, rows_of(&task.a, j));
        if (IS_COMPLEX && is_symmetric)
            element_of(column, j)->parts[PARTS - 1] = 0;
    }
}

INLINE void update_matrix(const ek_column_task *task, int rank, bool is_symmetric) {
    if (task->a.down == 1 && task->x.step == 1 && (rank == 1 || task->y.step == 1))
        update_columns(task, rank, is_symmetric, true);
    else
        update_columns(task, rank, is_symmetric, false);
}

static void general_update(const ek_column_task *task) {
    update_matrix(task, 1, false);
}

static void symmetric_update(const ek_column_task *task) {
    update_matrix(task, 1, true);
}

static void symmetric_update_2(const ek_column_task *task) {
    update_matrix(task, 2, true);
}
