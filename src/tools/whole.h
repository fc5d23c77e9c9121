/* Whole numbers as elements of any type: the data for which every order of summation is exact. */
#ifndef EK_TOOLS_WHOLE_H
#define EK_TOOLS_WHOLE_H

#include "base/dtype.h"
#include "base/half.h"

#include <string.h>

/* Writes a whole number as an element of `dtype`. The parts are in two's complement, and for a
 * floating-point type must be small enough to be exact. */
static inline void ek_encode_whole(uint64_t real, uint64_t imaginary, ek_dtype dtype,
                                   void *element) {
    const double doubles[] = {(double)(int64_t)real, (double)(int64_t)imaginary};
    const float floats[] = {(float)doubles[0], (float)doubles[1]};
    const uint16_t half =
        dtype == EK_F16 ? ek_float_to_f16(floats[0]) : ek_float_to_bf16(floats[0]);
    const uint64_t bits = dtype == EK_BOOL ? real != 0 : real; /* little-endian */
    const void *const sources[] = {[2] = &half, [4] = floats, [8] = doubles};
    memcpy(element, ek_kind_of(dtype) <= EK_KIND_INTEGER ? &bits : sources[ek_alignment_of(dtype)],
           (size_t)ek_size_of(dtype));
}

#endif
