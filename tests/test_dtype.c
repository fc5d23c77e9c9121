/* Element types: their sizes, their names and their promotion. */
#include "support/check.h"

#include <stdio.h>

static const struct {
    ek_dtype dtype;
    size_t size;
    const char *name, *numpy_name;
} types[] = {
    {EK_BOOL, 1, "bool", "bool"},     {EK_I8, 1, "i8", "int8"},
    {EK_I16, 2, "i16", "int16"},      {EK_I32, 4, "i32", "int32"},
    {EK_I64, 8, "i64", "int64"},      {EK_U8, 1, "u8", "uint8"},
    {EK_U16, 2, "u16", "uint16"},     {EK_U32, 4, "u32", "uint32"},
    {EK_U64, 8, "u64", "uint64"},     {EK_F16, 2, "f16", "float16"},
    {EK_F32, 4, "f32", "float32"},    {EK_F64, 8, "f64", "float64"},
    {EK_C64, 8, "c64", "complex64"},  {EK_C128, 16, "c128", "complex128"},
    {EK_BF16, 2, "bf16", "bfloat16"},
};

static void each_type_has_a_size_and_two_names(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(types); i++) {
        assert_int_equal(ek_dtype_size(types[i].dtype), types[i].size);
        assert_string_equal(ek_dtype_name(types[i].dtype), types[i].name);
        ek_dtype ours, numpys;
        assert_ok(ek_dtype_from_name(types[i].name, &ours));
        assert_ok(ek_dtype_from_name(types[i].numpy_name, &numpys));
        assert_int_equal(ours, types[i].dtype);
        assert_int_equal(numpys, types[i].dtype);
    }
}

static void what_is_no_type_has_no_size_name_or_promotion(void **state) {
    (void)state;
    const ek_dtype others[] = {EK_DTYPE_AUTO, (ek_dtype)(EK_C128 + 1), (ek_dtype)-1};
    for (int i = 0; i < COUNT_OF(others); i++) {
        assert_int_equal(ek_dtype_size(others[i]), 0);
        assert_string_equal(ek_dtype_name(others[i]), "?");
        assert_int_equal(ek_dtype_promote(others[i], EK_F32), EK_DTYPE_AUTO);
        assert_int_equal(ek_dtype_promote(EK_BOOL, others[i]), EK_DTYPE_AUTO);
    }
}

static void an_unknown_name_gets_the_list_of_names(void **state) {
    (void)state;
    ek_dtype dtype = EK_U8;
    assert_fails(
        ek_dtype_from_name("double", &dtype), EK_ERROR_DTYPE,
        "'double'; the types are: bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128");
    assert_fails(ek_dtype_from_name(NULL, &dtype), EK_ERROR_ARGUMENT, "`name`");
    assert_fails(ek_dtype_from_name("f32", NULL), EK_ERROR_ARGUMENT, "`dtype`");
    assert_int_equal(dtype, EK_U8);
}

/* `row` names what `dtype` gives with each of NumPy's types, which are all of `types` but bf16. */
static void assert_promotions(ek_dtype dtype, const char *row) {
    for (int i = 0; types[i].dtype != EK_BF16; i++) {
        char expected[8];
        int length;
        assert_int_equal(sscanf(row, "%7s%n", expected, &length), 1);
        row += length;
        assert_string_equal(ek_dtype_name(ek_dtype_promote(dtype, types[i].dtype)), expected);
        assert_string_equal(ek_dtype_name(ek_dtype_promote(types[i].dtype, dtype)), expected);
    }
}

static void promotion_follows_numpys_table(void **state) {
    (void)state;
    /* From numpy.promote_types(), in NumPy 2.4. */
    static const char *const table[] = {
        "bool i8   i16  i32  i64  u8   u16  u32  u64  f16  f32  f64  c64  c128",
        "i8   i8   i16  i32  i64  i16  i32  i64  f64  f16  f32  f64  c64  c128",
        "i16  i16  i16  i32  i64  i16  i32  i64  f64  f32  f32  f64  c64  c128",
        "i32  i32  i32  i32  i64  i32  i32  i64  f64  f64  f64  f64  c128 c128",
        "i64  i64  i64  i64  i64  i64  i64  i64  f64  f64  f64  f64  c128 c128",
        "u8   i16  i16  i32  i64  u8   u16  u32  u64  f16  f32  f64  c64  c128",
        "u16  i32  i32  i32  i64  u16  u16  u32  u64  f32  f32  f64  c64  c128",
        "u32  i64  i64  i64  i64  u32  u32  u32  u64  f64  f64  f64  c128 c128",
        "u64  f64  f64  f64  f64  u64  u64  u64  u64  f64  f64  f64  c128 c128",
        "f16  f16  f32  f64  f64  f16  f32  f64  f64  f16  f32  f64  c64  c128",
        "f32  f32  f32  f64  f64  f32  f32  f64  f64  f32  f32  f64  c64  c128",
        "f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  c128 c128",
        "c64  c64  c64  c128 c128 c64  c64  c128 c128 c64  c64  c128 c64  c128",
        "c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128",
    };
    for (int i = 0; i < COUNT_OF(table); i++)
        assert_promotions(types[i].dtype, table[i]);
}

static void bf16_promotes_like_f16_and_with_it_to_f32(void **state) {
    (void)state;
    assert_promotions(EK_BF16, "bf16 bf16 f32 f64 f64 bf16 f32 f64 f64 f32 f32 f64 c64 c128");
    assert_int_equal(ek_dtype_promote(EK_BF16, EK_BF16), EK_BF16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_has_a_size_and_two_names),
        cmocka_unit_test(what_is_no_type_has_no_size_name_or_promotion),
        cmocka_unit_test(an_unknown_name_gets_the_list_of_names),
        cmocka_unit_test(promotion_follows_numpys_table),
        cmocka_unit_test(bf16_promotes_like_f16_and_with_it_to_f32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
