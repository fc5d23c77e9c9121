/* A library with only the complex dot products, which return as in MKL's Intel interface. */
#include <complex.h>

#define DEFINE_DOT(type, name, left)                                                               \
    void name(type(*), const int *, const type *, const int *, const type *, const int *);         \
    void name(type(*result), const int *n, const type *x, const int *incx, const type *y,          \
              const int *incy) {                                                                   \
        *result = 0;                                                                               \
        for (int i = 0; i < *n; i++)                                                               \
            *result += left(x[i * *incx]) * y[i * *incy];                                          \
    }

DEFINE_DOT(double complex, zdotc_, conj)
DEFINE_DOT(double complex, zdotu_, +)
DEFINE_DOT(float complex, cdotc_, conjf)
DEFINE_DOT(float complex, cdotu_, +)
