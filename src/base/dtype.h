/* What the library knows about each element type. */
#ifndef EK_BASE_DTYPE_H
#define EK_BASE_DTYPE_H

#include <einkern/dtype.h>

#include <stdbool.h>

#define EK_DTYPES (EK_C128 + 1)

/* Sets of types, as in ek_device_info. */
#define EK_ALL_DTYPES ((1u << EK_DTYPES) - (1u << EK_BOOL))
#define EK_DOUBLE_DTYPES (1u << EK_F64 | 1u << EK_C128)

/* Each kind's values can stand for those of the kinds before it. */
typedef enum { EK_KIND_BOOL, EK_KIND_INTEGER, EK_KIND_FLOAT, EK_KIND_COMPLEX } ek_kind;

static inline bool ek_is_dtype(ek_dtype dtype) {
    return dtype >= EK_BOOL && dtype <= EK_C128;
}

typedef struct {
    uint8_t kind, size, alignment, widened;
} ek_dtype_traits;

static inline const ek_dtype_traits *ek_traits_of(ek_dtype dtype) {
    static const ek_dtype_traits traits[EK_DTYPES] = {
        [EK_DTYPE_AUTO] = {EK_KIND_BOOL, 1, 1, EK_DTYPE_AUTO},
        [EK_BOOL] = {EK_KIND_BOOL, 1, 1, EK_F32},
        [EK_I8] = {EK_KIND_INTEGER, 1, 1, EK_I32},
        [EK_I16] = {EK_KIND_INTEGER, 2, 2, EK_I32},
        [EK_I32] = {EK_KIND_INTEGER, 4, 4, EK_I32},
        [EK_I64] = {EK_KIND_INTEGER, 8, 8, EK_I64},
        [EK_U8] = {EK_KIND_INTEGER, 1, 1, EK_U32},
        [EK_U16] = {EK_KIND_INTEGER, 2, 2, EK_U32},
        [EK_U32] = {EK_KIND_INTEGER, 4, 4, EK_U32},
        [EK_U64] = {EK_KIND_INTEGER, 8, 8, EK_U64},
        [EK_F16] = {EK_KIND_FLOAT, 2, 2, EK_F32},
        [EK_BF16] = {EK_KIND_FLOAT, 2, 2, EK_F32},
        [EK_F32] = {EK_KIND_FLOAT, 4, 4, EK_F32},
        [EK_F64] = {EK_KIND_FLOAT, 8, 8, EK_F64},
        [EK_C64] = {EK_KIND_COMPLEX, 8, 4, EK_C64},
        [EK_C128] = {EK_KIND_COMPLEX, 16, 8, EK_C128},
    };
    return &traits[dtype];
}

static inline ek_kind ek_kind_of(ek_dtype dtype) {
    return ek_traits_of(dtype)->kind;
}

static inline bool ek_is_complex(ek_dtype dtype) {
    return dtype >= EK_C64;
}

static inline bool ek_is_signed_integer(ek_dtype dtype) {
    return dtype >= EK_I8 && dtype <= EK_I64;
}

static inline int64_t ek_size_of(ek_dtype dtype) {
    return ek_traits_of(dtype)->size;
}

/* An element's alignment, which is also the size of its real part. */
static inline int64_t ek_alignment_of(ek_dtype dtype) {
    return ek_traits_of(dtype)->alignment;
}

/* The type that sums of `dtype` are kept in: at least 32 bits wide. Booleans are counted in f32,
 * where a sum of ones may stop growing but can never wrap round to false. */
static inline ek_dtype ek_widened(ek_dtype dtype) {
    return ek_traits_of(dtype)->widened;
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

/* The rest are for f32, f64, c64 and c128. */

static inline ek_dtype ek_real_type_of(ek_dtype dtype) {
    return dtype == EK_C64 ? EK_F32 : dtype == EK_C128 ? EK_F64 : dtype;
}

static inline ek_value ek_value_of(ek_dtype dtype, double real, double imaginary) {
    return ek_real_type_of(dtype) == EK_F32 ? (ek_value){.f32 = {(float)real, (float)imaginary}}
                                            : (ek_value){.f64 = {real, imaginary}};
}

static inline ek_value ek_minus_one(ek_dtype dtype) {
    return ek_value_of(dtype, -1, 0);
}

/* The real part is part 0, and the imaginary one part 1. */
static inline double ek_part_of(const ek_value *value, ek_dtype dtype, int part) {
    return ek_real_type_of(dtype) == EK_F32 ? value->f32[part] : value->f64[part];
}

static inline bool ek_is_zero(const ek_value *value, ek_dtype dtype) {
    return ek_part_of(value, dtype, 0) == 0 && ek_part_of(value, dtype, 1) == 0;
}

static inline bool ek_is_one(const ek_value *value, ek_dtype dtype) {
    return ek_part_of(value, dtype, 0) == 1 && ek_part_of(value, dtype, 1) == 0;
}

#endif
