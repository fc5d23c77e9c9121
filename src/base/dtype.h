/* What the library knows about each element type. */
#ifndef EK_BASE_DTYPE_H
#define EK_BASE_DTYPE_H

#include <einkern/dtype.h>

#include <stdbool.h>

#define EK_DTYPES (EK_C128 + 1)

/* Each kind's values can stand for those of the kinds before it. */
typedef enum { EK_KIND_BOOL, EK_KIND_INTEGER, EK_KIND_FLOAT, EK_KIND_COMPLEX } ek_kind;

static inline bool ek_is_dtype(ek_dtype dtype) {
    return dtype >= EK_BOOL && dtype <= EK_C128;
}

static inline ek_kind ek_kind_of(ek_dtype dtype) {
    return dtype >= EK_C64   ? EK_KIND_COMPLEX
           : dtype >= EK_F16 ? EK_KIND_FLOAT
           : dtype >= EK_I8  ? EK_KIND_INTEGER
                             : EK_KIND_BOOL;
}

static inline bool ek_is_complex(ek_dtype dtype) {
    return ek_kind_of(dtype) == EK_KIND_COMPLEX;
}

static inline bool ek_is_signed_integer(ek_dtype dtype) {
    return dtype >= EK_I8 && dtype <= EK_I64;
}

static inline int64_t ek_size_of(ek_dtype dtype) {
    static const uint8_t sizes[EK_DTYPES] = {
        [EK_BOOL] = 1, [EK_I8] = 1,  [EK_I16] = 2, [EK_I32] = 4, [EK_I64] = 8,
        [EK_U8] = 1,   [EK_U16] = 2, [EK_U32] = 4, [EK_U64] = 8, [EK_F16] = 2,
        [EK_BF16] = 2, [EK_F32] = 4, [EK_F64] = 8, [EK_C64] = 8, [EK_C128] = 16};
    return sizes[dtype];
}

static inline int64_t ek_alignment_of(ek_dtype dtype) {
    return ek_size_of(dtype) >> ek_is_complex(dtype);
}

/* The type that sums of `dtype` are kept in: at least 32 bits wide. Booleans are counted in f32,
 * where a sum of ones may stop growing but can never wrap round to false. */
static inline ek_dtype ek_widened(ek_dtype dtype) {
    switch (dtype) {
    case EK_I8:
    case EK_I16: return EK_I32;
    case EK_U8:
    case EK_U16: return EK_U32;
    case EK_BOOL:
    case EK_F16:
    case EK_BF16: return EK_F32;
    default: return dtype;
    }
}

/* One value of a widened type. */
typedef union {
    double f64[2]; /* the second is the imaginary part, or 0 */
    float f32[2];
    uint64_t u64;
    uint32_t u32;
} ek_value;

static inline ek_value ek_one(ek_dtype widened) {
    static const ek_value ones[EK_DTYPES] = {
        [EK_I32] = {.u32 = 1},   [EK_U32] = {.u32 = 1},   [EK_I64] = {.u64 = 1},
        [EK_U64] = {.u64 = 1},   [EK_F32] = {.f32 = {1}}, [EK_C64] = {.f32 = {1}},
        [EK_F64] = {.f64 = {1}}, [EK_C128] = {.f64 = {1}}};
    return ones[widened];
}

#endif
