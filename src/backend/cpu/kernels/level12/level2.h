/* The kernels of level 2 that work in place: a triangle applied to a vector or solved with (TRMV,
 * TRSV), and the updates of a matrix (GER, SYR, SYR2). */
#include "backend/cpu/kernels/level12/gemv.h"

/* What is done with a triangle. Both are constants. */
typedef struct {
    bool solves, transposes;
} triangle_kind;

INLINE number apply_pivot(const ek_column_task *task, triangle_kind kind, number y,
                          const element *at) {
    if (task->has_unit_diagonal)
        return y;
    const number pivot = conjugated_if(task->conjugates, number_at(at));
    return kind.solves ? quotient(y, pivot) : times(y, pivot);
}

/* One column, number by number. That suits a short one, since a vector of y would have to wait for
 * the stores of the columns before. */
INLINE void apply_column(const ek_column_task *task, triangle_kind kind, int64_t j) {
    const ek_vector column = {column_of(&task->a, j), task->a.down};
    const row_range rows = rows_beside_square(&task->a, j, j, 1);
    const bool is_lower = task->a.above == 0;
    number y = number_at(element_of(task->y, j));
    const number result =
        kind.solves && kind.transposes ? y : apply_pivot(task, kind, y, element_of(column, j));
    y = kind.solves || kind.transposes ? result : y;
    /* The row next to the diagonal comes last, since a solve has only just found its y. */
    _Pragma("GCC unroll 1") for (int64_t left = rows.end - rows.begin; left > 0; left--) {
        const int64_t i = is_lower ? j + left : j - left;
        element *const other = element_of(task->y, i);
        const number term = times(conjugated_if(task->conjugates, number_at(element_of(column, i))),
                                  kind.transposes ? number_at(other) : y);
        if (kind.transposes)
            y = kind.solves ? y - term : y + term;
        else
            set_number(other, kind.solves ? number_at(other) - term : number_at(other) + term);
    }
    set_number(element_of(task->y, j), !kind.transposes ? result
                                       : kind.solves
                                           ? apply_pivot(task, kind, y, element_of(column, j))
                                           : y);
}

/* The corner of GROUP columns from `first` on, for their elements of y. Its row r is that of op(A)
 * which has r elements beside the diagonal. */
INLINE void apply_group_corner(const ek_column_task *task, triangle_kind kind, const pass *now,
                               int64_t first, number y[GROUP], bool descends) {
    UNROLLED_FOR (int turn = 0; turn < GROUP; turn++) {
        const int r = kind.solves ? turn : GROUP - 1 - turn, i = descends ? GROUP - 1 - r : r;
        const element *const pivot = (const element *)now->sources[i].data + first + i;
        number sum = kind.solves ? y[i] : apply_pivot(task, kind, y[i], pivot);
        UNROLLED_FOR (int c = 0; c < GROUP - 1; c++) {
            if (c >= r)
                continue;
            const int j = descends ? GROUP - 1 - c : c;
            const element *const at = (const element *)now->sources[kind.transposes ? i : j].data +
                                      first + (kind.transposes ? j : i);
            const number term = times(conjugated_if(task->conjugates, number_at(at)), y[j]);
            sum = kind.solves ? sum - term : sum + term;
        }
        y[i] = kind.solves ? apply_pivot(task, kind, sum, pivot) : sum;
    }
}

/* GROUP contiguous columns: their corner, and one pass over the rows beyond it. */
INLINE void apply_group(const ek_column_task *task, triangle_kind kind, int64_t first) {
    const ek_columns *const a = &task->a;
    const bool is_lower = a->above == 0;
    const ek_scaling plain = {.conjugate_a = task->conjugates};
    pass now = {GROUP, !kind.transposes,  kind.transposes,
                true,  .target = task->y, .dotted = task->y};
    row_range rows[GROUP];
    number y[GROUP], sums[GROUP];
    UNROLLED_FOR (int c = 0; c < GROUP; c++) {
        now.sources[c] = (ek_vector){column_of(a, first + c), 1};
        rows[c] = rows_beside_square(a, first + c, first, GROUP);
        y[c] = number_at(element_of(task->y, first + c));
        now.factors[c] = factor_of(y[c], task->conjugates);
    }
    if (kind.transposes) {
        run_columns(&now, rows);
        UNROLLED_FOR (int c = 0; c < GROUP; c++) {
            const ek_outcome sum = total_of(join(now.sums[c], &plain));
            sums[c] = number_of((part)sum.first, (part)sum.second);
            y[c] = kind.solves ? y[c] - sums[c] : y[c];
        }
    }
    if (is_lower == kind.transposes)
        apply_group_corner(task, kind, &now, first, y, true);
    else
        apply_group_corner(task, kind, &now, first, y, false);
    UNROLLED_FOR (int c = 0; c < GROUP; c++) {
        set_number(element_of(task->y, first + c),
                   kind.transposes && !kind.solves ? y[c] + sums[c] : y[c]);
        if (kind.solves)
            now.factors[c] = factor_of(-y[c], task->conjugates);
    }
    if (!kind.transposes)
        run_columns(&now, rows);
}

/* Substitution, or a product. The columns are taken in the order that uses each element of y while
 * it has the value that is needed: its old one for a product, and its solved one for a solve. They
 * go in groups, but for the shortest few, and for those of a narrow band. */
INLINE void apply_triangle(const ek_column_task *given, triangle_kind kind) {
    const ek_column_task task = *given;
    const int64_t n = task.a.columns;
    const bool is_lower = task.a.above == 0, ascends = (is_lower != kind.transposes) == kind.solves;
    const bool has_groups = task.a.down == 1 && task.y.step == 1 && !ek_has_short_columns(&task.a);
    const int64_t singles = has_groups ? n % GROUP : n;
    for (int64_t done = 0, count; done < n; done += count) {
        count = (ascends == is_lower ? n - 1 - done : done) < singles ? 1 : GROUP;
        const int64_t first = ascends ? done : n - done - count;
        if (count == 1)
            apply_column(&task, kind, first);
        else
            apply_group(&task, kind, first);
    }
}

/* Columns [first, first + count) of a triangle, and as many rows. */
INLINE ek_column_task corner_of(const ek_column_task *task, int64_t first, int64_t count) {
    ek_column_task corner = *task;
    corner.a.data = column_of(&task->a, first) + first * task->a.down;
    corner.a.rows = corner.a.columns = count;
    corner.y.data = element_of(task->y, first);
    return corner;
}

/* A large triangle in full storage is split recursively into two triangles and a rectangle, since
 * the rectangle's general product is twice as fast. The `tip` is the half that does not depend on
 * the other. */
INLINE void apply_in_halves(const ek_column_task *task, bool solves,
                            void (*apply)(const ek_column_task *)) {
    const int64_t n = task->a.columns, half = n / (2 * GROUP * LANES) * GROUP * LANES;
    const bool is_lower = task->a.above == 0;
    if (half == 0 || task->a.growth != 0 || task->a.below + task->a.above < n - 1) {
        task->transposes ? apply_triangle(task, (triangle_kind){solves, true})
                         : apply_triangle(task, (triangle_kind){solves, false});
        return;
    }
    const ek_column_task top = corner_of(task, 0, half), bottom = corner_of(task, half, n - half);
    const bool top_is_tip = is_lower != task->transposes;
    const ek_column_task *const tip = top_is_tip ? &top : &bottom, *const rest =
                                                                       top_is_tip ? &bottom : &top;
    ek_column_task between = {
        .a = {column_of(&task->a, is_lower ? 0 : half) + (is_lower ? half : 0) * task->a.down,
              is_lower ? n - half : half, is_lower ? half : n - half, n, n, task->a.down,
              task->a.across, 0},
        .x = tip->y,
        .y = rest->y,
        .transposes = task->transposes,
        .conjugates = task->conjugates};
    set_number(&between.alpha, solves ? -1 : 1);
    set_number(&between.beta, 1);
    apply(solves ? tip : rest);
    general_product(&between);
    apply(solves ? rest : tip);
}

static void triangular_product(const ek_column_task *task) {
    if (is_narrow_band(&task->a))
        multiply_diagonals(task, EK_TRIANGULAR_PRODUCT);
    else
        apply_in_halves(task, false, triangular_product);
}

/* A narrow band is solved by rows, as the transpose of its transpose. Each element of y is then
 * stored once, where by columns each step would wait for the stores of the one before. */
static void triangular_solve(const ek_column_task *task) {
    const ek_columns *const a = &task->a;
    ek_column_task by_rows;
    if (is_narrow_band(a) && !task->transposes) {
        by_rows = *task;
        by_rows.a =
            (ek_columns){a->data, a->columns, a->rows, a->above, a->below, a->across, a->down, 0};
        by_rows.transposes = true;
        task = &by_rows;
    }
    apply_in_halves(task, true, triangular_solve);
}

/* With AVX-512, a masked store holds up any load that overlaps its whole vector, as that of the
 * next column does. So a column ends in a half and a quarter of a vector, and then in single
 * elements. */
INLINE void update_column(pass *now, row_range rows) {
    if (VECTOR_BYTES < 64 || !now->is_unit) {
        run_pass(now, rows);
        return;
    }
    int64_t i = rows.begin;
    for (; i + LANES <= rows.end; i += LANES)
        take_rows(now, i, whole());
    UNROLLED_FOR (int halvings = 1; halvings <= 2; halvings++)
        if (i + (LANES >> halvings) <= rows.end) {
            take_rows(now, i, lanes_within(LANES >> halvings, VECTOR_BYTES >> halvings));
            i += LANES >> halvings;
        }
    _Pragma("GCC unroll 1") for (; i < rows.end; i++) take_rows(now, i, one_lane());
}

/* In an update, the pass's target is a column of the matrix, and its sources are x and y. */
INLINE void update_columns(const ek_column_task *given, int rank, bool is_symmetric, bool is_unit) {
    const ek_column_task task = *given;
    const number alpha = number_at(&task.alpha);
    for (int64_t j = is_symmetric ? task.first_column : 0; j < task.a.columns; j++) {
        const ek_vector column = {column_of(&task.a, j), task.a.down};
        pass now = {rank, true, false, is_unit, {task.x, task.y}, .target = column};
        UNROLLED_FOR (int c = 0; c < rank; c++) {
            const number across = number_at(element_of(c ? task.x : task.y, j));
            now.factors[c] = factor_of(
                times(conjugated_if(c, alpha), conjugated_if(task.conjugates_across, across)),
                task.conjugates);
        }
        update_column(&now, is_symmetric ? rows_of(&task.a, j) : (row_range){0, task.a.rows});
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
