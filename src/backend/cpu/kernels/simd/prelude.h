/* What every kernel starts with: the primitives of its instruction set, and the macros that
 * specialise it. The build compiles each .c file under kernels/ once for every instruction set,
 * with that set's flags, with ISA defined as its name, and with ISA_HEADER as its header in this
 * folder. */
#ifndef EK_BACKEND_CPU_KERNELS_SIMD_PRELUDE_H
#define EK_BACKEND_CPU_KERNELS_SIMD_PRELUDE_H

#include "backend/cpu/kernels/interface.h"
#include "base/os/memory.h"

#include <string.h>

/* A function is specialised by inlining it with constant arguments, which comments mark as
 * "constant". Loops with constant bounds are unrolled, so that arrays can live in registers. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define INLINE static inline /* instrumenting every specialisation would take minutes */
#define UNROLLED_FOR for
#else
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* given a count, clang would unroll before it knows the constants */
#define UNROLLED_FOR _Pragma("clang loop unroll(full)") for
#else
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif
#endif

#define PASTE(prefix, isa, suffix) prefix##isa##suffix
#define EXPAND_AND_PASTE(prefix, isa, suffix) PASTE(prefix, isa, suffix)
#define FOR_ISA(prefix, suffix) EXPAND_AND_PASTE(prefix, ISA, suffix)

#include ISA_HEADER

INLINE raw_vector load_raw(const void *from) {
    raw_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* An instruction set defines these two itself only if its vectors are wider than one lane128 of 16
 * bytes. load_lane128() gives one lane128 and zeros. deal_lanes128() gives the even or the odd
 * lane128s of a, and then those of b. */
#if VECTOR_BYTES == 16
INLINE raw_vector load_lane128(const void *from) {
    return load_raw(from);
}

INLINE raw_vector deal_lanes128(raw_vector a, raw_vector b, bool odd) {
    return odd ? b : a;
}
#endif

/* A loop that does little with each cache line outruns the hardware's prefetching, even in a single
 * stream. As such a loop comes to `bytes` bytes at `at`, prefetch_stream() asks for as many that
 * are STREAM_BYTES further on. */
enum { STREAM_BYTES = 2048 };

INLINE void prefetch_stream(const void *at, int64_t bytes) {
    for (int64_t line = 0; line < bytes; line += EK_CACHE_LINE)
        __builtin_prefetch((const char *)at + STREAM_BYTES + line);
}

#endif
