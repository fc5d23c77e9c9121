/* Lists of dimensions, for any number of operands: a problem's, a map's and a copy's.
 *
 * A dimension is a struct of int64_t alone: its extent, and then its stride in each operand. The
 * functions are inlined, so each caller gets them for its own size and order. */
#ifndef EK_PROBLEM_DIMENSIONS_H
#define EK_PROBLEM_DIMENSIONS_H

#include "base/arithmetic.h"

#include <string.h>

enum { EK_MOST_STRIDES = 9 };

typedef struct {
    int64_t *words;
    int operands;
} ek_dimension_list;

#define EK_LIST_OF(dimensions)                                                                     \
    ((ek_dimension_list){(int64_t *)(void *)(dimensions),                                          \
                         (int)(sizeof *(dimensions) / sizeof(int64_t)) - 1})

#define EK_LIST_FUNCTION __attribute__((always_inline)) static inline

EK_LIST_FUNCTION int64_t *ek_dimension_at(ek_dimension_list list, int d) {
    return list.words + (ptrdiff_t)d * (1 + list.operands);
}

EK_LIST_FUNCTION void ek_copy_words(ek_dimension_list list, int64_t *to, const int64_t *from) {
    memcpy(to, from, (size_t)(1 + list.operands) * sizeof *to);
}

/* Walks a dimension from its other end. `offsets` has each operand's, in elements. */
EK_LIST_FUNCTION void ek_reverse_dimension(ek_dimension_list list, int d, int64_t *offsets) {
    int64_t *const dimension = ek_dimension_at(list, d), *const strides = dimension + 1;
    for (int operand = 0; operand < list.operands; operand++) {
        offsets[operand] += strides[operand] * (dimension[0] - 1);
        strides[operand] = -strides[operand];
    }
}

/* Whether a dimension with the strides `a` belongs before one with `b`. */
typedef bool (*ek_precedes_fn)(const int64_t *a, const int64_t *b, int setting);

/* An insertion sort: it is stable, and the lists are short. */
EK_LIST_FUNCTION void ek_sort_dimensions(ek_dimension_list list, int rank, ek_precedes_fn precedes,
                                         int setting) {
    for (int d = 1; d < rank; d++) {
        if (!precedes(ek_dimension_at(list, d) + 1, ek_dimension_at(list, d - 1) + 1, setting))
            continue;
        int64_t moving[1 + EK_MOST_STRIDES];
        ek_copy_words(list, moving, ek_dimension_at(list, d));
        int place = d;
        for (; place > 0 && precedes(moving + 1, ek_dimension_at(list, place - 1) + 1, setting);
             place--)
            ek_copy_words(list, ek_dimension_at(list, place), ek_dimension_at(list, place - 1));
        ek_copy_words(list, ek_dimension_at(list, place), moving);
    }
}

/* Whether `outer` goes on where `inner` ends, in every operand. */
EK_LIST_FUNCTION bool ek_continues(ek_dimension_list list, const int64_t *inner,
                                   const int64_t *outer) {
    for (int word = 1; word <= list.operands; word++)
        if (outer[word] != inner[word] * inner[0])
            return false;
    return true;
}

/* Makes one dimension of any neighbours of which the second continues the first, but leaves those
 * before `first` as they are. Returns the new rank. An extent that would overflow saturates. */
EK_LIST_FUNCTION int ek_fold_dimensions(ek_dimension_list list, int first, int rank) {
    int folded = first < rank ? first + 1 : rank;
    for (int d = folded; d < rank; d++) {
        int64_t *const inner = ek_dimension_at(list, folded - 1);
        const int64_t *const outer = ek_dimension_at(list, d);
        if (ek_continues(list, inner, outer))
            inner[0] = ek_saturating_multiply(inner[0], outer[0]);
        else if (folded++ < d)
            ek_copy_words(list, ek_dimension_at(list, folded - 1), outer);
    }
    return folded;
}

#endif
