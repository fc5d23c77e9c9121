/* Strided tensors that lie against a guard page, so that one byte too far is a fault. */
#ifndef TESTS_SUPPORT_TENSOR_H
#define TESTS_SUPPORT_TENSOR_H

#include "support/number.h"

#include <einkern/view.h>

typedef struct {
    ek_dtype dtype;
    int32_t rank;
    int64_t shape[EK_MAX_RANK], strides[EK_MAX_RANK];
    uint64_t flags;
    bool guard_below; /* which guard page it lies against: else the one above */
    int64_t margin;   /* the bytes between the two */

    /* Set by tensor_map(). */
    char *pages; /* all that lies between the guards */
    size_t bytes;
    char *data;
} tensor;

/* Gives zeroed memory to a tensor whose other fields are set. Pages that are never touched cost
 * nothing, so the strides may span far more than the machine has. */
void tensor_map(tensor *t);
void tensor_unmap(tensor *t);

void tensor_make_row_major(tensor *t);

ek_view tensor_view(const tensor *t);

int64_t tensor_elements(const tensor *t);

/* The address of an element, by its place in row-major order. */
char *tensor_at(const tensor *t, int64_t index);

number tensor_get(const tensor *t, int64_t index);

/* Rounds `value` to the tensor's type. */
void tensor_set(const tensor *t, int64_t index, number value);

/* A hash of the elements' bits, whatever their addresses. */
uint64_t tensor_hash(const tensor *t);

#endif
