/* Reporting a wrong argument, through handlers that a program may replace with its own. Compiled
 * once for each width of CBLAS_INT.
 *
 * As in the reference BLAS, an error of either interface goes to xerbla_() with Fortran's position,
 * and two globals say where it came from. Unlike there, the default handlers return. */
#include "blas/call.h"

#include <stdarg.h>
#include <stdio.h>

int CBLAS_CallFromC, RowMajorStrg;

enum { NAME_CAPACITY = 40 };

/* The reference CBLAS turns a row-major call into a column-major one by exchanging some arguments,
 * and handlers expect to exchange their positions back. The positions here are CBLAS's, in which
 * the layout is argument 1. */
static CBLAS_INT exchange(const char *name, CBLAS_INT position) {
    static const struct {
        const char *names;
        int pairs[2][2];
    } table[] = {{" gemm ", {{4, 5}, {9, 11}}}, {" symm hemm ", {{4, 5}}},
                 {" trmm trsm ", {{6, 7}}},     {" gemv ", {{3, 4}}},
                 {" gbmv ", {{3, 4}, {5, 6}}},  {" ger geru gerc ", {{2, 3}, {6, 8}}},
                 {" her2 hpr2 ", {{6, 8}}}};
    char word[NAME_CAPACITY];
    snprintf(word, sizeof word, " %s ", name + (*name != '\0'));
    for (size_t row = 0; row < sizeof table / sizeof *table; row++)
        for (int i = 0; i < 4 && strstr(table[row].names, word); i++)
            if (table[row].pairs[i / 2][i % 2] == position)
                return table[row].pairs[i / 2][1 - i % 2];
    return position;
}

void cblas_xerbla(CBLAS_INT position, const char *routine, const char *format, ...) {
    static const char prefix[] = "cblas_";
    if (RowMajorStrg && position && strncmp(routine, prefix, strlen(prefix)) == 0)
        position = exchange(routine + strlen(prefix), position);
    if (position)
        fprintf(stderr, "Parameter %lld to routine %s was incorrect\n", (long long)position,
                routine);
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it errs when a file is built twice */
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

/* A name from C may have come with no length, so it also ends at a NUL. */
void xerbla_(const char *name, const CBLAS_INT *position, size_t length) {
    char own[NAME_CAPACITY] = "cblas_";
    size_t at = CBLAS_CallFromC ? strlen(own) : 0;
    for (size_t i = 0; i < length && name[i] > ' ' && at + 1 < sizeof own; i++)
        own[at++] = (char)(CBLAS_CallFromC && name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a'
                                                                               : name[i]);
    own[at] = '\0';
    if (CBLAS_CallFromC)
        cblas_xerbla(*position + 1, own, "");
    else
        fprintf(stderr, " ** On entry to %s parameter number %2lld had an illegal value\n", own,
                (long long)*position);
}

void xerbla_array_(const char *name, const CBLAS_INT *length, const CBLAS_INT *position) {
    char padded[32];
    for (CBLAS_INT i = 0; i < (CBLAS_INT)sizeof padded; i++)
        padded[i] = (char)(i < *length ? name[i] : ' ');
    xerbla_(padded, position, sizeof padded);
}

static char capital(char c) {
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

CBLAS_INT lsame_(const char *a, const char *b) {
    return capital(*a) == capital(*b);
}

void blas_complain(blas_call call, blas_faults faults) {
    char name[NAME_CAPACITY];
    CBLAS_INT position = __builtin_ctz(faults);
    CBLAS_CallFromC = call.is_from_c;
    RowMajorStrg = blas_is_row_major(call);
    if (position == 0) {
        snprintf(name, sizeof name, "cblas_%s", call.name);
        cblas_xerbla(1, name, "Illegal layout setting, %d\n", call.layout);
    } else {
        position = RowMajorStrg ? exchange(call.name, position + 1) - 1 : position;
        const int length = snprintf(name, sizeof name, "%-6s", call.name);
        for (int i = 0; i < length; i++)
            name[i] = capital(name[i]);
        xerbla_(name, &position, (size_t)length);
    }
    CBLAS_CallFromC = RowMajorStrg = 0;
}
