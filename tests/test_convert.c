/* Conversions between types, as dtype.h defines them: rounding, wrapping and saturation. */
#include "support/contraction.h"

#include <float.h>
#include <math.h>

enum { PATTERNS = 1 << 16 };

static bool same(long double a, long double b, bool mind_sign) {
    return isnan(a) ? isnan(b) : a == b && (!mind_sign || !signbit(a) == !signbit(b));
}

static contraction begin_cast(ek_context *context, ek_dtype from, ek_dtype to, int64_t count) {
    contraction c = contraction_of("i->i", to, &count);
    c.operands[LEFT].dtype = from;
    c.options.context = context;
    contraction_fill(&c);
    return c;
}

/* Runs and frees the cast. */
static void assert_casts_rightly(contraction *c) {
    const tensor *const input = &c->operands[LEFT], *const output = &c->operands[OUTPUT];
    assert_ok(contraction_run(c));
    for (int64_t i = 0; i < input->shape[0]; i++) {
        const number value = tensor_get(input, i), actual = tensor_get(output, i);
        const number expected = number_convert(value, input->dtype, output->dtype);
        if (!same(actual.re, expected.re, is_floating(output->dtype)) ||
            !same(actual.im, expected.im, false))
            fail_msg("%s %.21Lg%+Lgi became %s %.21Lg%+Lgi, not %.21Lg%+Lgi",
                     ek_dtype_name(input->dtype), value.re, value.im, ek_dtype_name(output->dtype),
                     actual.re, actual.im, expected.re, expected.im);
    }
    contraction_free(c);
}

/* These also vouch for the tests' own conversions, which the other tests compare with. */
static void casts_give_the_bits_worked_out_by_hand(void **state) {
    (void)state;
    static const struct {
        double value;
        ek_dtype to;
        uint64_t bits;
    } cases[] = {
        {1, EK_F16, 0x3c00},
        {-2.5, EK_F16, 0xc100},
        {65519.9, EK_F16, 0x7bff},
        {65520, EK_F16, 0x7c00},
        {0x1p-24, EK_F16, 0x0001},
        {0x1p-25, EK_F16, 0x0000},
        {0x1.8p-24, EK_F16, 0x0002},
        {2049, EK_F16, 0x6800},
        {2051, EK_F16, 0x6802},
        {2049.00001, EK_F16, 0x6801},
        {1, EK_BF16, 0x3f80},
        {257, EK_BF16, 0x4380},
        {259, EK_BF16, 0x4382},
        {257.000001, EK_BF16, 0x4381},
        {-1e39, EK_BF16, 0xff80},
        {0x1p-133, EK_BF16, 0x0001},
        {-1.9, EK_I8, 0xff},
        {300, EK_I8, 0x7f},
        {-300, EK_I8, 0x80},
        {-1, EK_U8, 0x00},
        {NAN, EK_I32, 0},
        {INFINITY, EK_U16, 0xffff},
        {0x1p63, EK_I64, INT64_MAX},
        {0x1p64, EK_U64, UINT64_MAX},
        {0.25, EK_BOOL, 1},
        {NAN, EK_BOOL, 1},
        {-0.0, EK_BOOL, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        uint64_t actual = 0, ours = 0;
        const ek_view input = ek_dense(&cases[i].value, EK_F64, 0, NULL);
        const ek_view output = ek_dense(&actual, cases[i].to, 0, NULL);
        assert_ok(ek_einsum("->", 1, &input, &output, NULL));
        assert_int_equal(actual, cases[i].bits);
        number_store(cases[i].to, &ours,
                     number_convert((number){cases[i].value, 0}, EK_F64, cases[i].to));
        assert_int_equal(ours, cases[i].bits);
    }
}

static void every_f16_and_bf16_value_converts_to_every_type(void **state) {
    ek_context *const context = context_for_isa(state);
    for (ek_dtype from = EK_F16; from <= EK_BF16; from++)
        for (ek_dtype to = EK_BOOL; to <= EK_C128; to++) {
            contraction c = begin_cast(context, from, to, PATTERNS);
            for (int bits = 0; bits < PATTERNS; bits++)
                ((uint16_t *)c.operands[LEFT].data)[bits] = (uint16_t)bits;
            assert_casts_rightly(&c);
        }
    ek_context_destroy(context);
}

static double neighbour(double value, double towards, ek_dtype dtype) {
    return dtype == EK_F32 ? nextafterf((float)value, (float)towards) : nextafter(value, towards);
}

/* An f64 just beside a tie rounds the wrong way if it goes through f32 first. */
static void values_at_and_beside_every_tie_round_to_nearest_even(void **state) {
    ek_context *const context = context_for_isa(state);
    for (ek_dtype from = EK_F32; from <= EK_F64; from++)
        for (ek_dtype to = EK_F16; to <= EK_BF16; to++) {
            contraction c = begin_cast(context, from, to, 3 * PATTERNS);
            for (int i = 0; i < PATTERNS; i++) {
                const uint16_t pair[] = {(uint16_t)i, (uint16_t)(i + 1)};
                const double tie =
                    (double)(number_load(to, pair).re + number_load(to, pair + 1).re) / 2;
                const double values[] = {neighbour(tie, -INFINITY, from), tie,
                                         neighbour(tie, INFINITY, from)};
                for (int j = 0; j < 3; j++)
                    tensor_set(&c.operands[LEFT], 3 * i + j, (number){values[j], 0});
            }
            assert_casts_rightly(&c);
        }
    ek_context_destroy(context);
}

/* Around each power of two lie the limits of every integer type and of every float's precision. */
static int list_edge_values(long double *values) {
    static const long double specials[] = {0,       0.5,          65519,        65520,    FLT_MAX,
                                           DBL_MAX, FLT_TRUE_MIN, DBL_TRUE_MIN, INFINITY, NAN};
    static const long double offsets[] = {-1, -0.5, 0, 0.5, 1};
    int count = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int i = 0; i < COUNT_OF(specials); i++)
            values[count++] = sign * specials[i];
        for (int power = 0; power <= 64; power++)
            for (int i = 0; i < COUNT_OF(offsets); i++)
                values[count++] = sign * (ldexpl(1, power) + offsets[i]);
    }
    return count;
}

static void edge_values_convert_between_every_pair_of_types(void **state) {
    ek_context *const context = context_for_isa(state);
    long double values[1024];
    const int count = list_edge_values(values);
    for (ek_dtype from = EK_BOOL; from <= EK_C128; from++)
        for (ek_dtype to = is_complex(from) ? EK_C64 : EK_BOOL; to <= EK_C128; to++) {
            contraction c = begin_cast(context, from, to, count);
            for (int i = 0; i < count; i++)
                tensor_set(&c.operands[LEFT], i, (number){values[i], values[count - 1 - i]});
            assert_casts_rightly(&c);
        }
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(casts_give_the_bits_worked_out_by_hand),
        FOR_EACH_ISA(every_f16_and_bf16_value_converts_to_every_type),
        FOR_EACH_ISA(values_at_and_beside_every_tie_round_to_nearest_even),
        FOR_EACH_ISA(edge_values_convert_between_every_pair_of_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
