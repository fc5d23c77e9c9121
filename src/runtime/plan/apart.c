/* Gradients are written while the inputs are still being read, so they must lie apart from those
 * and from each other. The tensors' spans are sorted, and then only neighbours can meet. */
#include "problem/layout.h"
#include "runtime/memory/tensor.h"
#include "runtime/plan/listing.h"

#include <stdlib.h>

typedef struct {
    uintptr_t owner; /* the storage or the device's buffer; 0 for host memory */
    int64_t begin, end;
    int name;
    bool is_written;
} stretch;

static stretch stretch_of(const ek_listed_tensor *tensor, const void *data, bool is_written) {
    const ek_tensor *const managed = tensor->slot.residence == EK_MANAGED_TENSOR ? data : NULL;
    const bool is_on_host = tensor->slot.residence == EK_HOST_MEMORY;
    const int64_t origin = tensor->slot.offset + (is_on_host ? (int64_t)(uintptr_t)data
                                                  : managed  ? managed->origin
                                                             : 0);
    return (stretch){is_on_host ? 0 : (uintptr_t)(managed ? (const void *)managed->storage : data),
                     origin + tensor->span.begin, origin + tensor->span.end, tensor->slot.name,
                     is_written};
}

static int by_address(const void *left, const void *right) {
    const stretch *const a = left, *const b = right;
    return a->owner != b->owner ? (a->owner > b->owner) - (a->owner < b->owner)
                                : (a->begin > b->begin) - (a->begin < b->begin);
}

static ek_status check_sorted(const stretch *all, int32_t count) {
    const stretch *furthest[2] = {0}; /* of those that are read, and of those that are written */
    for (const stretch *at = all; at < all + count; at++) {
        for (int kind = !at->is_written; kind < 2; kind++) {
            const stretch *const other = furthest[kind];
            if (other && other->owner == at->owner && other->end > at->begin)
                return EK_FAIL(EK_ERROR_ARGUMENT,
                               "%s and %s lie in the same stretch of memory, but the results of "
                               "a call for gradients must be apart from all its other tensors",
                               ek_operand_name(other->name).text, ek_operand_name(at->name).text);
        }
        const stretch **const own = &furthest[at->is_written];
        *own = *own && (*own)->owner == at->owner && (*own)->end > at->end ? *own : at;
    }
    return EK_OK;
}

ek_status ek_check_results_apart(const ek_listing *listing, const void *const *tensors) {
    stretch few[12], *const all = listing->inputs <= EK_COUNT_OF(few)
                                      ? few
                                      : malloc((size_t)listing->inputs * sizeof *all);
    EK_REQUIRE_MEMORY(all, "the list of tensors");
    int32_t count = 0;
    for (int32_t i = 0; i < listing->inputs; i++)
        if (listing->tensors[i].span.end > 0)
            all[count++] = stretch_of(&listing->tensors[i], tensors[i],
                                      i >= listing->inputs - listing->written);
    qsort(all, (size_t)count, sizeof *all, by_address);
    const ek_status status = check_sorted(all, count);
    if (all != few)
        free(all);
    return status;
}
