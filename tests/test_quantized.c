/* Quantised weights of every format, on every instruction set and against guard pages. */
#include "literals.h"
#include "support/callers.h"
#include "support/quantized.h"

#include <math.h>

enum { RUN = 32, LARGEST_CODE = 127 };

/* Each run is a scale times numbers of up to 127, and has 127 itself. If the scale is a power of 2,
 * there are exact ties. If not, no number is near one, so it does not matter how a division is
 * done. Some runs are all 0, and some all at one end, where a sum might saturate 16 bits. */
static void draw_run(generator *random, const tensor *x, int64_t first) {
    const bool has_ties = one_in(random, 2);
    const double scale = ldexp(has_ties ? 1 : (double)random_between(random, 1000, 2000) / 1000,
                               (int)random_between(random, -8, -5)) *
                         (one_in(random, 2) ? 1 : -1) * !one_in(random, 16);
    const int64_t peak = one_in(random, 6) ? -1 : random_between(random, 0, RUN - 1);
    for (int64_t t = 0; t < RUN; t++) {
        const double fraction = has_ties ? (double)random_between(random, -2, 2) / 4
                                         : (double)random_between(random, -45, 45) / 100;
        const double code = (double)random_between(random, -126, 126) + fraction;
        tensor_set(x, first + t,
                   (number){scale * (peak < 0 || t == peak ? LARGEST_CODE : code), 0});
    }
}

static void round_to_8_bits(double *values, int64_t count) {
    for (double *run = values; run < values + count; run += RUN) {
        double largest = 0;
        for (int t = 0; t < RUN; t++)
            largest = fmax(largest, fabs(run[t]));
        const double scale = largest / LARGEST_CODE;
        for (int t = 0; t < RUN && scale > 0; t++)
            run[t] = nearbyint(run[t] / scale) * scale; /* ties go to even */
    }
}

/* x w' + bias. */
typedef struct {
    const file_format *format;
    int64_t rows, outputs, blocks;
    bool rounds, has_bias;
    const char *solver; /* that must run; NULL if any may */
} layer;

/* A sum may be off by a few roundings of the sum of its terms' sizes. A kernel may multiply codes
 * and their offset apart, so each weight counts as the largest in its row. */
static void compare(layer shape, const double *x, const double *w, const double *bias,
                    const double *found) {
    const int64_t k = shape.blocks * shape.format->length;
    for (int64_t j = 0; j < shape.outputs; j++) {
        double largest = 0;
        for (int64_t t = 0; t < k; t++)
            largest = fabs(w[j * k + t]) > largest ? fabs(w[j * k + t]) : largest;
        for (int64_t i = 0; i < shape.rows; i++) {
            double sum = shape.has_bias ? bias[j] : 0, size = fabs(sum);
            for (int64_t t = 0; t < k; t++) {
                sum += x[i * k + t] * w[j * k + t];
                size += fabs(x[i * k + t]) * (largest + 0.1);
            }
            if (!(fabs(found[i * shape.outputs + j] - sum) <= 0x1p-19 * size))
                fail_msg("%s%s: element (%d, %d) of %d x %d x %d is %.9g, not %.9g",
                         shape.format->name, shape.rounds ? ", rounding" : "", (int)i, (int)j,
                         (int)shape.rows, (int)shape.outputs, (int)k, found[i * shape.outputs + j],
                         sum);
        }
    }
}

static void check_layer(generator *random, layer shape, const ek_options *options) {
    const int64_t k = shape.blocks * shape.format->length;
    drawn_weights w = draw_weights(random, shape.format, shape.outputs, shape.blocks);
    w.given.rounds_activations = shape.rounds;
    const tensor *const x = forward_operand(random, EK_F32, SHAPE(shape.rows, k));
    const tensor *const bias = drawn_operand(random, EK_F32, SHAPE(shape.outputs));
    for (int64_t first = 0; first < shape.rows * k; first += RUN)
        draw_run(random, x, first);
    ek_expr *expr = matmul(leaf_of(x), transposed(quantized(&w.given, options)), EK_DTYPE_AUTO);
    expr = shape.has_bias ? binary(EK_OP_ADD, expr, leaf_of(bias)) : expr;
    if (shape.solver)
        assert_string_equal(last_product_of(expr, options).solver, shape.solver);
    const tensor *const found = forward_operand(random, EK_F32, SHAPE(shape.rows, shape.outputs));
    assert_ok(ek_expr_evaluate(expr, VIEW(tensor_view(found)), options));
    double *const terms = values_of(x);
    if (shape.rounds)
        round_to_8_bits(terms, shape.rows * k);
    compare(shape, terms, w.decoded, values_of(bias), values_of(found));
    drop_operands(NULL);
}

static void check_every_format_and_tile(void **state, bool rounds) {
    static const int64_t row_counts[] = {1, 2, 3, 4, 5, 6, 7, 13, 60};
    const ek_options options = {.context = context_for_isa(state)};
    generator random = {rounds};
    for (const file_format *format = file_formats; format < file_formats + FILE_FORMATS; format++)
        for (int i = 0; i < COUNT_OF(row_counts); i++) {
            const int64_t rows = row_counts[i];
            const int64_t outputs = 2 * random_between(&random, 1, rows > 7 ? 20 : 70) + 1;
            const int64_t blocks = random_between(&random, 1, format->length == RUN ? 9 : 2);
            const char *const solver = rounds       ? "code_dots"
                                       : rows == 60 ? "decoding_panels"
                                                    : "decoding_rows";
            check_layer(&random,
                        (layer){format, rows, outputs, blocks, rounds, one_in(&random, 2), solver},
                        &options);
        }
    ek_context_destroy(options.context);
}

static void a_product_is_that_of_the_decoded_weights(void **state) {
    check_every_format_and_tile(state, false);
}

static void activations_are_rounded_to_8_bits_in_runs_of_32(void **state) {
    check_every_format_and_tile(state, true);
}

/* Every other round has the smallest blocks, so that even these products are cut in every way. */
static void random_layers_are_right_in_blocks_and_on_threads(void **state) {
    ek_context *const contexts[] = {context_for_isa(state), context_for_isa(state)};
    set_every_size_to_its_minimum(contexts[1]);
    for (int i = 0; i < 2; i++) {
        assert_ok(ek_context_set_threads(contexts[i], 3));
        assert_ok(
            ek_context_set_params(contexts[i], "cpu.threads.min_work=1,cpu.panels.min_rows=25"));
    }
    for (int64_t seed = 0; seed < scaled(104); seed++) {
        generator random = {(uint64_t)seed};
        layer shape = {.format = &file_formats[seed % FILE_FORMATS]};
        shape.rows = random_magnitude(&random, 1, 70);
        shape.outputs = random_magnitude(&random, 2, 200);
        const int64_t most_terms = shape.rows * shape.outputs < 200 ? 9000 : 700;
        shape.blocks = random_between(&random, 1, most_terms / shape.format->length);
        shape.rounds = one_in(&random, 2);
        shape.has_bias = one_in(&random, 2);
        check_layer(&random, shape, &(ek_options){.context = contexts[seed % 2]});
    }
    ek_context_destroy(contexts[0]);
    ek_context_destroy(contexts[1]);
}

static void other_uses_see_the_decoded_weights(void **state) {
    enum { ROWS = 37, BLOCKS = 3 };
    const ek_options options = {.context = context_for_isa(state)};
    generator random = {1};
    int32_t rows[] = {36, 0, -2, 17, 17};
    for (const file_format *format = file_formats; format < file_formats + FILE_FORMATS; format++) {
        const int64_t k = BLOCKS * format->length;
        const drawn_weights w = draw_weights(&random, format, ROWS, BLOCKS);
        ek_expr *const whole = quantized(&w.given, &options);
        assert_close(evaluated(&random, whole, &options), w.decoded, 0x1p-22, format->name);

        ek_expr *const some = taken(whole, leaf(ek_dense(rows, EK_I32, SHAPE(COUNT_OF(rows)))), 0);
        double *const expected = zeros(COUNT_OF(rows) * k);
        for (int64_t i = 0; i < COUNT_OF(rows) * k; i++)
            expected[i] = w.decoded[(rows[i / k] + ROWS) % ROWS * k + i % k];
        const tensor *const found = forward_operand(&random, EK_F32, SHAPE(COUNT_OF(rows), k));
        assert_ok(ek_expr_evaluate(some, VIEW(tensor_view(found)), &options));
        assert_close(found, expected, 0x1p-22, format->name);
        assert_true(info_of(some).intermediate_bytes < 4 * k);
        drop_operands(NULL);
    }
    ek_context_destroy(options.context);
}

enum { TABLE_ROWS = 37, TABLE_WIDTH = 2 * RUN };

/* Row 5 of some weights, as a take. */
static ek_expr *taken_row(const double **decoded) {
    static int64_t index = 5;
    const drawn_weights w =
        draw_weights(&(generator){4}, format_named("q4_0"), TABLE_ROWS, TABLE_WIDTH / RUN);
    *decoded = w.decoded + index * TABLE_WIDTH;
    return taken(quantized(&w.given, NULL), leaf(ek_dense(&index, EK_I64, 0, NULL)), 0);
}

static void a_taken_row_may_be_written_backwards(void **state) {
    (void)state;
    const double *row;
    tensor backwards = *dense_operand(EK_F32, SHAPE(TABLE_WIDTH));
    backwards.data = tensor_at(&backwards, TABLE_WIDTH - 1);
    backwards.strides[0] = -1;
    assert_ok(ek_expr_evaluate(taken_row(&row), VIEW(tensor_view(&backwards)), NULL));
    assert_close(&backwards, row, 0, "a row");
}

/* As a rotary embedding does. */
static void the_halves_of_a_taken_row_may_be_exchanged(void **state) {
    (void)state;
    const double *row;
    ek_expr *const halves = reshaped(taken_row(&row), SHAPE(2, RUN)), *made;
    ek_expr *const exchanged = keep(ek_expr_slice(halves, 0, -1, 2, -1, &made), &made);
    const tensor *const found = dense_operand(EK_F32, SHAPE(2, RUN));
    assert_ok(ek_expr_evaluate(exchanged, VIEW(tensor_view(found)), NULL));
    double expected[TABLE_WIDTH];
    for (int i = 0; i < TABLE_WIDTH; i++)
        expected[i] = row[(i + RUN) % TABLE_WIDTH];
    assert_close(found, expected, 0, "the halves");
}

static void terms_may_run_backwards(void **state) {
    (void)state;
    generator random = {5};
    const layer shape = {format_named("q4_0"), .rows = 3, .outputs = 101, .blocks = 4};
    const drawn_weights w = draw_weights(&random, shape.format, shape.outputs, shape.blocks);
    const int64_t k = w.given.shape[1];
    tensor x = *dense_operand(EK_F32, SHAPE(shape.rows, k));
    x.data = tensor_at(&x, k - 1);
    x.strides[1] = -1;
    tensor_fill(&x, &random, false);
    ek_expr *const expr = matmul(leaf_of(&x), transposed(quantized(&w.given, NULL)), EK_F32);
    compare(shape, values_of(&x), w.decoded, NULL, values_of(evaluated(&random, expr, NULL)));
}

/* Their strips may then have another width than the kernels read. */
static void weights_that_were_laid_out_for_another_context_are_right(void **state) {
    const ek_options options = {.context = context_for_isa(state)};
    generator random = {2};
    const layer shape = {format_named("q5_k"), .rows = 3, .outputs = 41, .blocks = 2};
    const drawn_weights w = draw_weights(&random, shape.format, shape.outputs, shape.blocks);
    const tensor *const x = drawn_operand(&random, EK_F32, SHAPE(shape.rows, w.given.shape[1]));
    ek_expr *const expr = matmul(leaf_of(x), transposed(quantized(&w.given, NULL)), EK_F32);
    compare(shape, values_of(x), w.decoded, NULL, values_of(evaluated(&random, expr, &options)));
    drop_operands(NULL);
    ek_context_destroy(options.context);
}

static void *check_each_solver(void *options) {
    generator random = {3};
    for (int i = 0; i < 2; i++) {
        const file_format *const format = format_named(i ? "iq4_nl" : "q6_k");
        check_layer(&random, (layer){format, 5, 19, 1, false, true, "decoding_rows"}, options);
        check_layer(&random, (layer){format, 27, 19, 1, false, true, "decoding_panels"}, options);
        check_layer(&random, (layer){format, 5, 19, 1, true, true, "code_dots"}, options);
    }
    return options;
}

static void a_stack_of_64_KiB_is_enough(void **state) {
    ek_options options = {.context = context_for_isa(state)};
    assert_true(succeeds_on_a_small_stack(check_each_solver, &options));
    ek_context_destroy(options.context);
}

static void wrong_sizes_are_refused_with_both_numbers(void **state) {
    (void)state;
    static const uint8_t bytes[128];
    static const float scales[4];
    const struct {
        ek_quantized given;
        ek_status status;
        const char *text;
    } cases[] = {
        {{"q4_0", bytes, 71, .rank = SHAPE(2, 64)}, EK_ERROR_SHAPE, "72 bytes in q4_0, but 71"},
        {{"q4_k", bytes, 72, .rank = SHAPE(2, 64)},
         EK_ERROR_SHAPE,
         "64, is no whole number of q4_k's blocks of 256"},
        {{"int4", bytes, 48, .rank = SHAPE(96), 64, scales},
         EK_ERROR_SHAPE,
         "96, is no whole number of int4's groups of 64"},
        {{"int8", bytes, 96, .rank = SHAPE(96), 48, scales}, EK_ERROR_SHAPE, "48 weights"},
        {{"int8", bytes, 96, .rank = SHAPE(96), 32}, EK_ERROR_ARGUMENT, "needs scales"},
        {{"q8_0", bytes, 34, .rank = SHAPE(32), 32, scales}, EK_ERROR_ARGUMENT, "takes no others"},
        {{"q8_0", bytes, 34, .rank = 0}, EK_ERROR_SHAPE, "an axis"},
        {{"q8_0", bytes, 34, .rank = SHAPE(INT64_C(1) << 40, INT64_C(1) << 40)},
         EK_ERROR_OVERFLOW,
         ""},
        {{"q3_z", bytes, 34, .rank = SHAPE(32)}, EK_ERROR_ARGUMENT, "'q3_z'"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        ek_expr *made = NULL;
        assert_fails(ek_expr_quantized(&cases[i].given, NULL, &made), cases[i].status,
                     cases[i].text);
        assert_null(made);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_product_is_that_of_the_decoded_weights),
        FOR_EACH_ISA(activations_are_rounded_to_8_bits_in_runs_of_32),
        FOR_EACH_ISA(random_layers_are_right_in_blocks_and_on_threads),
        FOR_EACH_ISA(other_uses_see_the_decoded_weights),
        OPERAND_TEST(a_taken_row_may_be_written_backwards),
        OPERAND_TEST(the_halves_of_a_taken_row_may_be_exchanged),
        OPERAND_TEST(terms_may_run_backwards),
        FOR_EACH_ISA(weights_that_were_laid_out_for_another_context_are_right),
        cmocka_unit_test(wrong_sizes_are_refused_with_both_numbers),
        FOR_EACH_ISA(a_stack_of_64_KiB_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
