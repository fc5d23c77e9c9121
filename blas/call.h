/* What every routine is told about its caller, and how it checks and reads its arguments.
 *
 * A routine is written once, with CBLAS's arguments, for every type and both widths of integer. The
 * files in entries/ give it its names. */
#ifndef EK_BLAS_CALL_H
#define EK_BLAS_CALL_H

#include "backend/loops.h"
#include "blas/cblas.h"

#include <string.h>

typedef struct {
    const char *name; /* such as "dgemm" */
    int layout;       /* a CBLAS_LAYOUT, unless the caller is wrong */
    uint8_t dtype;
    bool is_from_c;
} blas_call;

/* A set of arguments that are wrong: bit p for the Fortran interface's argument p. */
typedef uint32_t blas_faults;

static inline blas_faults blas_fault(int position, bool is_wrong) {
    return (blas_faults)is_wrong << position;
}

/* Reports the first wrong argument to xerbla. Bit 0 stands for CBLAS's layout. */
__attribute__((cold)) void blas_complain(blas_call call, blas_faults faults);

static inline bool blas_is_row_major(blas_call call) {
    return call.layout == CblasRowMajor;
}

static inline bool blas_has_layout(blas_call call) {
    return blas_is_row_major(call) || call.layout == CblasColMajor;
}

static inline bool blas_refuses(blas_call call, blas_faults faults) {
    faults |= !blas_has_layout(call);
    if (__builtin_expect(faults != 0, 0))
        blas_complain(call, faults);
    return faults != 0;
}

static inline bool blas_is_op(int op) {
    return op >= CblasNoTrans && op <= CblasConjNoTrans;
}

static inline bool blas_transposes(int op) {
    return op == CblasTrans || op == CblasConjTrans;
}

static inline bool blas_conjugates(int op) {
    return op >= CblasConjTrans;
}

static inline bool blas_is_uplo(int uplo) {
    return uplo == CblasUpper || uplo == CblasLower;
}

static inline bool blas_is_diag(int diag) {
    return diag == CblasNonUnit || diag == CblasUnit;
}

static inline bool blas_is_side(int side) {
    return side == CblasLeft || side == CblasRight;
}

/* A matrix argument. */
typedef struct {
    const void *data;
    int64_t leading;
} blas_matrix;

/* Whether A's leading dimension is too small for op(A) to have this shape. */
static inline bool blas_is_cramped(blas_call call, blas_matrix a, int op, int64_t rows,
                                   int64_t columns) {
    return a.leading < 1 ||
           a.leading < (blas_transposes(op) != blas_is_row_major(call) ? columns : rows);
}

/* A vector argument, with `data` moved to its first element. With a negative increment, the BLAS
 * takes the first element to be the last in memory. */
static inline ek_vector blas_vector(ek_dtype dtype, int64_t n, ek_vector given) {
    const int64_t back = given.step < 0 ? (1 - n) * given.step * (int64_t)ek_size_of(dtype) : 0;
    return (ek_vector){(char *)given.data + back, given.step};
}

#endif
