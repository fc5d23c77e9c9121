/* The kernels of level 2 that work in place: a triangle applied to a vector or solved with (TRMV,
 * TRSV), and the updates of a matrix (GER, SYR, SYR2). */
#include "backend/cpu/kernels/level12/gemv.h"

/* Substitution, or a product, one column at a time. The columns are taken in the order that uses
 * each element of y while it has the value that is needed: its old one for a product, and its
 * solved one for a solve. */
INLINE void apply_triangle(const ek_column_task *given, bool solves, bool is_unit) {
    const ek_column_task task = *given;
    const ek_columns *const a = &task.a;
    const bool ascends = ((a->above == 0) != task.transposes) == solves;
    for (int64_t turn = 0; turn < a->columns; turn++) {
        const int64_t j = ascends ? turn : a->columns - 1 - turn;
        const ek_vector column = {column_of(a, j), a->down};
        number y = number_at(element_of(task.y, j)), others = 0;
        if (task.transposes) {
            const row_range rows = rows_off_diagonal(a, j);
            const ek_outcome sum = (IS_COMPLEX && task.conjugates ? dot_conjugate : dot)(
                rows.end - rows.begin, (ek_vector){element_of(column, rows.begin), column.step},
                (ek_vector){element_of(task.y, rows.begin), task.y.step}, NULL);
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
    const bool is_unit = task->a.down == 1 && task->y.step == 1, is_lower = task->a.above == 0;
    if (half == 0 || task->a.growth != 0 || task->a.below + task->a.above < n - 1) {
        is_unit ? apply_triangle(task, solves, true) : apply_triangle(task, solves, false);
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
    apply_in_halves(task, false, triangular_product);
}

static void triangular_solve(const ek_column_task *task) {
    apply_in_halves(task, true, triangular_solve);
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
