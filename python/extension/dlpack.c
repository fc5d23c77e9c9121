/* Importing and exporting tensors through DLPack 1's ABI. numpy.from_dlpack() would do for host
 * memory, except that it refuses bfloat16. */
#include "dlpack.h"

#include "operands.h"
#include "tensor.h"

enum {
    DEVICE_CPU = 1,
    DEVICE_CUDA,
    DEVICE_CUDA_HOST,
    DEVICE_ROCM_HOST = 11,
    DEVICE_CUDA_MANAGED = 13
};
enum { CODE_INT, CODE_UINT, CODE_FLOAT, CODE_BFLOAT = 4, CODE_COMPLEX, CODE_BOOL };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

typedef struct tensor {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* in elements; without strides it is dense and row-major */
    uint64_t byte_offset;
} tensor;

#define LEGACY_NAME "dltensor"
#define VERSIONED_NAME "dltensor_versioned"

/* What a capsule of each name holds. */
typedef struct legacy_export {
    tensor tensor;
    void *manager;
    void (*deleter)(struct legacy_export *self);
} legacy_export;

typedef struct versioned_export {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct versioned_export *self);
    uint64_t flags;
    tensor tensor;
} versioned_export;

static const uint8_t codes[] = {
    [EK_BOOL] = CODE_BOOL, [EK_I8] = CODE_INT,      [EK_I16] = CODE_INT,      [EK_I32] = CODE_INT,
    [EK_I64] = CODE_INT,   [EK_U8] = CODE_UINT,     [EK_U16] = CODE_UINT,     [EK_U32] = CODE_UINT,
    [EK_U64] = CODE_UINT,  [EK_F16] = CODE_FLOAT,   [EK_BF16] = CODE_BFLOAT,  [EK_F32] = CODE_FLOAT,
    [EK_F64] = CODE_FLOAT, [EK_C64] = CODE_COMPLEX, [EK_C128] = CODE_COMPLEX,
};

static bool read_view(const tensor *source, ek_view *view) {
    if (source->rank < 0 || source->rank > EK_MAX_RANK)
        return RAISE(PyExc_ValueError, "the tensor has %d axes, and the most is %d",
                     (int)source->rank, EK_MAX_RANK);
    for (ek_dtype dtype = EK_BOOL; dtype < Py_ARRAY_LENGTH(codes); dtype++)
        if (source->code == codes[dtype] && source->bits == 8 * ek_dtype_size(dtype) &&
            source->lanes == 1) {
            *view = ek_strided(source->data ? source->data + source->byte_offset : NULL, dtype,
                               source->rank, source->shape, source->strides);
            return true;
        }
    return RAISE(PyExc_TypeError, "einkern cannot contract DLPack's type %d of %d bits",
                 source->code, source->bits * source->lanes);
}

static PyObject *import(const tensor *source, bool writeable, const char *backend,
                        PyObject *capsule) {
    ek_view view;
    if (!read_view(source, &view))
        return NULL;
    switch (source->device_type) {
    case DEVICE_CPU:
    case DEVICE_CUDA_HOST:
    case DEVICE_ROCM_HOST: return array_over(&view, writeable, capsule);
    case DEVICE_CUDA:
    case DEVICE_CUDA_MANAGED:
        view.flags = EK_ON_DEVICE;
        if (backend)
            return Py_BuildValue("NO", wrap_view(&view, backend, capsule),
                                 writeable ? Py_True : Py_False);
        /* fall through */
    default:
        return PyErr_Format(
            PyExc_TypeError,
            "the tensor is on DLPack's device type %d: move it to the CPU or to CUDA first",
            (int)source->device_type);
    }
}

/* The capsule is kept unconsumed, so that its own destructor gives the tensor back. A legacy
 * capsule cannot say whether its tensor may be written, so that tensor is taken to be read-only. */
PyObject *py_from_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    const char *backend;
    if (!PyArg_ParseTuple(args, "Oz", &capsule, &backend))
        return NULL;
    if (PyCapsule_IsValid(capsule, LEGACY_NAME)) {
        const legacy_export *const legacy = PyCapsule_GetPointer(capsule, LEGACY_NAME);
        return import(&legacy->tensor, false, backend, capsule);
    }
    const versioned_export *const versioned = PyCapsule_GetPointer(capsule, VERSIONED_NAME);
    if (!versioned)
        return NULL;
    if (versioned->major != 1)
        return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
    return import(&versioned->tensor, !(versioned->flags & (FLAG_READ_ONLY | FLAG_COPIED)), backend,
                  capsule);
}

/* An export's manager is the handle of its tensor. A consumer may call the deleter from any thread,
 * even after Python has been finalised. */
static void delete_export(void *export, PyObject *manager) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(manager);
        PyGILState_Release(state);
    }
    free(export);
}

static void delete_legacy(legacy_export *export) {
    delete_export(export, export->manager);
}

static void delete_versioned(versioned_export *export) {
    delete_export(export, export->manager);
}

/* A consumer renames the capsule and calls the deleter itself, so only an unconsumed one is deleted
 * here. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY_NAME))
        delete_legacy(PyCapsule_GetPointer(capsule, LEGACY_NAME));
    else if (PyCapsule_IsValid(capsule, VERSIONED_NAME))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED_NAME));
}

PyObject *py_to_dlpack(PyObject *object, PyObject *args) {
    const char *backend;
    int device, is_versioned, is_copy, is_read_only;
    ek_view view;
    if (!PyArg_ParseTuple(args, "zippp", &backend, &device, &is_versioned, &is_copy,
                          &is_read_only) ||
        !access_tensor((handle *)object, device < 0, backend, EK_SHARE, &view))
        return NULL;
    /* Consumers are known to ignore byte_offset, so the pointer is to the first element. */
    const int64_t size = (int64_t)ek_dtype_size(view.dtype);
    const tensor described = {.data = view.data ? (char *)view.data + view.offset * size : NULL,
                              .device_type = device < 0 ? DEVICE_CPU : DEVICE_CUDA,
                              .device_id = device < 0 ? 0 : device,
                              .rank = view.rank,
                              .code = codes[view.dtype],
                              .bits = (uint8_t)(8 * size),
                              .lanes = 1,
                              .shape = (int64_t *)view.shape,
                              .strides = (int64_t *)view.strides};
    union {
        legacy_export legacy;
        versioned_export versioned;
    } *const export = malloc(sizeof *export);
    if (!export)
        return PyErr_NoMemory();
    const uint64_t flags = (is_copy ? FLAG_COPIED : 0) | (is_read_only ? FLAG_READ_ONLY : 0);
    if (is_versioned)
        export->versioned = (versioned_export){1, 0, object, delete_versioned, flags, described};
    else
        export->legacy = (legacy_export){described, object, delete_legacy};
    PyObject *const capsule =
        PyCapsule_New(export, is_versioned ? VERSIONED_NAME : LEGACY_NAME, destroy_capsule);
    if (capsule)
        Py_INCREF(object);
    else
        free(export);
    return capsule;
}
