/* A tour of the whole API, taken once for each allocation and each thread that it needs, with that
 * one refused. The call that is hit must give a status and leave its output alone, and then succeed
 * when it is made again. In the end the results are right, and nothing has leaked. */
#include "literals.h"
#include "support/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 72, MOST_HANDLES = 64 };

static double a[N][N], b[N][N], c[N][N], c_before[N][N], x[N], one[1];
static const ek_view *A, *B, *C, *X, *ONE;
static char visited[1 << 13]; /* the names of the functions that were called, each after a space */
static uint64_t digest;       /* of every result so far */

static void begin_call(const char *call) {
    char name[64];
    snprintf(name, sizeof name, " %.*s(", (int)strcspn(call, "("), call);
    if (!strstr(visited, name))
        strncat(visited, name, sizeof visited - strlen(visited) - 1);
    memcpy(c_before, c, sizeof c);
}

static bool was_refused(ek_status status, int line) {
    if (status == EK_OK)
        return false;
    check_status(status, EK_ERROR_MEMORY, "out of memory", __FILE__, line);
    _assert_memory_equal(c, c_before, sizeof c, __FILE__, line);
    allocations_left = INT64_MAX;
    return true;
}

static void end_call(ek_status status, int line) {
    check_status(status, EK_OK, "", __FILE__, line);
    for (int i = 0; i < N * N; i++)
        digest = digest * 31 + (uint64_t)(int64_t)c[i / N][i % N];
    digest = digest * 31 + (uint64_t)(int64_t)one[0];
}

#define CALL(call)                                                                                 \
    (begin_call(#call), end_call(was_refused(call, __LINE__) ? (call) : EK_OK, __LINE__))

static const ek_dot_axes axes = {{1, (const int32_t[]){1}, (const int32_t[]){0}}, {0}};
static const ek_labels terms[] = {{LIST(0, 1)}, {LIST(1, 2)}, {LIST(2, 3)}};
static const ek_label_spec labels = {terms, NULL};

static void tour_context(const ek_options *options) {
    ek_context *const context = options->context;
    int32_t count;
    void *memory;
    CALL(ek_context_set_threads(context, 3));
    CALL(ek_context_get_threads(context, &count));
    CALL(ek_context_declare_param(context, "app.size", "a size", 2, 1, 4));
    CALL(ek_context_load_tuning(context, "tuning"));
    CALL(ek_context_set_param(context, "app.size", 3));
    CALL(ek_context_set_params(context, "cpu.threads.min_work=1000"));
    CALL(ek_context_get_param(context, "app.size", &(int64_t){0}));
    CALL(ek_context_list_params(context, &(ek_param_info){0}, 1, &count));
    CALL(ek_context_get_device(context, &(ek_device_info){0}));
    CALL(ek_context_get_counters(context, &(ek_counters){0}));
    CALL(ek_context_get_queue(context, &memory));
    CALL(ek_context_join_queue(context, NULL));
    CALL(ek_context_wait(context));
    CALL(ek_allocate(100, &memory));
    ek_free(memory);
}

static void tour_contractions(const ek_options *options) {
    const ek_view inputs[] = {*A, *B, *A}, aliased[] = {*C, *B, *C};
    ek_shape shape;
    ek_plan *plans[4];
    int32_t count;
    CALL(ek_dtype_from_name("f64", &shape.dtype));
    CALL(ek_einsum_shape("ij,jk,kl", 3, inputs, &shape));
    CALL(ek_einsum_labels_shape(&labels, 3, inputs, &shape));
    CALL(ek_einsum_axes("ij->j", A, (int32_t[2]){0}));
    CALL(ek_einsum_labels_axes(&labels, A, (int32_t[2]){0}));
    CALL(ek_dot_general_shape(&axes, A, B, &shape));
    CALL(ek_dot_general_sizes(&axes, A, B, EK_F64, &(ek_dot_sizes){0}));
    CALL(ek_matmul_shape(A, B, &shape));
    CALL(ek_shape_elements(&shape, &(int64_t){0}));
    CALL(ek_shape_bytes(&shape, &(int64_t){0}));
    CALL(ek_bucket_length(N, &(int64_t){0}));
    CALL(ek_matmul(A, B, C, options));
    CALL(ek_einsum("ji,jk,kl", 3, aliased, C, options));
    CALL(ek_einsum_labels(&labels, 3, inputs, C, options));
    CALL(ek_dot_general(&axes, C, A, C, options));
    CALL(ek_einsum_plan("ij,kj,kl", 3, inputs, C, options, &plans[0]));
    CALL(ek_einsum_labels_plan(&labels, 2, inputs, C, options, &plans[1]));
    CALL(ek_dot_general_plan(&axes, A, B, C, options, &plans[2]));
    CALL(ek_matmul_plan(A, B, C, options, &plans[3]));
    for (int i = 0; i < COUNT_OF(plans); i++) {
        CALL(ek_plan_run(plans[i], (const void *[]){i == 3 ? c : a, b, a}, c, NULL));
        CALL(ek_plan_get_info(plans[i], &(ek_plan_info){0}));
        CALL(ek_plan_list_steps(plans[i], &(ek_plan_step){0}, 1, &count));
        CALL(ek_plan_list_dimensions(plans[i], &(ek_folded_dimension){0}, 1, &count));
        CALL(ek_plan_list_comparisons(plans[i], &(ek_comparison){0}, 1, &count));
        CALL(ek_plan_list_sliced(plans[i], &(ek_sliced_label){0}, 1, &count));
        ek_plan_destroy(plans[i]);
    }
    ek_options sliced = *options;
    sliced.memory_limit = 8 * N;
    CALL(ek_einsum("ji,jk,kl", 3, aliased, C, &sliced));
    CALL(ek_einsum_explain("ij,kj,kl", 3, inputs, C, &sliced, &plans[0]));
    CALL(ek_einsum_labels_explain(&labels, 3, inputs, NULL, options, &plans[1]));
    ek_plan_destroy(plans[0]);
    ek_plan_destroy(plans[1]);
}

static void tour_gradients(const ek_options *options) {
    static double first[N][N];
    const ek_view inputs[] = {*A, *B, *A};
    const ek_gradient_views views = {
        .cotangent = B, .gradients = (const ek_view *[]){VIEW(TENSOR(first, N, N)), C, NULL}};
    ek_options limited = *options;
    limited.memory_limit = 8 * N * N / 2;
    ek_plan *plans[2];
    CALL(ek_einsum_gradients("ij,jk,kl", 3, inputs, &views, &limited));
    CALL(ek_einsum_labels_gradients(&labels, 2, inputs, &views, options));
    CALL(ek_einsum_gradients_plan("ij,kj,kl", 3, inputs, &views, options, &plans[0]));
    CALL(ek_einsum_labels_gradients_plan(&labels, 3, inputs, &views, &limited, &plans[1]));
    for (int i = 0; i < COUNT_OF(plans); i++) {
        CALL(ek_plan_run_gradients(plans[i], (const void *[]){a, b, a}, b, NULL,
                                   (void *[]){first, c, NULL}, NULL));
        ek_plan_destroy(plans[i]);
    }
}

/* The first output is a long sum, which gets partial sums. The other two interleave, so a bitmap
 * shows that they are apart, and their members share an input, which is packed. */
static void tour_groups(const ek_options *options) {
    const int64_t strides[] = {N, 1};
    const ek_group_member members[] = {
        {0}, {.alpha = ek_integer(2)}, {1, 1, .output = 1}, {1, 1, .output = 2}};
    const ek_group_views views = {
        {INPUTS(TENSOR(a, 1, N * N), TENSOR(a, N, N))},
        {INPUTS(TENSOR(b, 1, N * N), TENSOR(b, N / 2, N))},
        {INPUTS(TENSOR(one, 1, 1), ek_strided(c, EK_F64, SHAPE(N, N / 2), strides),
                ek_strided(&c[0][N / 2], EK_F64, SHAPE(N, N / 2), strides))},
        COUNT_OF(members),
        .members = members};
    ek_plan *plan;
    CALL(ek_einsum_group("ik,jk", &views, options));
    CALL(ek_einsum_group_plan("ik,jk", &views, options, &plan));
    CALL(ek_plan_run_group(plan, (const void *[]){b, b}, (const void *[]){a, a},
                           (void *[]){one, &c[0][N / 2], c}, NULL));
    ek_plan_destroy(plan);
}

/* The tensors are a corner of the matrices, since the tour is taken so many times. */
static void tour_block_sparse(const ek_options *options) {
    const int64_t strides[] = {N, 1};
    const ek_sections cut = {SHAPE(3, 0, 5)}, sections[] = {cut, cut};
    const ek_view dense = ek_strided(b, EK_F64, SHAPE(8, 8), strides);
    const ek_view output = ek_strided(c, EK_F64, SHAPE(8, 8), strides);
    const ek_sparse_block blocks[] = {{(const int32_t[]){2, 0}, TENSOR(a, 5, 3)},
                                      {(const int32_t[]){0, 2}, TENSOR(a[1], 3, 5)}};
    ek_sparse *t[14];
    const ek_sparse *const *const inputs = (const ek_sparse *const *)t;
    ek_plan *plans[2];
    CALL(ek_sparse_wrap(EK_F64, 2, sections, 2, blocks, &t[0]));
    CALL(ek_sparse_from_dense(&dense, sections, -1, NULL, options, &t[1]));
    CALL(ek_sparse_wrap_dense(&dense, &t[2]));
    CALL(ek_sparse_from_dense(&dense, sections, 1, (const int32_t[]){2, 2}, options, &t[3]));
    CALL(ek_sparse_get_info(t[0], &(ek_sparse_info){0}));
    CALL(ek_sparse_get_block(t[0], 1, &(ek_sparse_block){0}));
    CALL(ek_sparse_find_block(t[0], blocks->coordinate, &(int32_t){0}));
    CALL(ek_sparse_transpose(t[1], NULL, &t[4]));
    CALL(ek_sparse_conjugate(t[4], &t[5]));
    CALL(ek_sparse_scale(t[5], options, &t[6]));
    CALL(ek_sparse_add(t[0], t[3], options, &t[7]));
    CALL(ek_sparse_norm(t[0], options, one));
    CALL(ek_sparse_einsum("ij,jk,kl", 3, inputs, options, &t[8]));
    CALL(ek_sparse_einsum_labels(&labels, 2, inputs + 6, options, &t[9]));
    CALL(ek_sparse_einsum_explain("ij,jk,kl", 3, inputs, options, &plans[0]));
    CALL(ek_sparse_einsum_labels_explain(&labels, 2, inputs + 6, options, &plans[1]));
    const ek_sparse_gradients wanted[] = {
        {t[2], &t[10], .gradients = (ek_sparse * *[]){&t[11], NULL, &t[12]}},
        {.gradients = (ek_sparse * *[]){NULL, &t[13]}}};
    CALL(ek_sparse_einsum_gradients("ij,jk,kl", 3, inputs, &wanted[0], options));
    CALL(ek_sparse_einsum_labels_gradients(&labels, 2, inputs, &wanted[1], options));
    CALL(ek_sparse_to_dense(t[8], &output, options));
    for (int i = 0; i < COUNT_OF(t); i++) {
        ek_sparse_info info;
        assert_ok(ek_sparse_get_info(t[i], &info));
        for (int64_t at = 0; info.elements.data && at < info.element_count; at++)
            digest = digest * 31 + (uint64_t)(int64_t)((const double *)info.elements.data)[at];
        ek_sparse_destroy(t[i]);
    }
    ek_plan_destroy(plans[0]);
    ek_plan_destroy(plans[1]);
}

static void tour_tensors(const ek_options *options) {
    ek_context *const context = options->context;
    ek_tensor *t[7];
    ek_view view;
    ek_copy_state state;
    CALL(ek_tensor_create(EK_F64, SHAPE(N, N), &t[0]));
    CALL(ek_tensor_drop(t[0]));
    CALL(ek_tensor_drop_on(context, t[0]));
    CALL(ek_tensor_wrap(context, A, NULL, NULL, &t[1]));
    CALL(ek_tensor_slice(t[0], 0, 0, N / 2, 2, &t[2]));
    CALL(ek_tensor_transpose(t[0], NULL, &t[3]));
    CALL(ek_tensor_reshape(t[0], SHAPE(N * N), &t[4]));
    CALL(ek_tensor_restride(t[0], SHAPE(N), (int64_t[]){N + 1}, 0, &t[5]));
    CALL(ek_fill(VIEW(ek_tensor_view(t[2])), ek_real(2), options));
    CALL(ek_matmul(VIEW(ek_tensor_view(t[1])), VIEW(ek_tensor_view(t[3])),
                   VIEW(ek_tensor_view(t[0])), options));
    CALL(ek_tensor_resize(context, t[0], SHAPE(N + 1, N)));
    CALL(ek_tensor_get_state(t[0], &state));
    CALL(ek_tensor_get_state_on(context, t[0], &state));
    CALL(ek_tensor_create(EK_F64, SHAPE(N), &t[6]));
    CALL(ek_tensor_access_on(context, t[6], EK_WRITE_ONLY, &view));
    CALL(ek_tensor_access(t[0], EK_READ, &view));
    memcpy(c, view.data, sizeof c);
    for (int i = 0; i < COUNT_OF(t); i++)
        ek_tensor_destroy(t[i]);
}

static void tour_blas(const ek_options *options) {
    const ek_view column = ek_strided(c, EK_F64, SHAPE(N), (int64_t[]){N}), row = TENSOR(c, N);
    const ek_view band = TENSOR(c, 3, N), batch = TENSOR(c, 2, N / 2, N),
                  weights = TENSOR(b, 1, N, N);
    const ek_factor two = ek_by(2), stored = ek_by_tensor(1, ONE);
    CALL(ek_blas_gemm(EK_TRANSPOSE, EK_NO_TRANSPOSE, two, A, B, ek_by(0), C, options));
    CALL(ek_blas_iamax(X, VIEW(ek_dense(&(int64_t){0}, EK_I64, 0, NULL)), options));
    CALL(ek_blas_nrm2(X, ONE, options));
    CALL(ek_blas_dot(X, &row, ONE, options));
    CALL(ek_blas_dotc(X, X, ONE, options));
    CALL(ek_blas_asum(X, ONE, options));
    CALL(ek_blas_axpy(stored, &row, &column, options));
    CALL(ek_blas_copy(&row, &column, options));
    CALL(ek_blas_scal(two, &row, options));
    CALL(ek_blas_swap(&row, VIEW(TENSOR(c[1], N)), options));
    CALL(ek_blas_gemv(EK_NO_TRANSPOSE, two, A, &row, two, &column, options));
    CALL(ek_blas_ger(two, &row, X, C, options));
    CALL(ek_blas_pack_band(1, 1, A, &band, options));
    CALL(ek_blas_gbmv(EK_NO_TRANSPOSE, 1, 1, two, &band, X, two, &column, options));
    CALL(ek_blas_gemm_batched(EK_NO_TRANSPOSE, EK_TRANSPOSE, two, &batch, &weights, stored, &batch,
                              options));
    CALL(ek_blas_syrk(EK_LOWER, EK_NO_TRANSPOSE, two, A, two, C, options));
    CALL(ek_blas_herk(EK_UPPER, EK_CONJUGATE_TRANSPOSE, stored, B, two, C, options));
    CALL(ek_blas_trsm(EK_LEFT, EK_LOWER, EK_NO_TRANSPOSE, EK_UNIT, two, VIEW(TENSOR(a, 3, 3)),
                      &band, options));
}

static void tour_expressions(const ek_options *options) {
    ek_expr *made[MOST_HANDLES], **e; /* each builds on the one before */
    int64_t rows, elements;
    CALL(ek_extent_named("rows", &rows));
    CALL(ek_extent_multiply(rows, N, &elements));
    CALL(ek_expr_placeholder(EK_F64, SHAPE(rows, N), &made[0]));
    CALL(ek_expr_pack(B, 0, EK_DTYPE_AUTO, options, &made[1]));
    CALL(ek_expr_number(ek_integer(2), &made[2]));
    CALL(ek_expr_view(A, NULL, NULL, e = &made[3]));
    e++, CALL(ek_expr_einsum("ij,jk,lk", 3, (ek_expr *[]){e[-1], made[1], made[1]}, EK_F64, e));
    e++, CALL(ek_expr_einsum_labels(&labels, 2, (ek_expr *[]){e[-1], made[3]}, EK_F64, e));
    e++, CALL(ek_expr_dot_general(&axes, e[-1], made[1], EK_F64, e));
    e++, CALL(ek_expr_transpose(e[-1], NULL, e));
    e++, CALL(ek_expr_unary(EK_OP_RELU, e[-1], e));
    e++, CALL(ek_expr_reshape(e[-1], SHAPE(N / 2, 2, N), e));
    e++, CALL(ek_expr_slice(e[-1], 1, 1, 1, 1, e));
    e++, CALL(ek_expr_squeeze(e[-1], 1, e));
    e++, CALL(ek_expr_reduce(EK_REDUCE_MAX, e[-1], LIST(0), false, e));
    e++, CALL(ek_expr_unsqueeze(e[-1], 0, e));
    e++, CALL(ek_expr_broadcast(e[-1], SHAPE(N, N), e));
    e++, CALL(ek_expr_cast(e[-1], EK_I64, e));
    e++, CALL(ek_expr_binary(EK_OP_MULTIPLY, e[-1], made[2], e));
    e++, CALL(ek_expr_where(made[3], e[-1], made[2], e));
    ek_expr *const whole = *e;
    e++, CALL(ek_expr_diagonal(whole, 0, 0, 1, e));
    e++, CALL(ek_expr_index(e[-1], 0, 1, e));
    e++, CALL(ek_expr_element(whole, (int64_t[]){1, 2}, e));
    e++, CALL(ek_expr_flat_element(whole, 5, e));
    e++, CALL(ek_expr_matmul(made[3], whole, EK_F64, e));
    ek_tensor *result;
    ek_function *function;
    CALL(ek_expr_shape(*e, &(ek_shape){0}));
    CALL(ek_expr_get_info(*e, options, &(ek_expr_info){0}));
    CALL(ek_expr_evaluate(*e, C, options));
    CALL(ek_expr_to_tensor(*e, options, &result));
    e++, CALL(ek_expr_matmul(made[0], whole, EK_F64, e));
    CALL(ek_function_create(*e, 1, made, options, &function));
    CALL(ek_function_shape(function, B, &(ek_shape){0}));
    CALL(ek_function_get_info(function, B, &(ek_expr_info){0}));
    ek_plan *listing;
    CALL(ek_function_explain(function, B, &listing));
    ek_plan_destroy(listing);
    CALL(ek_function_call(function, B, C, NULL));
    ek_function_destroy(function);
    ek_tensor_destroy(result);
    for (; e > made; e--)
        ek_expr_destroy(*e);
    ek_expr_destroy(*made);
}

/* It writes to all of c, in two rows that are too long for registers on the stack. */
static void tour_long_rows(const ek_options *options) {
    ek_expr *made[7], **e;
    CALL(ek_expr_number(ek_real(1e9), &made[0])); /* so that the shares show in the digest */
    CALL(ek_expr_view(VIEW(TENSOR(a, 2, N * N / 2)), NULL, NULL, e = &made[1]));
    e++, CALL(ek_expr_reduce(EK_REDUCE_MAX, e[-1], LIST(1), true, e));
    e++, CALL(ek_expr_binary(EK_OP_SUBTRACT, e[-2], e[-1], e));
    e++, CALL(ek_expr_unary(EK_OP_EXP, e[-1], e));
    e++, CALL(ek_expr_reduce(EK_REDUCE_SUM, e[-1], LIST(1), true, e));
    e++, CALL(ek_expr_binary(EK_OP_DIVIDE, e[-2], e[-1], e));
    ek_expr *scaled_shares;
    CALL(ek_expr_binary(EK_OP_MULTIPLY, *e, made[0], &scaled_shares));
    CALL(ek_expr_evaluate(scaled_shares, VIEW(TENSOR(c, 2, N * N / 2)), options));
    ek_expr_destroy(scaled_shares);
    for (int i = 0; i < COUNT_OF(made); i++)
        ek_expr_destroy(made[i]);
}

/* The bytes of the weights are those of `a`. */
static void tour_quantized_weights(const ek_options *options) {
    static const float scales[] = {1, 2, 3, 4, 5, 6};
    static int32_t rows[] = {2, -3, 1};
    ek_expr *made[10], **e;
    ek_quantized weights = {"int8", a, 6 * 32, .rank = SHAPE(3, 64), 32, scales};
    CALL(ek_expr_quantized(&weights, options, &made[0]));
    weights = (ek_quantized){
        "uint4", a, 3 * 32, .rank = SHAPE(1, 3, 64), 64, scales, .rounds_activations = true};
    CALL(ek_expr_quantized(&weights, options, &made[1]));
    CALL(ek_expr_view(VIEW(ek_dense(rows, EK_I32, SHAPE(3))), NULL, NULL, e = &made[2]));
    e++, CALL(ek_expr_take(made[0], e[-1], 0, e));
    e++, CALL(ek_expr_einsum("ik,bjk->ij", 2, (ek_expr *[]){e[-1], made[1]}, EK_F32, e));
    e++, CALL(ek_expr_reduce(EK_REDUCE_ARGMAX, e[-1], LIST(1), true, e));
    e++, CALL(ek_expr_reduce(EK_REDUCE_ANY, made[0], LIST(1), true, e));
    e++, CALL(ek_expr_concatenate(3, e - 3, 1, e));
    e++, CALL(ek_expr_stack(2, (ek_expr *[]){e[-1], e[-1]}, 0, e));
    e++, CALL(ek_expr_cast(e[-1], EK_F64, e));
    CALL(ek_expr_evaluate(*e, VIEW(TENSOR(c, 2, 3, 5)), options));
    for (int i = 0; i < COUNT_OF(made); i++)
        ek_expr_destroy(made[i]);
}

/* The cache is most of c, and the outputs are in its last row. */
static void tour_caches(const ek_options *options) {
    enum { FEATURES = 3, MOST_KEYS = (N - 1) * N / FEATURES };
    ek_expr *made[7], **e;
    int64_t keys;
    CALL(ek_extent_named("keys", &keys));
    CALL(ek_expr_placeholder(EK_F64, SHAPE(1, 1, keys, FEATURES), &made[0]));
    CALL(ek_expr_placeholder(EK_F64, SHAPE(1, 1, 2, FEATURES), &made[1]));
    CALL(ek_expr_placeholder(EK_I64, 0, NULL, &made[2]));
    CALL(ek_expr_view(VIEW(TENSOR(b, 1, 2, 2, FEATURES)), NULL, NULL, e = &made[3]));
    e++, CALL(ek_expr_write(made[0], made[1], made[2], 2, e));
    e++, CALL(ek_expr_attention(&(ek_attention){e[-2], e[-1], e[-1], .is_causal = true}, e));
    e++, CALL(ek_expr_reduce(EK_REDUCE_SUM, made[1], -1, NULL, false, e));
    ek_function *function;
    CALL(ek_function_create_many(3, (ek_expr *[]){made[6], made[4], made[5]}, 3, made, options,
                                 &function));
    const ek_view outputs[] = {SCALAR(c[N - 1]), {0}, TENSOR(c[N - 1] + 1, 1, 2, 2, FEATURES)};
    for (int64_t position = 3; position < MOST_KEYS; position += MOST_KEYS - 5) {
        const ek_view inputs[] = {TENSOR(c, 1, 1, position + 2, FEATURES),
                                  TENSOR(b[position % N], 1, 1, 2, FEATURES),
                                  ek_dense(&position, EK_I64, 0, NULL)};
        CALL(ek_function_call(function, inputs, outputs, NULL));
    }
    ek_function_destroy(function);
    for (int i = 0; i < COUNT_OF(made); i++)
        ek_expr_destroy(made[i]);
}

/* The later of its causal blocks see more keys, and so need more scratch memory. */
static void tour_attention(const ek_options *options) {
    ek_expr *made[4];
    CALL(ek_expr_view(VIEW(TENSOR(b, 1, 1, 301, 2)), NULL, NULL, &made[0]));
    CALL(ek_expr_view(VIEW(TENSOR(a, 1, 1, 461, 2)), NULL, NULL, &made[1]));
    CALL(ek_expr_view(VIEW(TENSOR(b, 461)), NULL, NULL, &made[2]));
    CALL(ek_expr_attention(&(ek_attention){made[0], made[1], made[1], made[2], .is_causal = true},
                           &made[3]));
    CALL(ek_expr_evaluate(made[3], VIEW(TENSOR(c, 1, 1, 301, 2)), options));
    for (int i = 0; i < COUNT_OF(made); i++)
        ek_expr_destroy(made[i]);
}

static void tour_linear_algebra(const ek_options *options) {
    A = VIEW(TENSOR(a, N, N)), B = VIEW(TENSOR(b, N, N)), C = VIEW(TENSOR(c, N, N));
    X = VIEW(TENSOR(x, N)), ONE = VIEW(SCALAR(one));
    tour_contractions(options);
    tour_gradients(options);
    tour_groups(options);
    tour_block_sparse(options);
    tour_tensors(options);
    tour_blas(options);
    tour_expressions(options);
}

/* Each stage of the tour begins with a new context, which has no scratch memory yet. */
typedef struct {
    void (*visit)(const ek_options *options);
} stage;

static stage stages[] = {{tour_linear_algebra},
                         {tour_long_rows},
                         {tour_quantized_weights},
                         {tour_caches},
                         {tour_attention}};

static uint64_t take_stage(const stage *chosen) {
    memset(c, 0, sizeof c);
    one[0] = 0, digest = 0;
    ek_options options = {0};
    CALL(ek_context_create(&(ek_context_options){.tuning = "tuning"}, &options.context));
    tour_context(&options);
    chosen->visit(&options);
    ek_context_destroy(options.context);
    return digest;
}

static uint64_t take_tour(void) {
    uint64_t all = 0;
    for (int i = 0; i < COUNT_OF(stages); i++)
        all = all * 31 + take_stage(&stages[i]);
    return all;
}

static void any_allocation_may_fail_alone_or_with_all_that_follow(void **state) {
    const stage *const chosen = *state;
    const uint64_t expected = take_stage(chosen);
    reset_counts();
    assert_int_equal(take_stage(chosen), expected);
    const int64_t needed = allocations, at_first = live_bytes;
    assert_true(needed > 10);
    for (int64_t round = 0; round < 2 * needed; round++) {
        refuses_only_one = round % 2;
        allocations_left = round / 2;
        const uint64_t found = take_stage(chosen);
        allocations_left = INT64_MAX;
        assert_int_equal(found, expected);
        assert_int_equal(live_bytes, at_first);
    }
}

static int grant_allocations(void **state) {
    (void)state;
    allocations_left = INT64_MAX;
    return 0;
}

#define STAGE_TEST(number, name)                                                                   \
    {                                                                                              \
        "any_allocation_may_fail_alone_or_with_all_that_follow (" name ")",                        \
            any_allocation_may_fail_alone_or_with_all_that_follow, NULL, grant_allocations,        \
            &stages[number]                                                                        \
    }

static bool tours_without_a_thread(void *expected) {
    const int64_t granted = threads_left;
    return take_tour() == *(uint64_t *)expected && threads_left < 0 && threads_started >= granted;
}

/* Each in a child, whose pool starts empty. */
static void any_thread_may_fail_to_start(void **state) {
    (void)state;
    skip_forks_if_emulated();
    uint64_t expected = take_tour();
    for (int round = 0; round < 4; round++) {
        reset_counts();
        refuses_only_one = round % 2;
        threads_left = round / 2;
        const bool is_right = succeeds_in_child(tours_without_a_thread, &expected);
        threads_left = INT64_MAX;
        assert_true(is_right);
    }
}

static ek_status measure(ek_context *context) {
    return ek_context_measure_roofline(context, EK_F32, 4096, &(ek_roofline){0});
}

static ek_status tune(ek_context *context) {
    const ek_status status =
        ek_tune(&(ek_tune_options){context, "table", .seconds = 0.01, .output = "tuned"});
    /* For want of memory, or on a slow machine of time. */
    return strstr(ek_last_error(), "no case could be measured") && status == EK_ERROR_UNSUPPORTED
               ? EK_OK
               : status;
}

static ek_status check_a_little(ek_context *context) {
    ek_check_totals totals;
    const ek_status status =
        ek_check(&(ek_check_options){context, "tensor/", .small = true}, &totals);
    return status == EK_OK && totals.failed > 0 ? EK_ERROR_MEMORY : status;
}

/* These take their time, and memory from the C library too, so only LeakSanitizer sees a leak. */
static void the_tools_survive_it_too(void **state) {
    (void)state;
    ek_status (*const tools[])(ek_context *) = {measure, tune, check_a_little};
    for (int tool = 0; tool < COUNT_OF(tools); tool++) {
        ek_context *const context = make_context(1);
        refuses_only_one = true;
        bool was_hit = true;
        for (int64_t granted = 0; was_hit && granted < 100; granted++) {
            allocations_left = granted;
            const ek_status status = tools[tool](context);
            was_hit = allocations_left < 0;
            allocations_left = INT64_MAX;
            assert_true(was_hit || granted > 0);
            if (status != EK_OK)
                assert_int_equal(status, was_hit ? EK_ERROR_MEMORY : EK_OK);
        }
        assert_ok(tools[tool](context));
        ek_context_destroy(context);
    }
}

static void the_tour_leaves_out_no_function_that_can_fail(void **state) {
    (void)state;
    /* Those that give no status, the tools, and the two that tests/gpu has, as they load drivers.
     */
    static const char *const elsewhere[] = {"_destroy",       "ek_format_",
                                            "ek_free",        "ek_recycle",
                                            "ek_dtype_name",  "ek_dtype_promote",
                                            "ek_dtype_size",  "ek_extent_is_named",
                                            "ek_last_error",  "ek_set_log_callback",
                                            "ek_status_name", "ek_tensor_view",
                                            "ek_version",     "ek_check",
                                            "ek_tune",        "_roofline",
                                            "ek_list_"};
    take_tour();
    FILE *const exports = fopen(EXPORTS, "r");
    assert_non_null(exports);
    for (char name[60], call[64]; fscanf(exports, "%59s", name) == 1;) {
        snprintf(call, sizeof call, " %s(", name);
        bool is_covered = strstr(visited, call);
        for (int i = 0; i < COUNT_OF(elsewhere); i++)
            is_covered |= strstr(name, elsewhere[i]) != NULL;
        if (!is_covered)
            fail_msg("the tour does not call %s", name);
    }
    fclose(exports);
}

static bool write_text(const char *path, const char *text) {
    FILE *const file = fopen(path, "w");
    return file && fputs(text, file) >= 0 && fclose(file) == 0;
}

int main(void) {
    char folder[] = "einkern-faults-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0 ||
        !write_text("tuning", "cpu.threads.spin_microseconds=20\n") ||
        !write_text("table", "spec\tsizes\nij,jk,kl->il\ti=9,j=8,k=70,l=60\n"))
        return 1;
    fill_with_digits(*a, N * N, 1);
    fill_with_digits(*b, N * N, 2);
    fill_with_digits(x, N, 3);
    const struct CMUnitTest tests[] = {
        STAGE_TEST(0, "linear algebra"),
        STAGE_TEST(1, "long rows"),
        STAGE_TEST(2, "quantised weights"),
        STAGE_TEST(3, "caches"),
        STAGE_TEST(4, "attention"),
        cmocka_unit_test(any_thread_may_fail_to_start),
        cmocka_unit_test(the_tools_survive_it_too),
        cmocka_unit_test(the_tour_leaves_out_no_function_that_can_fail),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    remove("tuning"), remove("table"), remove("tuned");
    return chdir("..") != 0 || rmdir(folder) != 0 || failures;
}
