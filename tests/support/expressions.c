#include "support/expressions.h"

static ek_expr *kept[256];
static int kept_count;

ek_expr *keep(ek_status status, ek_expr *const *made) {
    assert_ok(status);
    assert_true(kept_count < COUNT_OF(kept));
    return kept[kept_count++] = *made;
}

int drop_expressions(void **state) {
    (void)state;
    while (kept_count > 0)
        ek_expr_destroy(kept[--kept_count]);
    return 0;
}

ek_expr *leaf(ek_view view) {
    ek_expr *made;
    return keep(ek_expr_view(&view, NULL, NULL, &made), &made);
}

ek_expr *constant(double value) {
    ek_expr *made;
    return keep(ek_expr_number(ek_real(value), &made), &made);
}

ek_expr *placeholder(ek_dtype dtype, int32_t rank, const int64_t *shape) {
    ek_expr *made;
    return keep(ek_expr_placeholder(dtype, rank, shape, &made), &made);
}

ek_expr *unary(ek_op op, ek_expr *x) {
    ek_expr *made;
    return keep(ek_expr_unary(op, x, &made), &made);
}

ek_expr *binary(ek_op op, ek_expr *x, ek_expr *y) {
    ek_expr *made;
    return keep(ek_expr_binary(op, x, y, &made), &made);
}

ek_expr *cast(ek_expr *x, ek_dtype dtype) {
    ek_expr *made;
    return keep(ek_expr_cast(x, dtype, &made), &made);
}

ek_expr *matmul(ek_expr *x, ek_expr *y, ek_dtype dtype) {
    ek_expr *made;
    return keep(ek_expr_matmul(x, y, dtype, &made), &made);
}

ek_expr *transposed(ek_expr *x) {
    ek_expr *made;
    return keep(ek_expr_transpose(x, NULL, &made), &made);
}

ek_expr *reduced(ek_reduction reduction, ek_expr *x, int32_t axis) {
    ek_expr *made;
    return keep(ek_expr_reduce(reduction, x, 1, &axis, true, &made), &made);
}

int64_t named(const char *name) {
    int64_t extent;
    assert_ok(ek_extent_named(name, &extent));
    return extent;
}

ek_expr_info info_of(const ek_expr *expr) {
    ek_expr_info info;
    assert_ok(ek_expr_get_info(expr, NULL, &info));
    return info;
}
