/* The inside of a managed tensor. */
#ifndef EK_RUNTIME_MEMORY_TENSOR_H
#define EK_RUNTIME_MEMORY_TENSOR_H

#include "problem/problem.h"
#include "runtime/memory/storage.h"

struct ek_tensor {
    ek_storage *storage; /* held */
    int64_t origin;      /* the bytes from the start of the storage to element (0, 0, ...) */
    ek_dtype dtype;
    int32_t rank;
    int64_t shape[EK_MAX_RANK], strides[EK_MAX_RANK];
};

/* The bytes that a view's elements cover, counted from its first element and ignoring its
 * offset. */
typedef struct {
    ek_span span; /* empty if it has none */
    bool is_gapless;
} ek_footprint;

/* Checks a view, and copies its type, shape and strides to a tensor with no storage. */
ek_status ek_tensor_lay_out(const ek_view *view, ek_tensor *tensor, ek_footprint *footprint);

/* Puts a copy of `draft` on the heap, as one more holder of its storage. */
ek_status ek_tensor_publish(const ek_tensor *draft, ek_tensor **tensor);

/* What a write-only use of a footprint needs: the storage's old values matter unless it covers them
 * all. */
static inline ek_need ek_need_to_write(const ek_storage *storage, ek_footprint footprint) {
    return footprint.is_gapless && footprint.span.end - footprint.span.begin == storage->bytes
               ? EK_NEEDS_ROOM
               : EK_KEEPS_VALUES;
}

#endif
