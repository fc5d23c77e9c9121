/* Arithmetic on counts and sizes. */
#ifndef EK_BASE_ARITHMETIC_H
#define EK_BASE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

#define EK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define EK_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* These two return false if the result does not fit. */
static inline bool ek_checked_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool ek_checked_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline int64_t ek_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ek_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ek_abs(int64_t a) {
    return a < 0 ? -a : a;
}

/* The rest are for a >= 0 and b > 0. */
static inline int64_t ek_saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    return ek_checked_add(a, b, &sum) ? sum : INT64_MAX;
}

static inline int64_t ek_saturating_multiply(int64_t a, int64_t b) {
    int64_t product;
    return ek_checked_multiply(a, b, &product) ? product : INT64_MAX;
}

static inline int64_t ek_divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

/* Where share `index` begins when `total` is dealt out in `shares` that differ by 1 at most. */
static inline int64_t ek_share_begin(int64_t total, int64_t shares, int64_t index) {
    return index * (total / shares) + ek_min(index, total % shares);
}

/* The nearest powers of two that are at most b, and at least b, for b >= 1. */
static inline int64_t ek_power_below(int64_t b) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)b));
}

static inline int64_t ek_power_above(int64_t b) {
    return ek_power_below(2 * b - 1);
}

static inline int64_t ek_round_up(int64_t a, int64_t b) {
    return ek_divide_up(a, b) * b;
}

#endif
