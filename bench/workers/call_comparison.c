/* Any routine of the BLAS, from a description of its arguments. Its results are compared with those
 * of the reference BLAS, which $REFERENCE_BLAS names.
 *
 * A case is "call SYMBOL TYPE RETURNS ARGUMENT...", where it returns nothing, a real or an index.
 * Each argument is passed by address, but for `v`:
 *
 *     l:N                  a letter
 *     i:37   v:37          an integer
 *     r:0.5  a:0.5:0.25    a real number; a scalar of the routine's type
 *     x:900  y:900         an array of so many random elements that is read, or also written
 *     x:900:30:0:31:0      one near the identity, with 30 elements on its diagonal. With first,
 * step and growth as given, element j is at first + j step + growth j (j - 1) / 2
 */
#include "comparison.h"
#include "gemm_library.h"
#include "gemm_problem.h"

#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 13, CACHE_LINE = 64, ROOM_BYTES = 256 << 20 };

typedef struct {
    char kind;
    int64_t numbers; /* of an array, counting both parts of a complex one */
    char *data;
    void *before, *expected; /* of an array that is written */
    union {
        int integer;
        float f32[2];
        double f64[2];
    } value;
} argument;

static struct {
    bool is_single;
    int parts;
    char returns;
    void *function;
    argument arguments[MOST_ARGUMENTS];
    void *words[MOST_ARGUMENTS];
    double expected;
    size_t taken_bytes;
} now;

static size_t bytes_of(const argument *array) {
    return (size_t)array->numbers * (now.is_single ? sizeof(float) : sizeof(double));
}

static double number_at(const void *array, int64_t i) {
    return now.is_single ? ((const float *)array)[i] : ((const double *)array)[i];
}

static void set_number(void *array, int64_t i, double value) {
    if (now.is_single)
        ((float *)array)[i] = (float)value;
    else
        ((double *)array)[i] = value;
}

/* A callee ignores the arguments beyond its own. */
#define WORD void *
#define CALL(type, function, w)                                                                    \
    ((type(*)(WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD, WORD))(      \
        function))((w)[0], (w)[1], (w)[2], (w)[3], (w)[4], (w)[5], (w)[6], (w)[7], (w)[8], (w)[9], \
                   (w)[10], (w)[11], (w)[12])

static double call(void *function, int64_t calls) {
    double result = 0;
    while (calls--)
        if (now.returns == 'n')
            CALL(void, function, now.words);
        else if (now.returns == 'i')
            result = CALL(int, function, now.words);
        else
            result = now.is_single ? CALL(float, function, now.words)
                                   : CALL(double, function, now.words);
    return result;
}

static const char *run(int64_t calls) {
    call(now.function, calls);
    return NULL;
}

static void restore(void) {
    for (const argument *at = now.arguments; at < now.arguments + MOST_ARGUMENTS; at++)
        if (at->before)
            memcpy(at->data, at->before, bytes_of(at));
}

static void *copy_of(const argument *array) {
    void *const copy = malloc(bytes_of(array));
    return copy ? memcpy(copy, array->data, bytes_of(array)) : NULL;
}

/* The arrays follow one another on huge pages. On small ones, chance would decide which of them
 * share sets of L2, and that moves a strided loop's time by a factor of five. */
static char *take_room(size_t bytes) {
    static void *blocks[3];
    if (!blocks[0] && !allocate_operands((size_t[3]){ROOM_BYTES}, blocks))
        return NULL;
    const size_t start = now.taken_bytes;
    now.taken_bytes += (bytes / CACHE_LINE + 1) * CACHE_LINE;
    return now.taken_bytes <= ROOM_BYTES ? (char *)blocks[0] + start : NULL;
}

/* `given` has the numbers after the kind. Thousands of solves in a row must stay in range, so a
 * triangle has 1 or -1 on its diagonal, and little elsewhere. */
static bool make_array(argument *array, const double given[5]) {
    const int64_t diagonal = (int64_t)given[1];
    array->numbers = (int64_t)given[0] * now.parts;
    array->data = take_room(bytes_of(array));
    if (!array->data)
        return false;
    const double size = diagonal ? 1 / (256 * sqrt(given[1])) : 1;
    for (int64_t i = 0; i < array->numbers; i++)
        set_number(array->data, i, size * (2 * drand48() - 1));
    for (int64_t j = 0; j < diagonal; j++) {
        const int64_t at =
            (int64_t)given[2] + j * (int64_t)given[3] + (int64_t)given[4] * j * (j - 1) / 2;
        for (int part = 0; part < now.parts; part++)
            set_number(array->data, at * now.parts + part, part ? 0 : j % 2 ? -1 : 1);
    }
    return array->kind == 'x' || (array->before = copy_of(array));
}

static bool read_argument(char *word, argument *into, void **passed) {
    double given[5] = {0};
    char *rest = word + 1;
    for (int i = 0; i < 5 && *rest == ':'; i++)
        given[i] = strtod(rest + 1, &rest);
    into->kind = word[0];
    into->value.integer = into->kind == 'l' ? word[2] : (int)given[0];
    for (int part = 0; part < 2 && strchr("ra", into->kind); part++)
        set_number(&into->value, part, given[part]);
    if (strchr("xy", into->kind) && !make_array(into, given))
        return false;
    /* An int and a pointer travel in the same register. */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    *passed = into->kind == 'v' ? (void *)(intptr_t)into->value.integer
              : into->data      ? (void *)into->data
                                : &into->value;
    return true;
}

static const char *ask_reference(const char *symbol) {
    const char *const path = getenv("REFERENCE_BLAS");
    void *const reference = path ? dlopen(path, RTLD_NOW | RTLD_DEEPBIND) : NULL;
    if (!reference)
        return "REFERENCE_BLAS names no library";
    now.expected = call(gemm_symbol(reference, symbol), 1);
    for (argument *at = now.arguments; at < now.arguments + MOST_ARGUMENTS; at++)
        if (at->before && !(at->expected = copy_of(at)))
            return "out of memory";
    restore();
    return NULL;
}

static const char *load(const char *text) {
    for (argument *at = now.arguments; at < now.arguments + MOST_ARGUMENTS; at++) {
        free(at->before);
        free(at->expected);
    }
    memset(&now, 0, sizeof now);
    char symbol[32], dtype[8], returns[8], word[64];
    int length;
    if (sscanf(text, "call %31s %7s %7s%n", symbol, dtype, returns, &length) != 3)
        return "a case looks like 'call dnrm2_ f64 real i:3 x:3 i:1'";
    now.is_single = strcmp(dtype, "f32") == 0 || strcmp(dtype, "c64") == 0;
    now.parts = dtype[0] == 'c' ? 2 : 1;
    now.returns = returns[0];
    now.function = cblas_symbol(symbol);
    srand48(1);
    for (int i = 0; i < MOST_ARGUMENTS && sscanf(text += length, "%63s%n", word, &length) == 1; i++)
        if (!read_argument(word, &now.arguments[i], &now.words[i]))
            return "out of memory";
    return ask_reference(symbol);
}

/* The reference adds its terms one by one, so its own error grows with the square root of their
 * number. No sum has more terms than the longest array. */
static const char *check(void) {
    static const char wrong[] = "wrong result: it differs from the reference by more than rounding";
    double terms = 1;
    for (const argument *at = now.arguments; at < now.arguments + MOST_ARGUMENTS; at++)
        terms = fmax(terms, (double)at->numbers);
    const double tolerance = 4 * (now.is_single ? FLT_EPSILON : DBL_EPSILON) * (4 + sqrt(terms));
    restore();
    const double result = call(now.function, 1);
    const double slack = now.returns == 'i' ? 0 : tolerance * (sqrt(terms) + fabs(now.expected));
    if (!(fabs(result - now.expected) <= slack))
        return wrong;
    for (const argument *at = now.arguments; at < now.arguments + MOST_ARGUMENTS; at++) {
        double largest = at->numbers <= 2 ? sqrt(terms) : 1, error = 0; /* 2: a dot product */
        for (int64_t i = 0; at->expected && i < at->numbers; i++) {
            const double expected = number_at(at->expected, i),
                         off = fabs(number_at(at->data, i) - expected);
            largest = fabs(expected) > largest ? fabs(expected) : largest;
            error = off > error || isnan(off) ? off : error;
        }
        if (!(error <= tolerance * largest))
            return wrong;
    }
    return NULL;
}

const comparison call_comparison = {load, restore, run, check};
