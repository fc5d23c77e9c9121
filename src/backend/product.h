/* One small product of matrices in host memory, all of the type that it is summed in.
 *
 * The smallest products take four nanoseconds, and filling in an ek_problem would take several
 * times that. So a caller who has such a product at hand, or has planned one, may go straight to
 * its kernel. */
#ifndef EK_BACKEND_PRODUCT_H
#define EK_BACKEND_PRODUCT_H

#include "base/dtype.h"

/* C = A B, where no extent is 0. Element (i, t) of A is at i * a_row + t * a_step, (t, j) of B at
 * t * b_step + j * b_column, and (i, j) of C at i * c_row + j * c_column. */
typedef struct {
    int64_t m, n, k;
    int64_t a_row, a_step, b_step, b_column, c_row, c_column;
} ek_product;

/* The same product as C' = B' A'. */
static inline ek_product ek_transposed_product(const ek_product *p) {
    return (ek_product){p->n,      p->m,     p->k,        p->b_column, p->b_step,
                        p->a_step, p->a_row, p->c_column, p->c_row};
}

/* What becomes of a finished sum: c = alpha * sum + beta * c. */
typedef struct {
    ek_value alpha, beta;
    bool reads_c; /* false: beta is 0 */
    bool conjugate_a, conjugate_b;
} ek_scaling;

/* A kernel for a whole product. If `scaling` is NULL, C = A B. It always returns EK_OK, so that a
 * caller who returns a status can end in a tail call. */
typedef ek_status (*ek_product_fn)(const ek_product *product, const void *a, const void *b, void *c,
                                   const ek_scaling *scaling);

/* The single call that a plan amounts to, if `run` is not NULL. */
typedef struct {
    ek_product_fn run;
    const ek_product *product;
    int a, b; /* which of the problem's inputs are the product's A and B */
} ek_shortcut;

#endif
