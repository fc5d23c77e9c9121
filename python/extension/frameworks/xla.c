/* A call has dense row-major buffers, and the attributes "equation", "memory_limit" and "wanted".
 */
#include "xla.h"

#include "environments.h"
#include "xla_abi.h"

enum { EQUATION, MEMORY_LIMIT, WANTED, ATTRIBUTES };

static xla_error *fail(const xla_frame *frame, ek_status status, const char *message) {
    const int code = status == EK_ERROR_MEMORY                     ? XLA_RESOURCE_EXHAUSTED
                     : exception_for(status) == PyExc_RuntimeError ? XLA_INTERNAL
                                                                   : XLA_INVALID_ARGUMENT;
    return frame->api->create_error(
        &(xla_error_request){sizeof(xla_error_request), NULL, message, code});
}

/* The library refuses a type that is left at 0. */
static ek_view view_of(const xla_buffer *buffer, uint64_t flags) {
    static const ek_dtype dtypes[] = {
        [XLA_PRED] = EK_BOOL, [XLA_S8] = EK_I8,   [XLA_S16] = EK_I16,   [XLA_S32] = EK_I32,
        [XLA_S64] = EK_I64,   [XLA_U8] = EK_U8,   [XLA_U16] = EK_U16,   [XLA_U32] = EK_U32,
        [XLA_U64] = EK_U64,   [XLA_F16] = EK_F16, [XLA_BF16] = EK_BF16, [XLA_F32] = EK_F32,
        [XLA_F64] = EK_F64,   [XLA_C64] = EK_C64, [XLA_C128] = EK_C128};
    ek_view view =
        ek_dense(buffer->data, buffer->dtype <= XLA_C128 ? dtypes[buffer->dtype] : EK_DTYPE_AUTO,
                 (int32_t)buffer->rank, buffer->extents);
    view.flags = flags;
    return view;
}

static bool has_our_attributes(const xla_frame *frame) {
    const xla_attributes *const all = &frame->attributes;
    if (all->count != ATTRIBUTES || all->kinds[EQUATION] != XLA_STRING_ATTRIBUTE ||
        all->kinds[MEMORY_LIMIT] != XLA_SCALAR_ATTRIBUTE ||
        all->kinds[WANTED] != XLA_ARRAY_ATTRIBUTE)
        return false;
    const xla_scalar *const limit = all->values[MEMORY_LIMIT];
    const xla_array *const wanted = all->values[WANTED];
    return limit->dtype == XLA_S64 && wanted->dtype == XLA_S64 &&
           wanted->count == (size_t)frame->results.count;
}

static xla_error *execute(const xla_frame *frame, ek_options options, uint64_t flags) {
    if (!has_our_attributes(frame))
        return fail(frame, EK_ERROR_ARGUMENT, "the attributes are not those of einkern.jax");
    void *const *const attributes = frame->attributes.values;
    const xla_string *const text = attributes[EQUATION];
    const int32_t given = (int32_t)frame->arguments.count, wanted = (int32_t)frame->results.count;
    ek_view *const views = malloc((size_t)(given + 1 + wanted) * sizeof *views + text->length + 1);
    if (!views)
        return fail(frame, EK_ERROR_MEMORY, "out of memory for a list of tensors");
    ek_view *const results = views + given + 1;
    char *const equation = memcpy(results + wanted, text->bytes, text->length);
    equation[text->length] = '\0';
    for (int32_t i = 0; i < given; i++)
        views[i] = view_of(frame->arguments.buffers[i], flags);
    for (int32_t i = 0; i < wanted; i++)
        results[i] = view_of(frame->results.buffers[i], flags);
    options.memory_limit = *(const int64_t *)((const xla_scalar *)attributes[MEMORY_LIMIT])->value;
    const char *message;
    const ek_status status =
        make_environments(&(environments){equation, views, given, results,
                                          ((const xla_array *)attributes[WANTED])->values, wanted},
                          &options, &message);
    free(views);
    return status == EK_OK ? NULL : fail(frame, status, message);
}

static bool describes_itself(const xla_frame *frame) {
    if (!frame->extension || frame->extension->type != XLA_METADATA_EXTENSION)
        return false;
    xla_metadata *const metadata = frame->extension->metadata;
    metadata->version =
        (xla_version){sizeof(xla_version), NULL, XLA_MAJOR_VERSION, XLA_MINOR_VERSION};
    metadata->traits = 0;
    return true;
}

static xla_error *handle_on_cpu(xla_frame *frame) {
    return describes_itself(frame) ? NULL : execute(frame, (ek_options){0}, 0);
}

static xla_error *handle_on_cuda(xla_frame *frame) {
    if (describes_itself(frame))
        return NULL;
    xla_stream_request stream = {sizeof stream, NULL, frame->execution, NULL};
    xla_ordinal_request device = {sizeof device, NULL, frame->execution, 0};
    xla_error *error = frame->api->get_stream(&stream);
    if (error || (error = frame->api->get_ordinal(&device)))
        return error;
    ek_options options = {.queue = queue_of_stream(stream.stream)};
    const ek_status status = find_cuda_context(device.ordinal, &options.context);
    return status == EK_OK ? execute(frame, options, EK_ON_DEVICE)
                           : fail(frame, status, ek_last_error());
}

PyObject *py_xla_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("{sN sN}", "cpu", PyCapsule_New((void *)handle_on_cpu, NULL, NULL), "CUDA",
                         PyCapsule_New((void *)handle_on_cuda, NULL, NULL));
}
