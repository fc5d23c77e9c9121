/* The checks of elementwise operations where they most often go wrong: on infinities, zeros, tails
 * and extremes. The special results are NumPy's, and the others are rounded from 40 digits. */
#include "base/dtype.h"
#include "tools/conformance/suite.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    double x[2], y[2], result[2]; /* real and imaginary parts */
} example;

enum { MOST_EXAMPLES = 8 };

typedef struct {
    const char *name;
    ek_op op;
    bool is_complex;
    int units; /* in the last place, that each part may be off */
    int64_t count;
    const example *examples;
} operation;

#define EXAMPLES(...)                                                                              \
    EK_COUNT_OF(((const example[]){__VA_ARGS__})), (const example[]) {                             \
        __VA_ARGS__                                                                                \
    }

/* Evaluates op(x) or op(x, y) into `result`. All three have one shape. */
static ek_status evaluate(const ek_suite *suite, ek_op op, ek_view x, ek_view y, ek_view result) {
    ek_expr *left = NULL, *right = NULL, *made = NULL;
    ek_status status = ek_expr_view(&x, NULL, NULL, &left);
    if (status == EK_OK)
        status = ek_expr_view(&y, NULL, NULL, &right);
    if (status == EK_OK)
        status = op < EK_OP_ADD ? ek_expr_unary(op, left, &made)
                                : ek_expr_binary(op, left, right, &made);
    if (status == EK_OK)
        status = ek_expr_evaluate(made, &result, &(ek_options){.context = suite->options.context});
    ek_expr_destroy(left);
    ek_expr_destroy(right);
    ek_expr_destroy(made);
    return status;
}

static bool agrees(double actual, double expected, double tolerance) {
    if (isnan(expected))
        return isnan(actual);
    if (expected == 0 || isinf(expected))
        return actual == expected && !signbit(actual) == !signbit(expected);
    return fabs(actual - expected) <= tolerance * fabs(expected);
}

static ek_status check_examples(const ek_suite *suite, const operation *of, ek_dtype dtype) {
    const bool is_single = ek_alignment_of(dtype) == 4;
    const int parts = of->is_complex ? 2 : 1;
    float singles[3][2 * MOST_EXAMPLES] = {{0}};
    double doubles[3][2 * MOST_EXAMPLES] = {{0}};
    ek_view views[3];
    EK_EXPECT(of->count <= MOST_EXAMPLES);
    for (int side = 0; side < 3; side++)
        views[side] =
            ek_dense(is_single ? (void *)singles[side] : doubles[side], dtype, 1, &of->count);
    for (int i = 0; i < of->count * parts; i++) {
        singles[0][i] = (float)(doubles[0][i] = of->examples[i / parts].x[i % parts]);
        singles[1][i] = (float)(doubles[1][i] = of->examples[i / parts].y[i % parts]);
    }
    EK_TRY(evaluate(suite, of->op, views[0], views[1], views[2]));
    for (int i = 0; i < of->count * parts; i++) {
        const example *const at = &of->examples[i / parts];
        const double actual = is_single ? singles[2][i] : doubles[2][i];
        const double expected = is_single ? (float)at->result[i % parts] : at->result[i % parts];
        if (!agrees(actual, expected, of->units * (is_single ? 0x1p-23 : 0x1p-52)))
            return EK_WRONG("for x = (%g, %g) and y = (%g, %g), part %d is %.17g and not %.17g",
                            at->x[0], at->x[1], at->y[0], at->y[1], i % parts, actual, expected);
    }
    return EK_OK;
}

/* Compared as f64, each of the first three pairs would be equal. Cast to one integer type, the last
 * pair would be. */
static ek_status u64_and_i64_compare_exactly(ek_suite *suite) {
    const int64_t count = 4, left[] = {INT64_C(1) << 53, INT64_MAX, INT64_MAX, -1};
    const uint64_t right[] = {(UINT64_C(1) << 53) + 1, UINT64_C(1) << 63, INT64_MAX, UINT64_MAX};
    bool is_less[4] = {false, false, true, false};
    EK_TRY(evaluate(suite, EK_OP_LESS, ek_dense(left, EK_I64, 1, &count),
                    ek_dense(right, EK_U64, 1, &count), ek_dense(is_less, EK_BOOL, 1, &count)));
    EK_EXPECT(is_less[0] && is_less[1] && !is_less[2] && is_less[3]);
    return EK_OK;
}

static ek_status a_negative_power_of_an_integer_is_refused(ek_suite *suite) {
    const int64_t count = 2;
    int32_t bases[] = {2, -3}, exponents[] = {5, 3}, powers[2] = {0};
    const ek_view x = ek_dense(bases, EK_I32, 1, &count),
                  y = ek_dense(exponents, EK_I32, 1, &count),
                  result = ek_dense(powers, EK_I32, 1, &count);
    EK_TRY(evaluate(suite, EK_OP_POWER, x, y, result));
    exponents[1] = -1;
    EK_EXPECT(evaluate(suite, EK_OP_POWER, x, y, result) == EK_ERROR_ARGUMENT);
    EK_EXPECT(powers[0] == 32 && powers[1] == -27);
    return EK_OK;
}

void ek_check_special_values(ek_suite *suite) {
    static const ek_named_check checks[] = {
        {"expr/i64/special-comparison", u64_and_i64_compare_exactly, 0},
        {"expr/i32/special-power", a_negative_power_of_an_integer_is_refused, 0}};
    const double inf = INFINITY, nan = NAN, pi = 3.141592653589793, huge = 0x1.8p127;
    /* clang-format off */
    const operation operations[] = {
        {"gelu", EK_OP_GELU, false, 16, EXAMPLES(
            {{-inf}, .result = {-0.0}}, {{inf}, .result = {inf}}, {{nan}, .result = {nan}},
            {{-6}, .result = {-5.9195258702261885e-09}},
            {{-12.875}, .result = {-4.006640773594998e-37}},
            {{-30}, .result = {-1.472014178144456e-196}},
            {{-37.25}, .result = {-1.9734635705229075e-302}})},
        {"silu", EK_OP_SILU, false, 8, EXAMPLES(
            {{-inf}, .result = {-0.0}}, {{inf}, .result = {inf}}, {{nan}, .result = {nan}},
            {{-20}, .result = {-4.122307236380407e-08}},
            {{-90}, .result = {-7.374611361591464e-38}},
            {{-712}, .result = {-4.313292185103229e-307}})},
        {"quotient", EK_OP_DIVIDE, false, 0, EXAMPLES(
            {{6}, {3}, {2}}, {{41}, {41}, {1}}, {{-287}, {41}, {-7}}, {{1}, {-0.0}, {-inf}},
            {{0}, {0}, {nan}}, {{-1}, {inf}, {-0.0}}, {{huge}, {huge}, {1}})},
        {"root", EK_OP_SQRT, false, 0, EXAMPLES(
            {{1681}, .result = {41}}, {{-0.0}, .result = {-0.0}}, {{inf}, .result = {inf}},
            {{-1}, .result = {nan}})},
        {"power", EK_OP_POWER, true, 0, EXAMPLES(
            {{1, 1}, {1}, {1, 1}}, {{-2}, {3}, {-8}}, {{1, 2}, {7}, {29, 278}},
            {{1, 1}, {-3}, {-0.25, -0.25}}, {{0}, {0.5, 1}, {0}}, {{0}, {-1}, {nan, nan}},
            {{nan}, {0}, {1}})},
        {"quotient", EK_OP_DIVIDE, true, 0, EXAMPLES(
            {{1, -1}, {0}, {inf, -inf}}, {{1, 1}, {inf}, {0}}, {{inf}, {2}, {inf, nan}},
            {{0x1p100, 0x1p101}, {0x1p100, 0x1p100}, {1.5, 0.5}})},
        {"root", EK_OP_SQRT, true, 4, EXAMPLES(
            {{-4, -0.0}, .result = {0, -2}}, {{nan, inf}, .result = {inf, inf}},
            {{-inf, 1}, .result = {0, inf}},
            {{0x3p125, 0x4p125}, .result = {0x1.6a09e667f3bcdp63, 0x1.6a09e667f3bcdp62}})},
        {"exp", EK_OP_EXP, true, 16, EXAMPLES(
            {{inf}, .result = {inf}}, {{-inf, inf}, .result = {0}}, {{nan}, .result = {nan}},
            {{89, 0.75}, .result = {3.284999725343083e+38, 3.060294115046866e+38}})},
        {"log", EK_OP_LOG, true, 16, EXAMPLES(
            {{-0.0, -0.0}, .result = {-inf, -pi}}, {{inf, nan}, .result = {inf, nan}},
            {{1, 0x1p-12}, .result = {2.980232149951693e-08, 0.00024414062014936177}},
            {{huge, huge}, .result = {88.7817306295012, pi / 4}})},
        {"tanh", EK_OP_TANH, true, 16, EXAMPLES(
            {{-inf, inf}, .result = {-1}}, {{30, 1}, .result = {1, 1.5924545408982667e-26}})},
        {"cos", EK_OP_COS, true, 0, EXAMPLES(
            {{0, inf}, .result = {inf, -0.0}}, {{0, -1000}, .result = {inf}})},
    };
    /* clang-format on */
    ek_suite_run(suite, checks, EK_COUNT_OF(checks));
    for (ek_dtype dtype = EK_F32; dtype <= EK_C128; dtype++)
        for (const operation *of = operations; of < operations + EK_COUNT_OF(operations); of++) {
            char name[64];
            snprintf(name, sizeof name, "expr/%s/special-%s", ek_dtype_name(dtype), of->name);
            if (of->is_complex == ek_is_complex(dtype) && ek_suite_wants(suite, name, 0))
                ek_suite_report(suite, name, check_examples(suite, of, dtype));
        }
}
