/* The pass over a few columns that the loops of level 2 share, for full, banded and packed
 * matrices. It does one or both of two things to a column: add a multiple of the column to a vector
 * (axpy), or take the column's dot product with a vector. */
#include "backend/cpu/kernels/level12/level1.h"

/* The columns that share one pass over the vectors. */
enum { GROUP = 4 };

typedef struct {
    int64_t begin, end;
} row_range;

/* Where row 0 of column j is, or would be if it were stored. */
INLINE element *column_of(const ek_columns *a, int64_t j) {
    return (element *)a->data + j * a->across + a->growth * (j * (j - 1) / 2);
}

INLINE row_range rows_of(const ek_columns *a, int64_t j) {
    return (row_range){ek_max(j - a->above, 0), ek_min(j + a->below + 1, a->rows)};
}

/* The rows of a triangle's column j that lie outside the square on the diagonal which has `count`
 * columns from `first` on. */
INLINE row_range rows_beside_square(const ek_columns *a, int64_t j, int64_t first, int count) {
    const row_range rows = rows_of(a, j);
    return a->above == 0 ? (row_range){first + count, rows.end} : (row_range){rows.begin, first};
}

INLINE element *element_of(ek_vector v, int64_t i) {
    return (element *)v.data + i * v.step;
}

/* One pass over `count` columns, the sources. If it `adds`, target += the sum of factors[c] *
 * sources[c]. If it `dots`, sums[c] += sources[c] * dotted. */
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
    UNROLLED_FOR (int c = 0; c < GROUP; c++) {
        if (c >= now->count) /* not in the bound, since clang learns the count only by unrolling */
            continue;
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

/* One or two rows go element by element, since a masked load would have to wait for the stores of
 * the pass before. */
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

/* run_pass() for column c of the pass alone. */
INLINE void run_column(pass *now, int c, row_range rows) {
    pass one = {1,           now->adds,   now->dots,         now->is_unit,  {now->sources[c]},
                now->target, now->dotted, {now->factors[c]}, {now->sums[c]}};
    run_pass(&one, rows);
    now->sums[c] = one.sums[0];
}

/* In a band or a triangle, each column has its own range of rows. The columns go together through
 * the rows that they all have, and each goes alone through its other rows. */
INLINE void run_columns(pass *now, const row_range *rows) {
    const row_range shared = {rows[now->count - 1].begin, rows[0].end};
    const int64_t end = ek_max(shared.begin, shared.end);
    if (now->count > 1 && (shared.begin != rows[0].begin || shared.end != rows[now->count - 1].end))
        UNROLLED_FOR (int c = 0; c < GROUP; c++)
            _Pragma("GCC unroll 1") for (int side = 0; side < 2; side++) if (c < now->count)
                run_column(now, c,
                           side ? (row_range){end, rows[c].end}
                                : (row_range){rows[c].begin, ek_min(shared.begin, rows[c].end)});
    run_pass(now, shared);
}
