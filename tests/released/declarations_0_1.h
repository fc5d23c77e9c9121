/* What version 0.1 declared. This compiles only while the headers still agree with it. */
#include <einkern/einkern.h>

#define AT(type, field, offset) (offsetof(type, field) == (offset))
#define STRUCT(type, size, fields) _Static_assert(sizeof(type) == (size) && (fields), #type)

STRUCT(ek_factor, 32, AT(ek_factor, number, 0) && AT(ek_factor, tensor, 24));
STRUCT(ek_check_result, 64,
       AT(ek_check_result, name, 0) && AT(ek_check_result, verdict, 8) &&
           AT(ek_check_result, message, 16));
STRUCT(ek_check_options, 128,
       AT(ek_check_options, context, 0) && AT(ek_check_options, only, 8) &&
           AT(ek_check_options, small, 16) && AT(ek_check_options, report, 24) &&
           AT(ek_check_options, report_data, 32));
STRUCT(ek_check_totals, 32,
       AT(ek_check_totals, passed, 0) && AT(ek_check_totals, failed, 4) &&
           AT(ek_check_totals, skipped, 8));
STRUCT(ek_context_options, 128,
       AT(ek_context_options, backend, 0) && AT(ek_context_options, params, 8) &&
           AT(ek_context_options, threads, 16) && AT(ek_context_options, parallel_for, 24) &&
           AT(ek_context_options, parallel_for_data, 32) && AT(ek_context_options, queue, 40) &&
           AT(ek_context_options, tuning, 48));
STRUCT(ek_path_step, 16, AT(ek_path_step, count, 0) && AT(ek_path_step, positions, 8));
STRUCT(ek_options, 256,
       AT(ek_options, context, 0) && AT(ek_options, alpha, 8) && AT(ek_options, beta, 32) &&
           AT(ek_options, accumulator, 56) && AT(ek_options, progress, 64) &&
           AT(ek_options, progress_data, 72) && AT(ek_options, workspace, 80) &&
           AT(ek_options, workspace_bytes, 88) && AT(ek_options, ordering, 96) &&
           AT(ek_options, path_length, 100) && AT(ek_options, path, 104) &&
           AT(ek_options, memory_limit, 112) && AT(ek_options, queue, 120));
STRUCT(ek_labels, 16, AT(ek_labels, count, 0) && AT(ek_labels, labels, 8));
STRUCT(ek_label_spec, 16, AT(ek_label_spec, inputs, 0) && AT(ek_label_spec, output, 8));
STRUCT(ek_axis_pairs, 24,
       AT(ek_axis_pairs, count, 0) && AT(ek_axis_pairs, left, 8) && AT(ek_axis_pairs, right, 16));
STRUCT(ek_dot_axes, 48, AT(ek_dot_axes, contracting, 0) && AT(ek_dot_axes, batch, 24));
STRUCT(ek_backend_info, 712,
       AT(ek_backend_info, name, 0) && AT(ek_backend_info, options, 32) &&
           AT(ek_backend_info, devices, 128) && AT(ek_backend_info, problem, 132));
STRUCT(ek_device_info, 704,
       AT(ek_device_info, backend, 0) && AT(ek_device_info, name, 32) &&
           AT(ek_device_info, isa, 160) && AT(ek_device_info, available_isas, 192) &&
           AT(ek_device_info, driver, 288) && AT(ek_device_info, kind, 416) &&
           AT(ek_device_info, index, 432) && AT(ek_device_info, dtypes, 436) &&
           AT(ek_device_info, compute_units, 440) && AT(ek_device_info, vector_bytes, 444) &&
           AT(ek_device_info, cache_bytes, 448) && AT(ek_device_info, memory_bytes, 472) &&
           AT(ek_device_info, largest_buffer_bytes, 480) && AT(ek_device_info, grid_blocks, 488) &&
           AT(ek_device_info, block_threads, 496) && AT(ek_device_info, block_shared_bytes, 500) &&
           AT(ek_device_info, block_registers, 504) && AT(ek_device_info, lockstep_threads, 508));
STRUCT(ek_counters, 192,
       AT(ek_counters, uploads, 0) && AT(ek_counters, uploaded_bytes, 8) &&
           AT(ek_counters, downloads, 16) && AT(ek_counters, downloaded_bytes, 24) &&
           AT(ek_counters, allocations, 32) && AT(ek_counters, frees, 40) &&
           AT(ek_counters, launches, 48) && AT(ek_counters, kernels_compiled, 56) &&
           AT(ek_counters, kernels_from_disk, 64));
STRUCT(ek_roofline, 64,
       AT(ek_roofline, flops_per_second, 0) && AT(ek_roofline, bytes_per_second, 8));
STRUCT(ek_scalar, 24, AT(ek_scalar, dtype, 0) && AT(ek_scalar, value, 8));
STRUCT(ek_expr_info, 128,
       AT(ek_expr_info, elements, 0) && AT(ek_expr_info, bytes, 8) && AT(ek_expr_info, flops, 16) &&
           AT(ek_expr_info, passes, 24) && AT(ek_expr_info, intermediate_bytes, 32));
STRUCT(ek_branch, 16, AT(ek_branch, threshold_name, 0) && AT(ek_branch, reached, 8));
STRUCT(ek_param_info, 264,
       AT(ek_param_info, name, 0) && AT(ek_param_info, description, 8) &&
           AT(ek_param_info, size_class, 16) && AT(ek_param_info, source, 24) &&
           AT(ek_param_info, value, 32) && AT(ek_param_info, default_value, 40) &&
           AT(ek_param_info, minimum, 48) && AT(ek_param_info, maximum, 56) &&
           AT(ek_param_info, path_length, 64) && AT(ek_param_info, path, 72));
STRUCT(ek_plan_info, 192,
       AT(ek_plan_info, strategy, 0) && AT(ek_plan_info, details, 8) &&
           AT(ek_plan_info, accumulator, 16) && AT(ek_plan_info, threads, 20) &&
           AT(ek_plan_info, workspace_bytes, 24) && AT(ek_plan_info, batch, 32) &&
           AT(ek_plan_info, m, 40) && AT(ek_plan_info, n, 48) && AT(ek_plan_info, k, 56) &&
           AT(ek_plan_info, flops, 64) && AT(ek_plan_info, bytes, 72) &&
           AT(ek_plan_info, intermediate_bytes, 80) && AT(ek_plan_info, backend, 88));
STRUCT(ek_plan_step, 128,
       AT(ek_plan_step, count, 0) && AT(ek_plan_step, operands, 4) &&
           AT(ek_plan_step, positions, 12) && AT(ek_plan_step, spec, 24) &&
           AT(ek_plan_step, strategy, 32) && AT(ek_plan_step, flops, 40) &&
           AT(ek_plan_step, bytes, 48) && AT(ek_plan_step, result_bytes, 56) &&
           AT(ek_plan_step, plan, 64));
STRUCT(ek_folded_dimension, 64,
       AT(ek_folded_dimension, role, 0) && AT(ek_folded_dimension, extent, 8) &&
           AT(ek_folded_dimension, input_strides, 16) &&
           AT(ek_folded_dimension, output_stride, 32));
STRUCT(ek_comparison, 64,
       AT(ek_comparison, threshold_name, 0) && AT(ek_comparison, quantity_name, 8) &&
           AT(ek_comparison, quantity, 16) && AT(ek_comparison, threshold, 24) &&
           AT(ek_comparison, reached, 32));
STRUCT(ek_shape, 520, AT(ek_shape, dtype, 0) && AT(ek_shape, rank, 4) && AT(ek_shape, extents, 8));
STRUCT(ek_dot_sizes, 1152,
       AT(ek_dot_sizes, batch, 0) && AT(ek_dot_sizes, left_cross, 8) &&
           AT(ek_dot_sizes, right_cross, 16) && AT(ek_dot_sizes, contracting, 24) &&
           AT(ek_dot_sizes, left_cross_shape, 32) && AT(ek_dot_sizes, right_cross_shape, 552) &&
           AT(ek_dot_sizes, flops, 1072) && AT(ek_dot_sizes, bytes, 1080));
STRUCT(ek_tune_progress, 64,
       AT(ek_tune_progress, stage, 0) && AT(ek_tune_progress, seconds_left, 8) &&
           AT(ek_tune_progress, tried, 16) && AT(ek_tune_progress, failed, 24));
STRUCT(ek_tuned_case, 112,
       AT(ek_tuned_case, name, 0) && AT(ek_tuned_case, changes, 8) &&
           AT(ek_tuned_case, obstacle, 16) && AT(ek_tuned_case, calls, 24) &&
           AT(ek_tuned_case, seconds_before, 32) && AT(ek_tuned_case, seconds_after, 40));
STRUCT(ek_tune_options, 152,
       AT(ek_tune_options, context, 0) && AT(ek_tune_options, workload, 8) &&
           AT(ek_tune_options, dtype, 16) && AT(ek_tune_options, seconds, 24) &&
           AT(ek_tune_options, output, 32) && AT(ek_tune_options, work, 40) &&
           AT(ek_tune_options, progress, 48) && AT(ek_tune_options, report, 56) &&
           AT(ek_tune_options, user_data, 64));
STRUCT(ek_text, 48, AT(ek_text, text, 0));
STRUCT(ek_view, 64,
       AT(ek_view, data, 0) && AT(ek_view, dtype, 8) && AT(ek_view, rank, 12) &&
           AT(ek_view, shape, 16) && AT(ek_view, strides, 24) && AT(ek_view, flags, 32) &&
           AT(ek_view, offset, 40));
_Static_assert(EK_NO_TRANSPOSE == 0 && EK_TRANSPOSE == 1 && EK_CONJUGATE_TRANSPOSE == 2,
               "a constant");
_Static_assert(EK_LOWER == 0 && EK_UPPER == 1, "a constant");
_Static_assert(EK_NON_UNIT == 0 && EK_UNIT == 1, "a constant");
_Static_assert(EK_LEFT == 0 && EK_RIGHT == 1, "a constant");
_Static_assert(EK_PASSED == 0 && EK_FAILED == 1 && EK_SKIPPED == 2, "a constant");
_Static_assert(EK_ORDER_AUTO == 0 && EK_ORDER_GREEDY == 1 && EK_ORDER_OPTIMAL == 2 &&
                   EK_ORDER_WRITTEN == 3,
               "a constant");
_Static_assert(EK_DTYPE_AUTO == 0 && EK_BOOL == 1 && EK_I8 == 2 && EK_I16 == 3 && EK_I32 == 4 &&
                   EK_I64 == 5 && EK_U8 == 6 && EK_U16 == 7 && EK_U32 == 8 && EK_U64 == 9 &&
                   EK_F16 == 10 && EK_BF16 == 11 && EK_F32 == 12 && EK_F64 == 13 && EK_C64 == 14 &&
                   EK_C128 == 15,
               "a constant");
_Static_assert(EK_OP_NEGATE == 1 && EK_OP_ABS == 2 && EK_OP_CONJUGATE == 3 && EK_OP_REAL == 4 &&
                   EK_OP_IMAGINARY == 5 && EK_OP_RELU == 6 && EK_OP_EXP == 16 && EK_OP_LOG == 17 &&
                   EK_OP_SQRT == 18 && EK_OP_SIN == 19 && EK_OP_COS == 20 && EK_OP_TANH == 21 &&
                   EK_OP_ERF == 22 && EK_OP_GELU == 23 && EK_OP_SILU == 24 && EK_OP_ADD == 64 &&
                   EK_OP_SUBTRACT == 65 && EK_OP_MULTIPLY == 66 && EK_OP_DIVIDE == 67 &&
                   EK_OP_POWER == 68 && EK_OP_MINIMUM == 69 && EK_OP_MAXIMUM == 70 &&
                   EK_OP_EQUAL == 96 && EK_OP_NOT_EQUAL == 97 && EK_OP_LESS == 98 &&
                   EK_OP_LESS_EQUAL == 99 && EK_OP_GREATER == 100 && EK_OP_GREATER_EQUAL == 101,
               "a constant");
_Static_assert(EK_REDUCE_SUM == 1 && EK_REDUCE_PRODUCT == 2 && EK_REDUCE_MIN == 3 &&
                   EK_REDUCE_MAX == 4 && EK_REDUCE_MEAN == 5,
               "a constant");
_Static_assert(EK_OK == 0 && EK_ERROR_ARGUMENT == 1 && EK_ERROR_SPEC == 2 && EK_ERROR_SHAPE == 3 &&
                   EK_ERROR_DTYPE == 4 && EK_ERROR_OVERFLOW == 5 && EK_ERROR_MEMORY == 6 &&
                   EK_ERROR_UNSUPPORTED == 7 && EK_ERROR_BACKEND == 8 && EK_CANCELLED == 9 &&
                   EK_ERROR_FILE == 10,
               "a constant");
_Static_assert(EK_READ == 1 && EK_WRITE_ONLY == 2 && EK_READ_WRITE == 3 && EK_SHARE == 4,
               "a constant");
_Static_assert(EK_ABSENT == 0 && EK_STALE == 1 && EK_CURRENT == 2, "a constant");
_Static_assert(EK_CONJUGATED == 1 && EK_ON_DEVICE == 2 && EK_MANAGED == 4 && EK_ELLIPSIS == -1 &&
                   EK_MAX_RANK == 64 && EK_MAX_THRESHOLD_PATH == 8,
               "a constant");

typedef void (*ek_parallel_for_fn)(void *user_data, int32_t count,
                                   void (*task)(void *argument, int32_t index), void *argument);
typedef bool (*ek_progress_fn)(void *user_data, double fraction_done);
typedef void (*ek_log_fn)(void *user_data, const char *message);

ek_status ek_blas_asum(const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_nrm2(const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_iamax(const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_dot(const ek_view *, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_dotc(const ek_view *, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_axpy(ek_factor, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_copy(const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_scal(ek_factor, const ek_view *, const ek_options *);
ek_status ek_blas_swap(const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_gemv(ek_transposition, ek_factor, const ek_view *, const ek_view *, ek_factor,
                       const ek_view *, const ek_options *);
ek_status ek_blas_ger(ek_factor, const ek_view *, const ek_view *, const ek_view *,
                      const ek_options *);
ek_status ek_blas_gbmv(ek_transposition, int64_t, int64_t, ek_factor, const ek_view *,
                       const ek_view *, ek_factor, const ek_view *, const ek_options *);
ek_status ek_blas_pack_band(int64_t, int64_t, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_blas_gemm(ek_transposition, ek_transposition, ek_factor, const ek_view *,
                       const ek_view *, ek_factor, const ek_view *, const ek_options *);
ek_status ek_blas_gemm_batched(ek_transposition, ek_transposition, ek_factor, const ek_view *,
                               const ek_view *, ek_factor, const ek_view *, const ek_options *);
ek_status ek_blas_syrk(ek_triangle, ek_transposition, ek_factor, const ek_view *, ek_factor,
                       const ek_view *, const ek_options *);
ek_status ek_blas_herk(ek_triangle, ek_transposition, ek_factor, const ek_view *, ek_factor,
                       const ek_view *, const ek_options *);
ek_status ek_blas_trsm(ek_side, ek_triangle, ek_transposition, ek_diagonal, ek_factor,
                       const ek_view *, const ek_view *, const ek_options *);
ek_status ek_check(const ek_check_options *, ek_check_totals *);
ek_status ek_context_create(const ek_context_options *, ek_context **context);
void ek_context_destroy(ek_context *);
ek_status ek_context_set_threads(ek_context *, int32_t);
ek_status ek_context_get_threads(ek_context *, int32_t *);
ek_status ek_einsum(const char *, int32_t, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_einsum_labels(const ek_label_spec *, int32_t, const ek_view *, const ek_view *,
                           const ek_options *);
ek_status ek_dot_general(const ek_dot_axes *, const ek_view *, const ek_view *, const ek_view *,
                         const ek_options *);
ek_status ek_matmul(const ek_view *, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_list_backends(ek_backend_info *, int32_t, int32_t *);
ek_status ek_list_devices(ek_device_info *, int32_t, int32_t *);
ek_status ek_context_get_device(ek_context *, ek_device_info *);
ek_status ek_context_wait(ek_context *);
ek_status ek_context_get_queue(ek_context *, void **queue);
ek_status ek_context_join_queue(ek_context *, void *);
ek_status ek_context_get_counters(ek_context *, ek_counters *);
ek_status ek_context_measure_roofline(ek_context *, ek_dtype, int64_t, ek_roofline *);
size_t ek_dtype_size(ek_dtype);
const char *ek_dtype_name(ek_dtype);
ek_status ek_dtype_from_name(const char *, ek_dtype *);
ek_dtype ek_dtype_promote(ek_dtype, ek_dtype);
void ek_expr_destroy(ek_expr *);
ek_status ek_expr_view(const ek_view *, void (*)(void *), void *, ek_expr **expr);
ek_status ek_expr_number(ek_scalar, ek_expr **expr);
ek_status ek_expr_placeholder(ek_dtype, int32_t, const int64_t *, ek_expr **expr);
ek_status ek_expr_pack(const ek_view *, int32_t, ek_dtype, const ek_options *, ek_expr **expr);
ek_status ek_extent_named(const char *, int64_t *);
ek_status ek_extent_multiply(int64_t, int64_t, int64_t *);
bool ek_extent_is_named(int64_t);
ek_text ek_format_extent(int64_t);
ek_status ek_expr_unary(ek_op, ek_expr *, ek_expr **expr);
ek_status ek_expr_binary(ek_op, ek_expr *, ek_expr *, ek_expr **expr);
ek_status ek_expr_where(ek_expr *, ek_expr *, ek_expr *, ek_expr **expr);
ek_status ek_expr_cast(ek_expr *, ek_dtype, ek_expr **expr);
ek_status ek_expr_reduce(ek_reduction, ek_expr *, int32_t, const int32_t *, bool, ek_expr **expr);
ek_status ek_expr_matmul(ek_expr *, ek_expr *, ek_dtype, ek_expr **expr);
ek_status ek_expr_dot_general(const ek_dot_axes *, ek_expr *, ek_expr *, ek_dtype, ek_expr **expr);
ek_status ek_expr_einsum(const char *, int32_t, ek_expr *const *, ek_dtype, ek_expr **expr);
ek_status ek_expr_einsum_labels(const ek_label_spec *, int32_t, ek_expr *const *, ek_dtype,
                                ek_expr **expr);
ek_status ek_expr_transpose(ek_expr *, const int32_t *, ek_expr **expr);
ek_status ek_expr_reshape(ek_expr *, int32_t, const int64_t *, ek_expr **expr);
ek_status ek_expr_broadcast(ek_expr *, int32_t, const int64_t *, ek_expr **expr);
ek_status ek_expr_slice(ek_expr *, int32_t, int64_t, int64_t, int64_t, ek_expr **expr);
ek_status ek_expr_index(ek_expr *, int32_t, int64_t, ek_expr **expr);
ek_status ek_expr_element(ek_expr *, const int64_t *, ek_expr **expr);
ek_status ek_expr_flat_element(ek_expr *, int64_t, ek_expr **expr);
ek_status ek_expr_diagonal(ek_expr *, int64_t, int32_t, int32_t, ek_expr **expr);
ek_status ek_expr_squeeze(ek_expr *, int32_t, ek_expr **expr);
ek_status ek_expr_unsqueeze(ek_expr *, int32_t, ek_expr **expr);
ek_status ek_expr_shape(const ek_expr *, ek_shape *);
ek_status ek_expr_get_info(const ek_expr *, const ek_options *, ek_expr_info *);
ek_status ek_expr_evaluate(const ek_expr *, const ek_view *, const ek_options *);
ek_status ek_expr_to_tensor(const ek_expr *, const ek_options *, ek_tensor **tensor);
ek_status ek_function_create(ek_expr *, int32_t, ek_expr *const *, const ek_options *,
                             ek_function **function);
void ek_function_destroy(ek_function *);
ek_status ek_function_shape(const ek_function *, const ek_view *, ek_shape *);
ek_status ek_function_get_info(const ek_function *, const ek_view *, ek_expr_info *);
ek_status ek_function_call(ek_function *, const ek_view *, const ek_view *, const ek_options *);
ek_status ek_context_set_param(ek_context *, const char *, int64_t);
ek_status ek_context_set_params(ek_context *, const char *);
ek_status ek_context_get_param(ek_context *, const char *, int64_t *);
ek_status ek_context_list_params(ek_context *, ek_param_info *, int32_t, int32_t *);
ek_status ek_context_declare_param(ek_context *, const char *, const char *, int64_t, int64_t,
                                   int64_t);
ek_status ek_context_load_tuning(ek_context *, const char *);
ek_status ek_einsum_plan(const char *, int32_t, const ek_view *, const ek_view *,
                         const ek_options *, ek_plan **plan);
ek_status ek_einsum_labels_plan(const ek_label_spec *, int32_t, const ek_view *, const ek_view *,
                                const ek_options *, ek_plan **plan);
ek_status ek_dot_general_plan(const ek_dot_axes *, const ek_view *, const ek_view *,
                              const ek_view *, const ek_options *, ek_plan **plan);
ek_status ek_matmul_plan(const ek_view *, const ek_view *, const ek_view *, const ek_options *,
                         ek_plan **plan);
ek_status ek_plan_run(const ek_plan *, const void *const *, void *, const ek_options *);
void ek_plan_destroy(ek_plan *);
ek_status ek_plan_get_info(const ek_plan *, ek_plan_info *);
ek_status ek_plan_list_steps(const ek_plan *, ek_plan_step *, int32_t, int32_t *);
ek_status ek_plan_list_dimensions(const ek_plan *, ek_folded_dimension *, int32_t, int32_t *);
ek_status ek_plan_list_comparisons(const ek_plan *, ek_comparison *, int32_t, int32_t *);
ek_status ek_einsum_shape(const char *, int32_t, const ek_view *, ek_shape *);
ek_status ek_einsum_labels_shape(const ek_label_spec *, int32_t, const ek_view *, ek_shape *);
ek_status ek_dot_general_shape(const ek_dot_axes *, const ek_view *, const ek_view *, ek_shape *);
ek_status ek_matmul_shape(const ek_view *, const ek_view *, ek_shape *);
ek_status ek_shape_elements(const ek_shape *, int64_t *);
ek_status ek_shape_bytes(const ek_shape *, int64_t *);
ek_status ek_dot_general_sizes(const ek_dot_axes *, const ek_view *, const ek_view *, ek_dtype,
                               ek_dot_sizes *);
ek_status ek_bucket_length(int64_t, int64_t *);
const char *ek_last_error(void);
const char *ek_status_name(ek_status);
void ek_set_log_callback(ek_log_fn, void *);
ek_status ek_tensor_create(ek_dtype, int32_t, const int64_t *, ek_tensor **tensor);
ek_status ek_tensor_wrap(ek_context *, const ek_view *, void (*)(void *), void *,
                         ek_tensor **tensor);
void ek_tensor_destroy(ek_tensor *);
ek_view ek_tensor_view(const ek_tensor *);
ek_status ek_tensor_slice(const ek_tensor *, int32_t, int64_t, int64_t, int64_t, ek_tensor **view);
ek_status ek_tensor_transpose(const ek_tensor *, const int32_t *, ek_tensor **view);
ek_status ek_tensor_reshape(const ek_tensor *, int32_t, const int64_t *, ek_tensor **view);
ek_status ek_tensor_restride(const ek_tensor *, int32_t, const int64_t *, const int64_t *, int64_t,
                             ek_tensor **view);
ek_status ek_tensor_resize(ek_context *, ek_tensor *, int32_t, const int64_t *);
ek_status ek_fill(const ek_view *, ek_scalar, const ek_options *);
ek_status ek_tensor_access(ek_tensor *, ek_access, ek_view *);
ek_status ek_tensor_access_on(ek_context *, ek_tensor *, ek_access, ek_view *);
ek_status ek_tensor_get_state(const ek_tensor *, ek_copy_state *);
ek_status ek_tensor_get_state_on(ek_context *, const ek_tensor *, ek_copy_state *);
ek_status ek_tensor_drop(ek_tensor *);
ek_status ek_tensor_drop_on(ek_context *, ek_tensor *);
ek_status ek_tune(const ek_tune_options *);
ek_text ek_format_count(int64_t);
ek_text ek_format_bytes(int64_t);
ek_text ek_format_duration(double);
ek_text ek_format_rate(double, const char *);
const char *ek_version(void);
ek_status ek_allocate(size_t, void **memory);
void ek_free(void *);
