/* The checks of lazy expressions. A formula is in postfix, and is worked out twice: word by word on
 * plain matrices, and as an expression. Its leaves are x (m by k), w (k by n), y (m by n) and b (1
 * by n). */
#include "base/dtype.h"
#include "tools/conformance/test_matrix.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAVES = 4, MOST_DEPTH = 6 };

typedef struct {
    ek_expr *expr;
    int64_t rows, columns;
    double complex *values;
} term;

typedef struct {
    ek_round round;
    ek_test_matrix leaves[LEAVES];
    term stack[MOST_DEPTH];
    int depth;
} calculator;

typedef enum { LEAF, NUMBER, UNARY, BINARY, WHERE, CAST, PRODUCT, FOLD, TURN, PART, PACKED } kind;

typedef struct {
    const char *word;
    kind kind;
    int code, axis;
} meaning;

static const meaning dictionary[] = {
    {"x", LEAF, 0, 0},
    {"w", LEAF, 1, 0},
    {"y", LEAF, 2, 0},
    {"b", LEAF, 3, 0},
    {"packed-w", PACKED, 1, 0},
    {"0", NUMBER, 0, 0},
    {"2", NUMBER, 2, 0},
    {"3", NUMBER, 3, 0},
    {"8", NUMBER, 8, 0},
    {"+", BINARY, EK_OP_ADD, 0},
    {"-", BINARY, EK_OP_SUBTRACT, 0},
    {"*", BINARY, EK_OP_MULTIPLY, 0},
    {"/", BINARY, EK_OP_DIVIDE, 0},
    {"^", BINARY, EK_OP_POWER, 0},
    {"<", BINARY, EK_OP_LESS, 0},
    {"=", BINARY, EK_OP_EQUAL, 0},
    {"where", WHERE, 0, 0},
    {"abs", UNARY, EK_OP_ABS, 0},
    {"conj", UNARY, EK_OP_CONJUGATE, 0},
    {"relu", UNARY, EK_OP_RELU, 0},
    {"exp", UNARY, EK_OP_EXP, 0},
    {"log", UNARY, EK_OP_LOG, 0},
    {"sqrt", UNARY, EK_OP_SQRT, 0},
    {"sin", UNARY, EK_OP_SIN, 0},
    {"cos", UNARY, EK_OP_COS, 0},
    {"tanh", UNARY, EK_OP_TANH, 0},
    {"erf", UNARY, EK_OP_ERF, 0},
    {"gelu", UNARY, EK_OP_GELU, 0},
    {"silu", UNARY, EK_OP_SILU, 0},
    {"i8", CAST, EK_I8, 0},
    {"f16", CAST, EK_F16, 0},
    {"bf16", CAST, EK_BF16, 0}, /* these types hold the values exactly */
    {"@", PRODUCT, EK_DTYPE_AUTO, 0},
    {"@i32", PRODUCT, EK_I32, 0},
    {"sum0", FOLD, EK_REDUCE_SUM, 0},
    {"sum1", FOLD, EK_REDUCE_SUM, 1},
    {"min0", FOLD, EK_REDUCE_MIN, 0},
    {"max1", FOLD, EK_REDUCE_MAX, 1},
    {"T", TURN, 0, 0},
    {"back0", PART, 0, 0},
    {"back1", PART, 0, 1}, /* every other, from the last */
};

static const meaning *look_up(const char *word, size_t length) {
    const meaning *found = dictionary;
    while (strlen(found->word) != length || memcmp(found->word, word, length) != 0)
        found++;
    return found;
}

static int count_arguments(kind of) {
    return of == WHERE                     ? 3
           : of == BINARY || of == PRODUCT ? 2
                                           : of != LEAF && of != NUMBER && of != PACKED;
}

/* An element of a matrix, which broadcasts along any extent of 1. */
static double complex at(const term *matrix, int64_t row, int64_t column) {
    return matrix->values[row % matrix->rows * matrix->columns + column % matrix->columns];
}

static double complex operate(int op, double complex x, double complex y) {
    const double real = creal(x);
    switch (op) {
    case EK_OP_ADD: return x + y;
    case EK_OP_SUBTRACT: return x - y;
    case EK_OP_MULTIPLY: return x * y;
    case EK_OP_DIVIDE: return x / y;
    case EK_OP_POWER: return cpow(x, y);
    case EK_OP_LESS: return real < creal(y);
    case EK_OP_EQUAL: return x == y;
    case EK_OP_ABS: return cabs(x);
    case EK_OP_CONJUGATE: return conj(x);
    case EK_OP_RELU: return fmax(real, 0);
    case EK_OP_EXP: return cexp(x);
    case EK_OP_LOG: return clog(x);
    case EK_OP_SQRT: return csqrt(x);
    case EK_OP_SIN: return csin(x);
    case EK_OP_COS: return ccos(x);
    case EK_OP_TANH: return ctanh(x);
    case EK_OP_ERF: return erf(real);
    case EK_OP_GELU: return real * erfc(-real / sqrt(2)) / 2;
    default: return real / (1 + exp(-real));
    }
}

static double complex fold(const meaning *of, const term *x, int64_t row, int64_t column) {
    double complex total = at(x, row, column);
    for (int64_t t = 1; t < (of->axis ? x->columns : x->rows); t++) {
        const double complex next = of->axis ? at(x, row, t) : at(x, t, column);
        total = of->code == EK_REDUCE_SUM
                    ? total + next
                    : (of->code == EK_REDUCE_MIN ? fmin : fmax)(creal(total), creal(next));
    }
    return total;
}

static double complex element(const calculator *state, const meaning *of, const term *x,
                              int64_t row, int64_t column) {
    double complex sum = 0;
    switch (of->kind) {
    case LEAF:
    case PACKED: return *ek_test_element(&state->leaves[of->code], 0, row, column);
    case NUMBER: return of->code;
    case UNARY: return operate(of->code, at(x, row, column), 0);
    case BINARY: return operate(of->code, at(x, row, column), at(x + 1, row, column));
    case WHERE: return at(at(x, row, column) != 0 ? x + 1 : x + 2, row, column);
    case CAST: return at(x, row, column);
    case FOLD: return fold(of, x, row, column);
    case TURN: return at(x, column, row);
    case PART:
        return of->axis ? at(x, row, x->columns - 1 - 2 * column)
                        : at(x, x->rows - 1 - 2 * row, column);
    case PRODUCT: break;
    }
    for (int64_t t = 0; t < x->columns; t++)
        sum += at(x, row, t) * at(x + 1, t, column);
    return sum;
}

static ek_status build(const calculator *state, const meaning *of, const term *x, ek_expr **expr) {
    switch (of->kind) {
    case LEAF: return ek_expr_view(&state->leaves[of->code].view, NULL, NULL, expr);
    case PACKED:
        return ek_expr_pack(&state->leaves[of->code].view, 0, EK_DTYPE_AUTO, &state->round.options,
                            expr);
    case NUMBER: return ek_expr_number(ek_integer(of->code), expr);
    case UNARY: return ek_expr_unary((ek_op)of->code, x->expr, expr);
    case BINARY: return ek_expr_binary((ek_op)of->code, x->expr, x[1].expr, expr);
    case WHERE: return ek_expr_where(x->expr, x[1].expr, x[2].expr, expr);
    case CAST: return ek_expr_cast(x->expr, (ek_dtype)of->code, expr);
    case FOLD: return ek_expr_reduce((ek_reduction)of->code, x->expr, 1, &of->axis, true, expr);
    case TURN: return ek_expr_transpose(x->expr, NULL, expr);
    case PART:
        return ek_expr_slice(x->expr, of->axis, -1, ((of->axis ? x->columns : x->rows) + 1) / 2, -2,
                             expr);
    case PRODUCT: break;
    }
    return ek_expr_matmul(x->expr, x[1].expr, (ek_dtype)of->code, expr);
}

static void pop(calculator *state, int count) {
    for (; count > 0; count--) {
        ek_expr_destroy(state->stack[--state->depth].expr);
        free(state->stack[state->depth].values);
    }
}

static ek_status take_word(calculator *state, const meaning *of) {
    const term *const arguments = state->stack + state->depth - count_arguments(of->kind);
    term made = {0};
    ek_shape shape = {.extents = {1, 1}};
    EK_TRY(build(state, of, arguments, &made.expr));
    const ek_status status = ek_expr_shape(made.expr, &shape);
    made.rows = shape.extents[0];
    made.columns = shape.extents[1];
    made.values = malloc((size_t)(made.rows * made.columns) * sizeof *made.values);
    for (int64_t i = 0; made.values && i < made.rows * made.columns; i++)
        made.values[i] = element(state, of, arguments, i / made.columns, i % made.columns);
    pop(state, count_arguments(of->kind));
    state->stack[state->depth++] = made;
    EK_REQUIRE_MEMORY(made.values, "a check");
    return status;
}

static ek_status compare(calculator *state, const term *result) {
    ek_round *const round = &state->round;
    ek_test_matrix output;
    EK_TRY(ek_make_test_matrix(round, round->dtype, 2, (int64_t[]){result->rows, result->columns},
                               &output));
    EK_TRY(ek_publish_test_matrix(round, &output));
    for (int64_t i = 0; i < result->rows * result->columns; i++)
        *ek_test_element(&output, 0, i / result->columns, i % result->columns) = result->values[i];
    ek_expr *converted;
    EK_TRY(ek_expr_cast(result->expr, round->dtype, &converted));
    const ek_status status = ek_expr_evaluate(converted, &output.view, &round->options);
    ek_expr_destroy(converted);
    EK_TRY(status);
    return ek_compare_test_matrix(round, &output);
}

typedef struct {
    const char *name, *formula;
    bool is_exact, suits_complex;
    int64_t most[3]; /* m, n and k */
} formula;

static ek_status run_round(calculator *state, const formula *check) {
    ek_round *const round = &state->round;
    int64_t extents[3];
    for (int i = 0; i < 3; i++)
        extents[i] = ek_draw_extent(
            round, ek_min(check->most[i], round->suite->options.small ? 40 : INT64_MAX));
    const int64_t m = extents[0], n = extents[1], k = extents[2];
    const int64_t shapes[LEAVES][2] = {{m, k}, {k, n}, {m, n}, {1, n}};
    for (int i = 0; i < LEAVES; i++) {
        EK_TRY(ek_make_test_matrix(round, round->dtype, 2, shapes[i], &state->leaves[i]));
        EK_TRY(ek_publish_test_matrix(round, &state->leaves[i]));
    }
    for (const char *word = check->formula; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        EK_TRY(take_word(state, look_up(word, length)));
        word += length;
    }
    return compare(state, state->stack);
}

static ek_status run_rounds(ek_suite *suite, const formula *check, ek_dtype dtype, uint64_t seed) {
    ek_status status = EK_OK;
    for (int number = suite->options.small ? 1 : 3; number >= 0 && status == EK_OK; number--) {
        const double tolerance = check->is_exact               ? 0
                                 : ek_alignment_of(dtype) == 4 ? 0x1p-16
                                                               : 0x1p-45;
        calculator state = {.round = {suite,
                                      {.context = suite->options.context},
                                      dtype,
                                      number,
                                      (seed << 8 | (uint64_t)number) << 32,
                                      tolerance}};
        ek_suite_drop_tensors(suite);
        status = run_round(&state, check);
        pop(&state, state.depth);
    }
    return status;
}

void ek_check_expressions(ek_suite *suite) {
    static const formula formulas[] = {
        {"arithmetic", "y b + y conj * 3 - y b = y * +", true, true, {90, 300, 1}},
        {"where", "y b < y T T relu b abs where", true, false, {90, 300, 1}},
        {"functions",
         "y 8 + log y 8 + sqrt + y exp b 8 + / + y 8 / tanh + y 8 + b 8 / ^ +",
         false,
         true,
         {30, 70, 1}},
        {"waves", "y sin b cos +", false, true, {30, 70, 1}},
        {"activations", "y 2 / erf y gelu + y silu +", false, false, {30, 70, 1}},
        {"long-rows", "y b - y * sum1", true, true, {3, 9000, 1}},
        {"long-columns", "y b * min0", true, false, {9000, 5, 1}},
        {"softmax", "y y max1 - exp y y max1 - exp sum1 /", false, false, {70, 130, 1}},
        {"epilogue", "x w @ 2 * b + y -", true, true, {150, 140, 70}},
        {"epilogue-of-gelu", "x w @ 8 / b + gelu y +", false, false, {150, 140, 70}},
        {"epilogue-of-a-long-sum", "x w @ b + relu", true, false, {5, 6, 9000}},
        {"epilogue-of-a-row", "x packed-w @ b * y +", true, true, {1, 500, 300}},
        {"part", "x w @ y + back0 back1 T", true, true, {70, 90, 50}},
        {"chain", "x w @ b T @ sum0", true, true, {40, 50, 30}},
        {"packed", "x packed-w @ b + back1", true, true, {40, 200, 130}},
        {"narrow-weights", "x w bf16 @ x w f16 @ + x w i8 @ +", true, false, {3, 200, 130}},
        {"bytes", "x i8 w i8 @i32 b *", true, false, {70, 90, 130}},
    };
    for (ek_dtype dtype = EK_F32; dtype <= EK_C128; dtype++)
        for (int i = 0; i < EK_COUNT_OF(formulas); i++) {
            char name[64];
            snprintf(name, sizeof name, "expr/%s/%s", ek_dtype_name(dtype), formulas[i].name);
            if ((formulas[i].suits_complex || !ek_is_complex(dtype)) &&
                ek_suite_wants(suite, name, 0))
                ek_suite_report(
                    suite, name,
                    run_rounds(suite, &formulas[i], dtype, (uint64_t)dtype << 8 | (uint64_t)i));
        }
}
