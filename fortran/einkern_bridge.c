/* The part of the Fortran module that needs C: reading an array's descriptor, and filling in
 * ek_options. Only einkern.f90 calls it. It must be compiled against the ISO_Fortran_binding.h of
 * the compiler that compiles the module, since each lays descriptors out in its own way. */
#include <ISO_Fortran_binding.h>
#include <einkern/einkern.h>

/* These constants and structs have twins in einkern.f90. */
enum { MAX_RANK = 15 };
typedef enum array_fault {
    NO_FAULT,
    WRONG_TYPE,
    ASSUMED_SIZE,
    BROKEN_STRIDE,
    HIGH_RANK
} array_fault;

typedef struct fortran_array {
    void *data; /* its first element, which a negative stride makes other than the lowest */
    int32_t dtype, rank, fault;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
} fortran_array;

typedef struct fortran_options {
    ek_context *context;
    double alpha[2], beta[2]; /* real, imaginary */
    int64_t memory_limit;
    double effort;
} fortran_options;

typedef struct fortran_plan_info {
    int64_t flops, workspace_bytes, intermediate_bytes, slices;
    int32_t threads;
} fortran_plan_info;

void ek_fortran_describe(const CFI_cdesc_t *descriptor, fortran_array *array);
ek_status ek_fortran_einsum(const char *spec, int32_t count, const ek_view *views,
                            const fortran_options *options, ek_plan **plan);
ek_status ek_fortran_run(const ek_plan *plan, const void *const *inputs, void *output,
                         const fortran_options *options);
ek_status ek_fortran_plan_info(const ek_plan *plan, fortran_plan_info *summary);
ek_status ek_fortran_context(const char *backend, const char *params, int32_t threads,
                             ek_context **context);
size_t ek_fortran_last_error(char *message, size_t capacity);

static ek_dtype dtype_of(CFI_type_t type) {
    switch (type) {
    case CFI_type_float: return EK_F32;
    case CFI_type_double: return EK_F64;
    case CFI_type_float_Complex: return EK_C64;
    case CFI_type_double_Complex: return EK_C128;
    default: return EK_DTYPE_AUTO;
    }
}

/* Axes keep Fortran's order, so labels do too. A stride that is never taken is set to 0, so that
 * arrays which lie alike have equal descriptions. */
static array_fault read_axes(const CFI_cdesc_t *descriptor, fortran_array *array) {
    const int64_t element_bytes = (int64_t)descriptor->elem_len;
    bool is_empty = false;
    for (int axis = 0; axis < array->rank; axis++) {
        const CFI_index_t extent = descriptor->dim[axis].extent;
        if (extent == -1 && axis == array->rank - 1) {
            return ASSUMED_SIZE;
        }
        /* gfortran gives the empty section 5:1 an extent of -3. So 5:3 on the last axis cannot be
         * told from an assumed size, and is refused above. */
        array->shape[axis] = extent < 0 ? 0 : extent;
        is_empty |= extent <= 0;
    }
    for (int axis = 0; axis < array->rank; axis++) {
        const int64_t bytes = is_empty || array->shape[axis] == 1 ? 0 : descriptor->dim[axis].sm;
        if (bytes % element_bytes != 0) {
            return BROKEN_STRIDE;
        }
        array->strides[axis] = bytes / element_bytes;
    }
    return NO_FAULT;
}

void ek_fortran_describe(const CFI_cdesc_t *descriptor, fortran_array *array) {
    *array = (fortran_array){.data = descriptor->base_addr, .dtype = dtype_of(descriptor->type)};
    const int32_t rank = (unsigned char)descriptor->rank;
    if (array->dtype == EK_DTYPE_AUTO) {
        array->fault = WRONG_TYPE;
    } else if (rank > MAX_RANK) {
        array->fault = HIGH_RANK;
    } else {
        array->rank = rank;
        array->fault = read_axes(descriptor, array);
    }
}

static ek_options options_of(const fortran_options *options) {
    return (ek_options){.context = options->context,
                        .alpha = ek_complex(options->alpha[0], options->alpha[1]),
                        .beta = ek_complex(options->beta[0], options->beta[1]),
                        .memory_limit = options->memory_limit,
                        .effort = options->effort};
}

/* The output's view follows those of the `count` inputs. Given a `plan`, it only makes that. */
ek_status ek_fortran_einsum(const char *spec, int32_t count, const ek_view *views,
                            const fortran_options *options, ek_plan **plan) {
    const ek_options all = options_of(options);
    return plan ? ek_einsum_plan(spec, count, views, views + count, &all, plan)
                : ek_einsum(spec, count, views, views + count, &all);
}

ek_status ek_fortran_run(const ek_plan *plan, const void *const *inputs, void *output,
                         const fortran_options *options) {
    if (!options) {
        return ek_plan_run(plan, inputs, output, NULL);
    }
    const ek_options all = options_of(options);
    return ek_plan_run(plan, inputs, output, &all);
}

ek_status ek_fortran_plan_info(const ek_plan *plan, fortran_plan_info *summary) {
    ek_plan_info info = {0};
    const ek_status status = ek_plan_get_info(plan, &info);
    *summary = (fortran_plan_info){.flops = info.flops,
                                   .workspace_bytes = (int64_t)info.workspace_bytes,
                                   .intermediate_bytes = info.intermediate_bytes,
                                   .slices = info.slices > 1 ? info.slices : 1,
                                   .threads = info.threads};
    return status;
}

/* An empty text stands for the default. */
ek_status ek_fortran_context(const char *backend, const char *params, int32_t threads,
                             ek_context **context) {
    const ek_context_options options = {.backend = *backend ? backend : NULL,
                                        .params = *params ? params : NULL,
                                        .threads = threads};
    return ek_context_create(&options, context);
}

/* Copies as much as fits, with no terminator, and returns how much that is. */
size_t ek_fortran_last_error(char *message, size_t capacity) {
    const char *text = ek_last_error();
    size_t length = 0;
    for (; length < capacity && text[length]; length++) {
        message[length] = text[length];
    }
    return length;
}
