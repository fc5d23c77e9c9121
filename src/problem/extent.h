/* Named extents. A named extent is a factor times up to three names. It is coded as a number beyond
 * any real extent, so code that only compares extents need not know of names. */
#ifndef EK_PROBLEM_EXTENT_H
#define EK_PROBLEM_EXTENT_H

#include <einkern/expr.h>

enum { EK_EXTENT_NAMES = 3 };

/* An extent taken apart. Names are numbered from 1, and come in descending order before any 0. */
typedef struct {
    int64_t factor;
    int names[EK_EXTENT_NAMES];
} ek_monomial;

static inline bool ek_is_named(int64_t extent) {
    return extent >> 62 == 1 && ek_extent_is_named(extent);
}

ek_monomial ek_monomial_of(int64_t extent);

/* The extent that is one name, with a factor of 1. */
int64_t ek_extent_of_name(int name);

#endif
