/* Element types and scalars. */
#ifndef EINKERN_DTYPE_H
#define EINKERN_DTYPE_H

#include <einkern/status.h>

#include <stddef.h>
#include <stdint.h>

/* Elements are stored in the machine's byte order. Conversions between floats round to nearest,
 * those between integers wrap, and floats become integers by truncating and saturating, with NaN
 * as 0. Complex values never become real ones. */
typedef enum ek_dtype {
    EK_DTYPE_AUTO = 0, /* no type: where one is optional, let the library choose */
    EK_BOOL = 1,       /* one byte, true if it is not 0; a product is "and", a sum is "or" */
    EK_I8 = 2,
    EK_I16 = 3,
    EK_I32 = 4,
    EK_I64 = 5,
    EK_U8 = 6,
    EK_U16 = 7,
    EK_U32 = 8,
    EK_U64 = 9,
    EK_F16 = 10,  /* IEEE 754 binary16 */
    EK_BF16 = 11, /* the upper half of an f32 */
    EK_F32 = 12,
    EK_F64 = 13,
    EK_C64 = 14, /* two f32: real, then imaginary */
    EK_C128 = 15 /* two f64 */
} ek_dtype;

/* The bytes in one element, or 0 if `dtype` is no type. */
EK_API size_t ek_dtype_size(ek_dtype dtype);

/* "f32", "c128", "u8", "bool" and so on, or "?" if `dtype` is no type. The text is static. */
EK_API const char *ek_dtype_name(ek_dtype dtype);

/* The type of a name: ours ("f32") or NumPy's ("float32"). Any other is EK_ERROR_DTYPE, whose
 * message lists the names. */
EK_API ek_status ek_dtype_from_name(const char *name, ek_dtype *dtype);

/* The smallest type for values of both, as in NumPy; f16 with bf16 gives f32. EK_DTYPE_AUTO if
 * either is no type. */
EK_API ek_dtype ek_dtype_promote(ek_dtype a, ek_dtype b);

/* A number for alpha or beta. Make one with the functions below; the zero value is "not given". */
typedef struct ek_scalar {
    ek_dtype dtype; /* EK_I64, EK_C128 or EK_DTYPE_AUTO */
    union {
        int64_t integer;
        double parts[2]; /* real, imaginary */
    } value;
} ek_scalar;

/* Exact in 64 bits. A uint64_t may be cast to int64_t, since integer arithmetic wraps. */
static inline ek_scalar ek_integer(int64_t value) {
    ek_scalar scalar = {EK_I64, {value}};
    return scalar;
}

/* With an imaginary part of 0, it is the same as ek_real(). */
static inline ek_scalar ek_complex(double real, double imaginary) {
    ek_scalar scalar = {EK_C128, {0}};
    scalar.value.parts[0] = real;
    scalar.value.parts[1] = imaginary;
    return scalar;
}

static inline ek_scalar ek_real(double value) {
    return ek_complex(value, 0);
}

#endif
