/* A binary heap of candidates, in an arena. One that has gone stale stays until it is popped. */
#ifndef EK_COMPILE_ORDER_HEAP_H
#define EK_COMPILE_ORDER_HEAP_H

#include "compile/order/trial.h"

typedef struct {
    double score; /* the lowest comes first */
    int32_t first, second;
} ek_candidate;

/* Empty when all zero. */
typedef struct {
    int64_t count, capacity;
    ek_candidate *items;
} ek_heap;

ek_status ek_heap_push(ek_trial *trial, ek_heap *heap, ek_candidate candidate);
ek_candidate ek_heap_pop(ek_trial *trial, ek_heap *heap);

#endif
