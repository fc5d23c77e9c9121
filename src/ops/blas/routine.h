/* What the BLAS routines on tensors share: reading their operands, and running their problem. */
#ifndef EK_OPS_BLAS_ROUTINE_H
#define EK_OPS_BLAS_ROUTINE_H

#include "base/error.h"
#include "problem/routine.h"

#include <einkern/blas.h>

typedef struct {
    const char *name;
    const ek_options *options;
    ek_factor factors[2]; /* alpha and beta */

    /* Of the operands that have been read. A vector is a column. */
    ek_dtype dtype;
    const ek_view *views[EK_OPERANDS];
    const char *names[EK_OPERANDS];
    ek_matrix matrices[EK_OPERANDS];
    bool conjugates[EK_OPERANDS];
    ek_dimension batch; /* the first axis of those of rank 3 */
} ek_routine;

/* Checks and notes an operand, which must have `rank` and the type of the operands read before it.
 * A rank of 0 stands for any view of one element. */
ek_status ek_routine_read(ek_routine *routine, int operand, const char *name, const ek_view *view,
                          int rank);

/* The same for a result of one element, which must have `dtype`, whatever the inputs have. */
ek_status ek_routine_read_result(ek_routine *routine, const ek_view *view, ek_dtype dtype);

/* Applies op to an input that has been read. */
ek_status ek_routine_transpose(ek_routine *routine, int operand, ek_transposition op);

/* Fails unless a value of an enum is from 0 to `last`. */
ek_status ek_routine_check_choice(const ek_routine *routine, const char *name, int value, int last);

/* Fails, with every operand's shape, unless they fit. `rule` says how they must. */
ek_status ek_routine_check_fit(const ek_routine *routine, bool fits, const char *rule);

/* Runs a problem that was begun as in problem/routine.h, and may change it. Its extents may be
 * 0. */
ek_status ek_routine_run(const ek_routine *routine, ek_problem *problem);

/* Begins the problem of C = A B from the three matrices, if they fit as `rule` says. */
ek_status ek_routine_lower_product(const ek_routine *routine, const char *rule,
                                   ek_problem *problem);

/* ek_routine_lower_product() and then ek_routine_run(). */
ek_status ek_routine_multiply(const ek_routine *routine, const char *rule);

#endif
