/* The nodes of single instructions, from which the elementwise operations are built. */
#ifndef EK_OPS_EXPR_MAPS_H
#define EK_OPS_EXPR_MAPS_H

#include "compile/lower/node.h"

/* Whether it is a number that has yet to meet a type. */
static inline bool ek_is_weak(const ek_expr *x) {
    return x->kind == EK_NODE_CONSTANT && x->constant.weak.dtype != EK_DTYPE_AUTO;
}

/* One instruction, on inputs that are broadcast together and are taken as they are. */
ek_status ek_make_map(int code, ek_dtype dtype, ek_expr *const *inputs, ek_expr **node);

/* Unlike a cast that is asked for, it may drop an imaginary part. */
ek_status ek_convert(ek_expr *x, ek_dtype dtype, ek_expr **node);

/* Takes over the hold on `node` if `status` is EK_OK, and gives it in a type. */
ek_status ek_finish_as(ek_status status, ek_expr *node, ek_dtype dtype, ek_expr **expr);

/* Converts up to three inputs to `dtype`, computes in that, and gives the type `result`. Bools and
 * narrow integers are computed in their widened types. */
ek_status ek_apply(int code, ek_dtype dtype, ek_expr *const inputs[3], ek_dtype result,
                   ek_expr **expr);

/* The same for x and an integer. */
ek_status ek_apply_with(int code, ek_dtype dtype, ek_expr *x, int64_t integer, ek_dtype result,
                        ek_expr **expr);

/* A comparison of two inputs, once both are converted to `dtype`. */
static inline ek_status ek_compare_in(ek_op op, ek_dtype dtype, ek_expr *x, ek_expr *y,
                                      ek_expr **expr) {
    if (op >= EK_OP_GREATER)
        return ek_apply(op == EK_OP_GREATER ? EK_OP_LESS : EK_OP_LESS_EQUAL, dtype,
                        (ek_expr *[3]){y, x}, EK_BOOL, expr);
    return ek_apply(op, dtype, (ek_expr *[3]){x, y}, EK_BOOL, expr);
}

#endif
