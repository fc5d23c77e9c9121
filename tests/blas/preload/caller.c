/* Calls a BLAS by that library's own conventions, and prints what it gets. The build says which:
 *
 *   WIDTH          of an integer, in bits
 *   HIDDEN_RESULT  a complex result comes through a first argument, as in MKL's Intel interface
 *   OPENBLAS       it has OpenBLAS's further options
 *   LAPACK         it has a LAPACK
 *   LAYER          the argument for mkl_set_interface_layer()
 *   HANDLER        errors go to a handler that is given to mkl_set_xerbla()
 *
 * A value that is the same in every library is checked here. The others are only printed, to be
 * compared with what a run without the drop-in prints. */
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef WIDTH
#define WIDTH 32
#endif

#if WIDTH == 64
typedef int64_t integer;
#else
typedef int32_t integer;
#endif
typedef double complex number;
typedef const integer *count;
typedef const char *letter;

/* An integer's address. Read with 64 bits, one of 32 is negative. */
#define AT(value) ((const integer[]){value, -1})

enum { COLUMN_MAJOR = 102, NO_TRANS = 111, CONJ_NO_TRANS = 114, UPPER = 121 };

#ifdef HIDDEN_RESULT
#define DECLARE_DOT(type, name) void name(type *, count, const type *, count, const type *, count)
#define DOT(result, name, ...) name(&(result), __VA_ARGS__)
#else
#define DECLARE_DOT(type, name) type name(count, const type *, count, const type *, count)
#define DOT(result, name, ...) (result) = name(__VA_ARGS__)
#endif

DECLARE_DOT(number, zdotc_);
DECLARE_DOT(number, zdotu_);
DECLARE_DOT(float complex, cdotc_);
DECLARE_DOT(float complex, cdotu_);
float sdot_(count, const float *, count, const float *, count);
double cblas_ddot(integer, const double *, integer, const double *, integer);
double dasum_(count, const double *, count);
double dnrm2_(count, const double *, count);
integer idamax_(count, const double *, count);
void dscal_(count, const double *, double *, count);
void drotg_(double *, double *, double *, double *);
void zrotg_(number *, number *, double *, number *);
void dgemm_(letter, letter, count, count, count, const double *, const double *, count,
            const double *, count, const double *, double *, count);
void cblas_dgemm(int, int, int, integer, integer, integer, double, const double *, integer,
                 const double *, integer, double, double *, integer);

static void show(const char *what, number value) {
    printf("%s: %.12g %.12g\n", what, creal(value) + 0, cimag(value) + 0);
}

static void expect(const char *what, number value, number right) {
    show(what, value);
    if (!(cabs(value - right) < 1e-12)) {
        show("but the right value is", right);
        exit(1);
    }
}

static void dot_products(void) {
    const number z[] = {1 + 2 * I, 3 + 4 * I};
    const float complex c[] = {1 + 2 * I, 3 + 4 * I};
    const float s[] = {1, 2};
    number wide = 0;
    float complex narrow = 0;
    DOT(wide, zdotc_, AT(2), z, AT(1), z, AT(1));
    expect("zdotc", wide, 30);
    DOT(wide, zdotu_, AT(2), z, AT(1), z, AT(1));
    expect("zdotu", wide, -10 + 28 * I);
    DOT(narrow, cdotc_, AT(2), c, AT(1), c, AT(1));
    expect("cdotc", narrow, 30);
    DOT(narrow, cdotu_, AT(2), c, AT(1), c, AT(1));
    expect("cdotu", narrow, -10 + 28 * I);
    expect("sdot", sdot_(AT(2), s, AT(1), s, AT(1)), 5);
    expect("ddot backwards", cblas_ddot(2, (double[]){1, 2}, -1, (double[]){3, 4}, 1), 10);
}

/* This pointer is filled in by another kind of relocation than a call is. */
static __typeof__(dgemm_) *volatile stored_dgemm = dgemm_;

/* With 64 bits, the low half of the last leading dimension is 0. */
static void products(void) {
    const integer ldc = (integer)1 << WIDTH / 2;
    const double a[] = {1, 2, 3, 4, 5, 6}, one = 1, ten = 10;
    double c[] = {1, 1};
    dgemm_("N", "N", AT(2), AT(1), AT(3), &one, a, AT(2), a, AT(3), &ten, c, AT(ldc));
    expect("dgemm", c[1], 38);
    stored_dgemm("N", "N", AT(2), AT(1), AT(3), &one, a, AT(2), a, AT(3), &one, c, AT(ldc));
    expect("dgemm through a pointer", c[1], 66);
    cblas_dgemm(COLUMN_MAJOR, NO_TRANS, NO_TRANS, 2, 1, 3, 2, a, 2, a, 3, -1, c, ldc);
    expect("cblas_dgemm", c[1], -10);
}

static void matters_of_opinion(void) {
    double x[] = {NAN, 3, 4}, a = -3, b = 3, cosine, sine;
    show("idamax with a NaN", idamax_(AT(3), (double[]){0, NAN, 2}, AT(1)));
    dscal_(AT(1), &(double){0}, x, AT(1));
    show("a NaN times 0", x[0]);
    for (int increment = -1; increment <= 0; increment++) {
        show("dasum", dasum_(AT(2), x + 1, AT(increment)));
        show("dnrm2", dnrm2_(AT(2), x + 1, AT(increment)));
        dscal_(AT(2), &(double){2}, x + 1, AT(increment));
        show("dscal", x[1]);
    }
    drotg_(&a, &b, &cosine, &sine);
    show("drotg", a);
    number complex_sine;
    zrotg_(&(number){0}, &(number){3 + 4 * I}, &cosine, &complex_sine);
    show("zrotg", complex_sine);
}

#ifdef OPENBLAS
void cblas_zgemm(int, int, int, integer, integer, integer, const number *, const number *, integer,
                 const number *, integer, const number *, number *, integer);
void cblas_dsyrk(int, int, int, integer, integer, double, const double *, integer, double, double *,
                 integer);
void zgemm_(letter, letter, count, count, count, const number *, const number *, count,
            const number *, count, const number *, number *, count);
void zgemv_(letter, count, count, const number *, const number *, count, const number *, count,
            const number *, number *, count);
void zhemv_(letter, count, const number *, const number *, count, const number *, count,
            const number *, number *, count);
void ztrsv_(letter, letter, letter, count, const number *, count, number *, count);

static void options_of_openblas(void) {
    const number a = 1 + 2 * I, b = 3 + 4 * I, one = 1, zero = 0;
    number c[2] = {0};
    cblas_zgemm(COLUMN_MAJOR, CONJ_NO_TRANS, NO_TRANS, 1, 1, 1, &one, &a, 1, &b, 1, &zero, c, 1);
    expect("CblasConjNoTrans", *c, 11 - 2 * I);
    zgemm_("N", "r", AT(1), AT(1), AT(1), &one, &a, AT(1), &b, AT(1), &zero, c, AT(1));
    expect("zgemm with R", *c, 11 + 2 * I);
    ztrsv_("U", "R", "N", AT(1), &b, AT(1), c, AT(1));
    expect("ztrsv with R", *c, a);
    zgemv_("O", AT(1), AT(1), &one, &a, AT(1), &b, AT(1), &zero, c, AT(1));
    expect("zgemv with O", *c, 11 + 2 * I);
    zhemv_("V", AT(2), &one, (number[]){0, 0, a, 0}, AT(2), (number[]){0, b}, AT(1), &zero, c,
           AT(1));
    expect("zhemv with V", *c, 11 - 2 * I);

    double x[] = {3, 4}, y = 5;
    cblas_dgemm(COLUMN_MAJOR, NO_TRANS, NO_TRANS, 1, 1, 0, 1, x, 1, x, 0, 2, &y, 1);
    expect("an empty B with ldb = 0", y, 10);
    cblas_dsyrk(COLUMN_MAJOR, UPPER, CONJ_NO_TRANS, 1, 2, 1, x, 1, 0, &y, 1);
    expect("dsyrk with CblasConjNoTrans", y, 25);
}
#endif

#ifdef LAPACK
void zpotf2_(letter, count, number *, count, integer *, size_t);

/* It calls zdotc_, zgemv_ and zdscal_ by name, where it is compiled from the reference's source. */
static void factorization(void) {
    number a[] = {4, 2 + 2 * I, 0, 11};
    integer info;
    zpotf2_("L", AT(2), a, AT(2), &info, 1);
    expect("zpotf2", a[3], 3);
}
#endif

#ifdef HANDLER
void *mkl_set_xerbla(void (*)(const char *, const int *, int));

static int wrong_argument;

static void note_error(const char *name, const int *position, int length) {
    (void)name, (void)length;
    wrong_argument = *position;
}

static void wrong_call(void) {
    double x = 0;
    mkl_set_xerbla(note_error);
    cblas_dgemm(COLUMN_MAJOR, NO_TRANS, NO_TRANS, -1, 1, 1, 1, &x, 1, &x, 1, 1, &x, 1);
    expect("the handler's argument", wrong_argument, 4);
}
#endif

int MKL_Set_Interface_Layer(int);
void call_the_blas(void);

void call_the_blas(void) {
    products();
    dot_products();
    matters_of_opinion();
#ifdef OPENBLAS
    options_of_openblas();
#endif
#ifdef LAPACK
    factorization();
#endif
#ifdef HANDLER
    wrong_call();
#endif
}

/* A constructor is the earliest that an object can call. */
__attribute__((constructor)) static void call_while_loading(void) {
#ifdef LAYER
    MKL_Set_Interface_Layer(LAYER);
#endif
    products();
}
