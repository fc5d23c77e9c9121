/* The names of element types, and their promotion. */
#include "base/dtype.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <string.h>

static const struct {
    const char *ours, *numpy;
} names[EK_DTYPES] = {
    [EK_BOOL] = {"bool", "bool"},       [EK_I8] = {"i8", "int8"},
    [EK_I16] = {"i16", "int16"},        [EK_I32] = {"i32", "int32"},
    [EK_I64] = {"i64", "int64"},        [EK_U8] = {"u8", "uint8"},
    [EK_U16] = {"u16", "uint16"},       [EK_U32] = {"u32", "uint32"},
    [EK_U64] = {"u64", "uint64"},       [EK_F16] = {"f16", "float16"},
    [EK_BF16] = {"bf16", "bfloat16"},   [EK_F32] = {"f32", "float32"},
    [EK_F64] = {"f64", "float64"},      [EK_C64] = {"c64", "complex64"},
    [EK_C128] = {"c128", "complex128"},
};

size_t ek_dtype_size(ek_dtype dtype) {
    return ek_is_dtype(dtype) ? (size_t)ek_size_of(dtype) : 0;
}

const char *ek_dtype_name(ek_dtype dtype) {
    return ek_is_dtype(dtype) ? names[dtype].ours : "?";
}

ek_status ek_dtype_from_name(const char *name, ek_dtype *dtype) {
    EK_REQUIRE(name);
    EK_REQUIRE(dtype);
    char known[128] = "";
    for (ek_dtype candidate = EK_BOOL; candidate < EK_DTYPES; candidate++) {
        if (strcmp(name, names[candidate].ours) == 0 || strcmp(name, names[candidate].numpy) == 0) {
            *dtype = candidate;
            return EK_OK;
        }
        ek_append(known, sizeof known, " %s", names[candidate].ours);
    }
    return EK_FAIL(EK_ERROR_DTYPE, "unknown type '%.64s'; the types are:%s", name, known);
}

/* Whether NumPy counts the conversion from `narrow` to `wide` as safe. It counts f64 as holding
 * 64-bit integers, since no float holds them exactly. */
static bool holds(ek_dtype wide, ek_dtype narrow) {
    if (wide == narrow || narrow == EK_BOOL)
        return true;
    if (ek_kind_of(wide) < ek_kind_of(narrow))
        return false;
    const int64_t wide_part = ek_alignment_of(wide), narrow_part = ek_alignment_of(narrow);
    if (ek_kind_of(wide) == EK_KIND_INTEGER)
        return wide_part > narrow_part &&
               (ek_is_signed_integer(wide) || !ek_is_signed_integer(narrow));
    if (ek_kind_of(narrow) == EK_KIND_INTEGER)
        return wide_part > narrow_part || wide_part == 8;
    return wide_part > narrow_part || (wide_part == narrow_part && ek_is_complex(wide));
}

ek_dtype ek_dtype_promote(ek_dtype a, ek_dtype b) {
    static const ek_dtype ascending[] = {EK_I8,  EK_U8,  EK_I16, EK_U16, EK_I32, EK_U32,
                                         EK_I64, EK_U64, EK_F32, EK_F64, EK_C64};
    if (!ek_is_dtype(a) || !ek_is_dtype(b))
        return EK_DTYPE_AUTO;
    if (holds(a, b))
        return a;
    if (holds(b, a))
        return b;
    for (int i = 0; i < EK_COUNT_OF(ascending); i++)
        if (holds(ascending[i], a) && holds(ascending[i], b))
            return ascending[i];
    return EK_C128;
}
