/* Routines: the problems of linear algebra that have a structure tag, or are no contraction.
 *
 * Which elements are in a triangle depends on its rows and columns, so those must not be reversed,
 * sorted or folded. A routine therefore has the dimensions M, N and K in that order, with any
 * strides, and even if an extent is 1. Its operands have one floating-point type, except a
 * reduction's result.
 *
 * A routine on vectors runs along M, or along K if it reduces them. In the product of a band and a
 * vector, C runs along M and B along K. A is the band's storage, with two more dimensions of its
 * own: the diagonals and the columns. ops/blas/level2.c has a picture. */
#ifndef EK_PROBLEM_ROUTINE_H
#define EK_PROBLEM_ROUTINE_H

#include "problem/problem.h"

enum { EK_AT_M, EK_AT_N, EK_AT_K, EK_AT_DIAGONALS, EK_AT_BAND_COLUMNS };

/* Starts a problem of one type with these three dimensions, none of them empty. If it stays a plain
 * contraction, it is canonical only if no extent is 1 and every operand's two strides are positive;
 * otherwise it needs ek_problem_settle(). */
static inline void ek_problem_begin_matrices(ek_problem *problem, int inputs, ek_dtype dtype,
                                             ek_dimension m, ek_dimension n, ek_dimension k) {
    ek_problem_begin(problem, inputs);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        problem->dtype[operand] = (uint8_t)dtype;
    problem->accumulator = (uint8_t)dtype;
    problem->dimensions[EK_AT_M] = m;
    problem->dimensions[EK_AT_N] = n;
    problem->dimensions[EK_AT_K] = k;
    problem->rank = 3;
    for (int role = 0; role < EK_ROLES; role++)
        problem->role_end[role] = (uint8_t)role;
    problem->extent[EK_BATCH] = 1;
    problem->extent[EK_M] = m.extent;
    problem->extent[EK_N] = n.extent;
    problem->extent[EK_K] = k.extent;
}

static inline void ek_problem_begin_element(ek_problem *problem, ek_dtype dtype) {
    const ek_dimension absent = {.extent = 1};
    ek_problem_begin_matrices(problem, 1, dtype, absent, absent, absent);
}

typedef struct {
    int64_t rows, columns, row_stride, column_stride;
} ek_matrix;

static inline ek_matrix ek_transposed_if(bool transposes, ek_matrix a) {
    return transposes ? (ek_matrix){a.columns, a.rows, a.column_stride, a.row_stride} : a;
}

/* C = A B */
static inline void ek_problem_of_product(ek_problem *problem, ek_dtype dtype, ek_matrix a,
                                         ek_matrix b, ek_matrix c) {
    ek_problem_begin_matrices(problem, 2, dtype,
                              (ek_dimension){c.rows, {a.row_stride, 0, c.row_stride}},
                              (ek_dimension){c.columns, {0, b.column_stride, c.column_stride}},
                              (ek_dimension){b.rows, {a.column_stride, b.row_stride, 0}});
}

/* Starts the problem of a triangle, whose `work` is EK_SOLVE or EK_APPLY. Working from the right is
 * working from the left with both A and C transposed. */
static inline void ek_problem_of_triangle(ek_problem *problem, ek_dtype dtype, ek_work work,
                                          bool from_right, ek_matrix a, bool is_upper,
                                          ek_matrix c) {
    ek_problem_of_product(problem, dtype, ek_transposed_if(from_right, a),
                          (ek_matrix){.rows = a.rows}, ek_transposed_if(from_right, c));
    problem->inputs = 1;
    problem->work = (uint8_t)work;
    problem->structure =
        (ek_structure){.kind = EK_TRIANGULAR, .operand = EK_A, .is_upper = is_upper != from_right};
}

/* Makes a problem that was begun here canonical. The caller may have added dimensions to a plain
 * contraction, such as a batch. */
ek_status ek_problem_settle(ek_problem *problem);

/* Turns a product into C = beta C, within C's structure. */
void ek_problem_drop_product(ek_problem *problem);

/* Whether a routine needs C's old values even if beta is 0: to compute with, or to keep. */
static inline bool ek_keeps_output(const ek_problem *problem) {
    return ek_has_structure(problem, EK_C) ||
           (problem->work >= EK_SOLVE && problem->work <= EK_SWAP);
}

#endif
