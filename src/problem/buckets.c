/* Rounding lengths up to a few sizes, so that many shapes can share one plan. */
#include "base/arithmetic.h"
#include "base/error.h"

#include <einkern/shape.h>

#include <inttypes.h>

ek_status ek_bucket_length(int64_t length, int64_t *bucket) {
    EK_REQUIRE(bucket);
    if (length < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the length %" PRId64 " is negative", length);

    /* The buckets are 1, 2, 3, 4, 6, 8, 12, 16 and so on: numbers with no bit set below their top
     * two. So round up to a multiple of the length's second-highest bit. */
    const int64_t step = length <= 4 ? 1 : INT64_C(1) << (62 - __builtin_clzll((uint64_t)length));
    int64_t rounded;
    if (!ek_checked_multiply(ek_divide_up(length, step), step, &rounded))
        return EK_FAIL(EK_ERROR_OVERFLOW, "the bucket of %" PRId64 " does not fit in 64 bits",
                       length);
    *bucket = rounded;
    return EK_OK;
}
