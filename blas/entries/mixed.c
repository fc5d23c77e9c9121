/* The dot products of f32 that are summed in f64. Compiled once for each width of CBLAS_INT. */
#include "blas/host.h"
#include "blas/routines.h"

double cblas_dsdot(CBLAS_INT n, const float *x, CBLAS_INT incx, const float *y, CBLAS_INT incy) {
    if (n <= 0)
        return 0;
    const ek_vector left = blas_vector(EK_F32, n, (ek_vector){(void *)x, incx});
    const ek_vector right = blas_vector(EK_F32, n, (ek_vector){(void *)y, incy});
    ek_problem problem;
    ek_problem_of_product(&problem, EK_F64, (ek_matrix){1, n, 0, incx}, (ek_matrix){n, 1, incy, 0},
                          (ek_matrix){1, 1, 0, 0});
    problem.dtype[EK_A] = problem.dtype[EK_B] = EK_F32;
    double sum = 0;
    blas_run_problem(&problem,
                     &(ek_call){.data = {left.data, right.data, &sum}, .alpha = ek_one(EK_F64)});
    return sum;
}

float cblas_sdsdot(CBLAS_INT n, float addend, const float *x, CBLAS_INT incx, const float *y,
                   CBLAS_INT incy) {
    return (float)(addend + cblas_dsdot(n, x, incx, y, incy));
}

typedef const CBLAS_INT *count;

double dsdot_(count n, const float *x, count incx, const float *y, count incy) {
    return cblas_dsdot(*n, x, *incx, y, *incy);
}

void dsdotsub_(count n, const float *x, count incx, const float *y, count incy, double *result) {
    *result = cblas_dsdot(*n, x, *incx, y, *incy);
}

float sdsdot_(count n, const float *addend, const float *x, count incx, const float *y,
              count incy) {
    return cblas_sdsdot(*n, *addend, x, *incx, y, *incy);
}

void sdsdotsub_(count n, const float *addend, const float *x, count incx, const float *y,
                count incy, float *result) {
    *result = cblas_sdsdot(*n, *addend, x, *incx, y, *incy);
}
