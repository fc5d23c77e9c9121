/* Row-major calls of real CBLAS routines other than gemm, on random data. Each is checked, for some
 * entries of its result, as a sum of products in long double. */
#include "comparison.h"
#include "gemm_library.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_MAJOR = 101,
    NO_TRANSPOSE = 111,
    TRANSPOSE = 112,
    LOWER = 122,
    NON_UNIT = 131,
    LEFT = 141
};
enum { DOT, NRM2, ASUM, AXPY, GEMV, SYRK, TRSM, ROUTINES };
enum { SAMPLES = 64 };

static const char *const names[ROUTINES] = {"dot", "nrm2", "asum", "axpy", "gemv", "syrk", "trsm"};
static const double axpy_alpha = 1.0 / 1024;

/* The inputs are a and b, and c is written. A trsm's right-hand sides are kept in b. */
static struct {
    int routine, m, n, k, op;
    bool is_single;
    void *function, *a, *b, *c;
    int64_t c_elements;
    double scalar; /* a level-1 function's result */
} now;

static long double at(const void *array, int64_t i) {
    return now.is_single ? ((const float *)array)[i] : ((const double *)array)[i];
}

static void set(void *array, int64_t i, double value) {
    if (now.is_single)
        ((float *)array)[i] = (float)value;
    else
        ((double *)array)[i] = value;
}

/* The same arguments, but that the scalars are floats or doubles. */
#define CALLS(real)                                                                                \
    typedef real dot_fn(int, void *, int, void *, int);                                            \
    typedef real reduce_fn(int, void *, int);                                                      \
    typedef void axpy_fn(int, real, void *, int, void *, int);                                     \
    typedef void gemv_fn(int, int, int, int, real, void *, int, void *, int, real, void *, int);   \
    typedef void syrk_fn(int, int, int, int, int, real, void *, int, real, void *, int);           \
    typedef void trsm_fn(int, int, int, int, int, int, int, real, void *, int, void *, int);       \
    while (routine == DOT && calls--)                                                              \
        scalar = ((dot_fn *)f)(m, a, 1, b, 1);                                                     \
    while ((routine == NRM2 || routine == ASUM) && calls--)                                        \
        scalar = ((reduce_fn *)f)(m, a, 1);                                                        \
    while (routine == AXPY && calls--)                                                             \
        ((axpy_fn *)f)(m, (real)axpy_alpha, a, 1, c, 1);                                           \
    while (routine == GEMV && calls--)                                                             \
        ((gemv_fn *)f)(ROW_MAJOR, op, m, n, 1, a, n, b, 1, 0, c, 1);                               \
    while (routine == SYRK && calls--)                                                             \
        ((syrk_fn *)f)(ROW_MAJOR, LOWER, op, m, k, 1, a, op == TRANSPOSE ? m : k, 0, c, m);        \
    while (routine == TRSM && calls--)                                                             \
    ((trsm_fn *)f)(ROW_MAJOR, LEFT, LOWER, op, NON_UNIT, m, n, 1, a, m, c, n)

static const char *run(int64_t calls) {
    const int routine = now.routine, m = now.m, n = now.n, k = now.k, op = now.op;
    void *const f = now.function, *const a = now.a, *const b = now.b, *const c = now.c;
    double scalar = 0;
    if (now.is_single) {
        CALLS(float);
    } else {
        CALLS(double);
    }
    now.scalar = scalar;
    return NULL;
}

static void restore(void) {
    if (now.routine == TRSM)
        memcpy(now.c, now.b, (size_t)now.c_elements * (now.is_single ? 4 : 8));
}

static const char *load(const char *text) {
    free(now.a);
    memset(&now, 0, sizeof now);
    char name[16], symbol[32], op;
    /* NOLINTNEXTLINE(cert-err34-c): the driver sends only sizes that fit an int */
    if (sscanf(text, "%15s %d %d %d %c", name, &now.m, &now.n, &now.k, &op) != 5)
        return "a case looks like 'dsyrk 64 1 2000 NN'";
    while (now.routine < ROUTINES && strcmp(name + 1, names[now.routine]) != 0)
        now.routine++;
    if (now.routine == ROUTINES)
        return "no such routine";
    now.is_single = name[0] == 's';
    now.op = op == 'T' ? TRANSPOSE : NO_TRANSPOSE;
    snprintf(symbol, sizeof symbol, "cblas_%s", name);
    now.function = cblas_symbol(symbol);

    const int64_t m = now.m, n = now.n, x = op == 'T' ? m : n, size = now.is_single ? 4 : 8;
    const int64_t elements[ROUTINES][3] = {{m, m, 0},
                                           {m, 0, 0},
                                           {m, 0, 0},
                                           {m, 0, m},
                                           {m * n, x, m + n - x},
                                           {m * now.k, 0, m * m},
                                           {m * m, m * n, m * n}};
    const int64_t *const count = elements[now.routine];
    void *arrays[3];
    if (!allocate_operands((size_t[]){count[0] * size, count[1] * size, count[2] * size}, arrays))
        return "out of memory";
    srand48(1);
    for (int operand = 0; operand < 3; operand++)
        for (int64_t i = 0; i < count[operand]; i++)
            set(arrays[operand], i, 2 * drand48() - 1);
    now.a = arrays[0];
    now.b = arrays[1];
    now.c = arrays[2];
    now.c_elements = count[2];
    /* Near the identity, so that thousands of solves in a row stay far from overflow. */
    for (int64_t i = 0; now.routine == TRSM && i < m * m; i++)
        set(now.a, i, (i % (m + 1) == 0) + (double)at(now.a, i) / 256 / sqrt((double)m));
    return NULL;
}

/* Terms that are `step` apart in an array. */
typedef struct {
    const void *array;
    int64_t first, step;
} terms;

/* With no second array, the terms are magnitudes. The tolerance is as for a GEMM. */
static bool is_sum(long double result, terms x, terms y, int64_t length) {
    long double sum = 0, squares = 0;
    for (int64_t i = 0; i < length; i++) {
        const long double left = at(x.array, x.first + i * x.step);
        const long double term = y.array ? left * at(y.array, y.first + i * y.step) : fabsl(left);
        sum += term;
        squares += term * term;
    }
    /* A peer may add up terms of one sign in few chains, so that its errors grow with the sum. */
    const long double scale =
        y.array && x.array != y.array ? sqrtl(squares) : fmaxl(sqrtl(squares), fabsl(sum));
    return fabsl(result - sum) <=
           8 * (now.is_single ? FLT_EPSILON : DBL_EPSILON) * sqrtl(length) * scale;
}

/* `before` is what entry i was before the last call. */
static bool is_right(int64_t i, long double before) {
    const int64_t m = now.m, n = now.n, k = now.k;
    const bool turns = now.op == TRANSPOSE;
    const terms a = {now.a, 0, 1}, b = {now.b, 0, 1};
    switch (now.routine) {
    case DOT: return is_sum(now.scalar, a, b, m);
    case NRM2: return is_sum((long double)now.scalar * now.scalar, a, a, m);
    case ASUM: return is_sum(now.scalar, a, (terms){0}, m);
    case AXPY:
        return fabsl(at(now.c, i) - before - axpy_alpha * at(now.a, i)) <=
               (now.is_single ? FLT_EPSILON : DBL_EPSILON) * (fabsl(before) + 1);
    case GEMV:
        return is_sum(at(now.c, i), turns ? (terms){now.a, i, n} : (terms){now.a, i * n, 1}, b,
                      turns ? m : n);
    case SYRK: {
        const int64_t row = i / m > i % m ? i / m : i % m, column = i / m + i % m - row,
                      apart = turns ? 1 : k, step = turns ? m : 1;
        return is_sum(at(now.c, row * m + column), (terms){now.a, row * apart, step},
                      (terms){now.a, column * apart, step}, k);
    }
    default: {
        const int64_t row = i / n;
        return turns
                   ? is_sum(before, (terms){now.a, row * m + row, m}, (terms){now.c, i, n}, m - row)
                   : is_sum(before, (terms){now.a, row * m, 1}, (terms){now.c, i % n, n}, row + 1);
    }
    }
}

/* One more call, so that those that update their output have a known start. */
static const char *check(void) {
    const int samples = now.c_elements ? SAMPLES : 1;
    int64_t places[SAMPLES];
    long double before[SAMPLES];
    restore();
    for (int s = 0; s < samples; s++) {
        places[s] = s == 0 ? now.c_elements - 1 : (int64_t)(drand48() * (double)now.c_elements);
        before[s] = now.c_elements ? at(now.c, places[s]) : 0;
    }
    run(1);
    for (int s = 0; s < samples; s++)
        if (!is_right(places[s], before[s]))
            return "wrong result: an entry is off by more than rounding";
    return NULL;
}

const comparison routine_comparison = {load, restore, run, check};
