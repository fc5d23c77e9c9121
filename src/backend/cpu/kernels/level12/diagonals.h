/* Products with a band whose vectors run along its diagonals. That suits a band that is stored by
 * diagonals, and a narrow one, whose columns would not fill a vector. The outputs go in blocks, and
 * a block's sums stay on the stack while each diagonal is added to them. */
#include "backend/cpu/kernels/level12/columns.h"

INLINE bool is_narrow_band(const ek_columns *a) {
    return a->growth == 0 && ek_has_short_columns(a) && ek_min(a->rows, a->columns) >= 4 * GROUP;
}

INLINE vector gather(ek_vector from, edge lanes) {
    const element *const first = from.data;
    if (lanes.is_single || from.step == 1)
        return load(first, lanes);
    if (sizeof(element) == 16)
        return (vector)load_lanes128(from.data, from.step * (int64_t)sizeof(element));
    if (IS_COMPLEX) {
        wide_lanes values = {0};
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            values[i] = ((wide_lanes)load(first + i * from.step, one_lane()))[0];
        return (vector)values;
    }
    vector values = {0};
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        values[i] = first[i * from.step].parts[0];
    return values;
}

/* sums[i] += a[i] * x[i] for i < count. */
typedef struct {
    element *sums;
    ek_vector a, x;
    int64_t count;
    bool is_real; /* a is a Hermitian matrix's diagonal, whose imaginary parts may be anything */
    ek_scaling conjugations;
} diagonal_pass;

INLINE void add_terms(diagonal_pass *now, edge lanes) {
    const split a = split_lanes(gather(now->a, lanes));
    const vector x = gather(now->x, lanes);
    const split terms = {a.real * x, now->is_real ? (vector){0} : a.imaginary * x};
    store(now->sums, load(now->sums, lanes) + join(terms, &now->conjugations), lanes);
    const int taken = lanes.is_single ? 1 : LANES;
    now->sums += taken;
    now->a.data = element_of(now->a, taken);
    now->x.data = element_of(now->x, taken);
    now->count -= taken;
}

__attribute__((noinline)) static void add_diagonal(diagonal_pass now) {
    while (now.count >= LANES)
        add_terms(&now, whole());
    _Pragma("GCC unroll 1") while (now.count > 0) add_terms(&now, one_lane());
}

/* Adds what the stored diagonals give to a block of outputs: directly, or as their transpose. */
static void add_diagonals(const ek_column_task *task, ek_column_loop loop, bool transposes,
                          row_range block, element *sums) {
    const ek_columns *const a = &task->a;
    const bool is_symmetric = loop == EK_SYMMETRIC_PRODUCT;
    const ek_vector x = loop == EK_TRIANGULAR_PRODUCT ? task->y : task->x;
    for (int64_t under = -a->above; under <= a->below; under++) {
        /* Column j has this diagonal's element in row j + under. */
        const int64_t to_output = transposes ? 0 : under, to_input = under - to_output;
        const int64_t begin =
            ek_max(ek_max(-under, is_symmetric ? task->first_column : 0), block.begin - to_output);
        const int64_t end = ek_min(ek_min(a->columns, a->rows - under), block.end - to_output);
        if (begin >= end || (under == 0 && (is_symmetric ? transposes : task->has_unit_diagonal)))
            continue;
        add_diagonal(
            (diagonal_pass){sums + (begin + to_output - block.begin),
                            {column_of(a, begin) + (begin + under) * a->down, a->down + a->across},
                            {element_of(x, begin + to_input), x.step},
                            end - begin,
                            is_symmetric && under == 0,
                            {.conjugate_a = task->conjugates != (is_symmetric && transposes),
                             .conjugate_b = task->conjugates_x}});
    }
}

/* `loop` is one of the three products. A triangle's is in place, so its blocks come in the order in
 * which none overwrites what a later one reads. */
__attribute__((noinline)) static void multiply_diagonals(const ek_column_task *task,
                                                         ek_column_loop loop) {
    _Alignas(VECTOR_BYTES) element sums[EK_PAGE / 2 / sizeof(element)];
    const bool is_triangle = loop == EK_TRIANGULAR_PRODUCT;
    const bool descends = is_triangle && (task->a.above == 0) != task->transposes;
    const int64_t outputs = task->transposes ? task->a.columns : task->a.rows;
    for (int64_t done = 0, count; done < outputs; done += count) {
        count = ek_min(outputs - done, EK_COUNT_OF(sums));
        const int64_t first = descends ? outputs - done - count : done;
        const row_range block = {first, first + count};
        const ek_vector total = {sums, 1}, y = {element_of(task->y, first), task->y.step};
        if (task->has_unit_diagonal)
            copy(count, y, total, NULL);
        else
            memset(sums, 0, (size_t)count * sizeof(element));
        add_diagonals(task, loop, task->transposes, block, sums);
        if (loop == EK_SYMMETRIC_PRODUCT)
            add_diagonals(task, loop, true, block, sums);
        (is_triangle ? copy
         : number_at(&task->beta) == 0
             ? ax
             : axpby)(count, total, y, (ek_value[]){task->alpha, task->beta});
    }
}
