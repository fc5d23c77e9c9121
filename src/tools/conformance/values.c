/* The checks whose results are written out: precision, special values, conversions and overlap. */
#include "tools/conformance/suite.h"

#include <math.h>
#include <string.h>

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static ek_status einsum(const ek_suite *suite, const char *spec, int count, const ek_view *inputs,
                        ek_view output) {
    return ek_einsum(spec, count, inputs, &output,
                     &(ek_options){.context = suite->options.context});
}

/* Converts `count` elements. */
static ek_status convert(const ek_suite *suite, int64_t count, const void *from,
                         ek_dtype from_dtype, void *to, ek_dtype to_dtype) {
    const ek_view input = ek_dense(from, from_dtype, 1, &count);
    return einsum(suite, "a->a", 1, &input, ek_dense(to, to_dtype, 1, &count));
}

/* A square matrix in host memory, with one value on its diagonal and another elsewhere. */
static ek_status make_square(ek_suite *suite, const int64_t *shape, float diagonal, float rest,
                             ek_view *view) {
    ek_tensor **const slot = ek_suite_slot(suite);
    EK_TRY(ek_tensor_create(EK_F32, 2, shape, slot));
    EK_TRY(ek_tensor_access(*slot, EK_WRITE_ONLY, view));
    for (int64_t i = 0; i < shape[0] * shape[1]; i++)
        ((float *)view->data)[i] = i % (shape[0] + 1) == 0 ? diagonal : rest;
    return EK_OK;
}

/* 1024.5 has 12 significant bits, and TF32 keeps 11. */
static ek_status f32_keeps_all_its_bits(ek_suite *suite) {
    const int64_t shape[] = {512, 512};
    ek_view inputs[2], output;
    EK_TRY(make_square(suite, shape, 1024.5f, 1024.5f, &inputs[0]));
    EK_TRY(make_square(suite, shape, 1, 0, &inputs[1]));
    EK_TRY(make_square(suite, shape, 0, 0, &output));
    ek_plan *plan;
    ek_plan_info info;
    EK_TRY(ek_matmul_plan(&inputs[0], &inputs[1], &output,
                          &(ek_options){.context = suite->options.context}, &plan));
    const bool is_asked = ek_plan_get_info(plan, &info) == EK_OK && strstr(info.details, "TF32");
    ek_plan_destroy(plan);
    if (is_asked)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "TF32 was asked for");
    EK_TRY(einsum(suite, "ab,bc->ac", 2, inputs, output));
    for (int64_t i = 0; i < shape[0] * shape[1]; i++)
        EK_EXPECT(((const float *)output.data)[i] == 1024.5f);
    return EK_OK;
}

static ek_status f64_keeps_all_its_bits(ek_suite *suite) {
    const double a[] = {1 + 0x1p-50, 3}, b[] = {1, 0x1p-52};
    double c = 0;
    const ek_view inputs[] = {ek_dense(a, EK_F64, 1, SHAPE(2)), ek_dense(b, EK_F64, 1, SHAPE(2))};
    EK_TRY(einsum(suite, "a,a->", 2, inputs, ek_dense(&c, EK_F64, 0, NULL)));
    EK_EXPECT(c == 1 + 7 * 0x1p-52);
    return EK_OK;
}

static ek_status zero_times_infinity_is_nan(ek_suite *suite) {
    const int64_t shape[] = {67, 67};
    ek_view inputs[2], output;
    EK_TRY(make_square(suite, shape, 0, 0, &inputs[0]));
    EK_TRY(make_square(suite, shape, 1, 1, &inputs[1]));
    EK_TRY(make_square(suite, shape, 1, 1, &output));
    *(float *)inputs[1].data = INFINITY;
    for (int alpha = 0; alpha <= 1; alpha++) {
        const ek_options options = {.context = suite->options.context, .alpha = ek_integer(alpha)};
        EK_TRY(ek_matmul(&inputs[0], &inputs[1], &output, &options));
        for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
            const float element = ((const float *)output.data)[i];
            EK_EXPECT(i % shape[1] == 0 ? isnan(element) : element == 0);
        }
    }
    return EK_OK;
}

/* In f16, a sum of ones would stop at 2048. */
static ek_status f16_is_summed_in_f32(ek_suite *suite) {
    const uint16_t one = 0x3c00, three_thousand = 0x69dc;
    uint16_t sums[2] = {0, 0};
    const ek_view ones = ek_strided(&one, EK_F16, 2, SHAPE(3000, 2), SHAPE(0, 0));
    EK_TRY(einsum(suite, "ab->b", 1, &ones, ek_dense(sums, EK_F16, 1, SHAPE(2))));
    EK_EXPECT(sums[0] == three_thousand && sums[1] == three_thousand);
    return EK_OK;
}

/* Added one at a time in f32, a sum of ones would stop at 2^24. */
static ek_status long_sums_are_blocked(ek_suite *suite) {
    const float one = 1;
    float sum = 0;
    const ek_view ones = ek_strided(&one, EK_F32, 1, SHAPE(1 << 26), SHAPE(0));
    EK_TRY(einsum(suite, "a,a->", 2, (ek_view[]){ones, ones}, ek_dense(&sum, EK_F32, 0, NULL)));
    EK_EXPECT(sum == 0x1p26f);
    return EK_OK;
}

static ek_status bytes_do_not_saturate(ek_suite *suite) {
    const uint8_t a[] = {255, 255};
    const int8_t b[] = {127, 127};
    int32_t c = 0;
    const ek_view inputs[] = {ek_dense(a, EK_U8, 1, SHAPE(2)), ek_dense(b, EK_I8, 1, SHAPE(2))};
    EK_TRY(einsum(suite, "a,a->", 2, inputs, ek_dense(&c, EK_I32, 0, NULL)));
    EK_EXPECT(c == 64770);
    return EK_OK;
}

static ek_status floats_saturate_as_integers(ek_suite *suite) {
    const float from[] = {-1.9f, 1.9f, 128, -129, INFINITY, -INFINITY, NAN};
    const int8_t expected[] = {-1, 1, 127, -128, 127, -128, 0};
    int8_t to[EK_COUNT_OF(from)];
    EK_TRY(convert(suite, EK_COUNT_OF(from), from, EK_F32, to, EK_I8));
    EK_EXPECT(memcmp(to, expected, sizeof to) == 0);
    return EK_OK;
}

/* Rounded to f32 first, the first number would become a tie in f16, and the third a tie in bf16.
 * Each would then round towards zero, which is wrong. */
static ek_status halves_are_rounded_once(ek_suite *suite) {
    const double from[] = {1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-11, -1 - 0x1p-8 - 0x1p-40, 1e300};
    const uint16_t as_f16[] = {0x3c01, 0x3c00, 0xbc04, 0x7c00};
    const uint16_t as_bf16[] = {0x3f80, 0x3f80, 0xbf81, 0x7f80};
    uint16_t to[EK_COUNT_OF(from)];
    EK_TRY(convert(suite, EK_COUNT_OF(from), from, EK_F64, to, EK_F16));
    EK_EXPECT(memcmp(to, as_f16, sizeof to) == 0);
    EK_TRY(convert(suite, EK_COUNT_OF(from), from, EK_F64, to, EK_BF16));
    EK_EXPECT(memcmp(to, as_bf16, sizeof to) == 0);
    return EK_OK;
}

static ek_status an_output_may_be_its_own_input(ek_suite *suite) {
    const float a[] = {1, 2, 3, 4}, expected[] = {8, 12, 18, 26};
    ek_tensor **const slot = ek_suite_slot(suite);
    ek_view host;
    EK_TRY(ek_tensor_create(EK_F32, 2, SHAPE(2, 2), slot));
    EK_TRY(ek_tensor_access(*slot, EK_WRITE_ONLY, &host));
    memcpy(host.data, a, sizeof a);
    const ek_view view = ek_tensor_view(*slot);
    EK_TRY(ek_matmul(&view, &view, &view,
                     &(ek_options){.context = suite->options.context, .beta = ek_integer(1)}));
    EK_TRY(ek_tensor_access(*slot, EK_READ, &host));
    for (int i = 0; i < EK_COUNT_OF(expected); i++)
        EK_EXPECT(((const float *)host.data)[i] == expected[i]);
    return EK_OK;
}

void ek_check_values(ek_suite *suite) {
    static const ek_named_check checks[] = {
        {"value/no-silent-tf32", f32_keeps_all_its_bits, 3e8},
        {"value/f64-precision", f64_keeps_all_its_bits, 0},
        {"value/zero-times-infinity", zero_times_infinity_is_nan, 6e5},
        {"value/f16-summed-in-f32", f16_is_summed_in_f32, 0},
        {"value/long-sums-are-blocked", long_sums_are_blocked, 1e8},
        {"value/bytes-do-not-saturate", bytes_do_not_saturate, 0},
        {"value/floats-saturate", floats_saturate_as_integers, 0},
        {"value/halves-round-once", halves_are_rounded_once, 0},
        {"value/overlap", an_output_may_be_its_own_input, 0},
    };
    ek_suite_run(suite, checks, EK_COUNT_OF(checks));
}
