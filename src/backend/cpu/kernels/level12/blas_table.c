/* The table of the kernels that only the BLAS routines need, for one instruction set and one
 * floating-point type. */
#include "backend/cpu/kernels/level12/level2.h"
#include "backend/cpu/kernels/level12/triangle.h"

const ek_algebra FOR_ISA(ek_algebra_, COMPUTE_SUFFIX) = {
    .loops.vectors = {[EK_LOOP_DOT] = dot,
                      [EK_LOOP_DOT_CONJUGATE] = IS_COMPLEX ? dot_conjugate : dot,
                      [EK_LOOP_ABSOLUTE_SUM] = absolute_sum,
                      [EK_LOOP_SQUARES] = squares,
                      [EK_LOOP_LARGEST] = largest,
                      [EK_LOOP_SCALE] = scale_in_place,
                      [EK_LOOP_AXPY] = axpy,
                      [EK_LOOP_AXPBY] = axpby,
                      [EK_LOOP_AX] = ax,
                      [EK_LOOP_COPY] = copy,
                      [EK_LOOP_SWAP] = swap,
                      [EK_LOOP_ROTATE] = rotate},
    .loops.columns = {[EK_GENERAL_PRODUCT] = general_product,
                      [EK_SYMMETRIC_PRODUCT] = symmetric_product,
                      [EK_TRIANGULAR_PRODUCT] = triangular_product,
                      [EK_TRIANGULAR_SOLVE] = triangular_solve,
                      [EK_GENERAL_UPDATE] = general_update,
                      [EK_SYMMETRIC_UPDATE] = symmetric_update,
                      [EK_SYMMETRIC_UPDATE_2] = symmetric_update_2},
    .solve_corner = solve_corner,
    .multiply_corner = multiply_corner,
    .merge_trapezoid = merge_trapezoid,
};
