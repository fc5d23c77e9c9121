/* The operations on integers that no single instruction gets right. They are built of others. */
#ifndef EK_OPS_EXPR_INTEGERS_H
#define EK_OPS_EXPR_INTEGERS_H

#include "compile/lower/node.h"

/* Compares a u64 with a signed integer, in either order. No type holds both. */
ek_status ek_compare_across_signs(ek_op op, ek_expr *x, ek_expr *y, ek_expr **expr);

/* Gives the same values as a signed `exponent`, but its evaluation fails if one is negative. */
ek_status ek_checked_exponent(ek_expr *exponent, ek_expr **expr);

#endif
