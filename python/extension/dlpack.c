/* Other libraries' tensors as NumPy arrays over the same memory.
 *
 * numpy.from_dlpack() would do, but that it refuses bfloat16. The structs are DLPack 1's ABI. */
#include "dlpack.h"

#include "operands.h"

enum { DEVICE_CPU = 1, DEVICE_CUDA_HOST = 3, DEVICE_ROCM_HOST = 11 };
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

/* What a capsule named "dltensor" holds. */
typedef struct legacy_export {
    tensor tensor;
    void *manager;
    void (*deleter)(struct legacy_export *self);
} legacy_export;

/* What one named "dltensor_versioned" holds. */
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

static PyArray_Descr *descr_of_tensor(const tensor *source) {
    for (ek_dtype dtype = EK_BOOL; dtype < Py_ARRAY_LENGTH(codes); dtype++)
        if (source->code == codes[dtype] && source->bits == 8 * ek_dtype_size(dtype) &&
            source->lanes == 1)
            return descr_of(dtype);
    PyErr_Format(PyExc_TypeError, "einkern cannot contract DLPack's type %d of %d bits",
                 source->code, source->bits * source->lanes);
    return NULL;
}

static PyObject *array_over(const tensor *source, bool writeable) {
    if (source->device_type != DEVICE_CPU && source->device_type != DEVICE_CUDA_HOST &&
        source->device_type != DEVICE_ROCM_HOST)
        return PyErr_Format(PyExc_TypeError, "the tensor is on a device: move it to the CPU first");
    if (source->rank < 0 || source->rank > EK_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "the tensor has %d axes, and the most is %d",
                            (int)source->rank, EK_MAX_RANK);
    npy_intp shape[EK_MAX_RANK], strides[EK_MAX_RANK];
    bool empty = false;
    for (int axis = 0; axis < source->rank; axis++) {
        shape[axis] = (npy_intp)source->shape[axis];
        strides[axis] = source->strides ? (npy_intp)source->strides[axis] * (source->bits / 8) : 0;
        empty |= shape[axis] == 0;
    }
    if (!source->data && !empty)
        return PyErr_Format(PyExc_ValueError, "the tensor has no data");
    PyArray_Descr *const descr = descr_of_tensor(source);
    if (!descr)
        return NULL;
    if (empty)
        return PyArray_Empty(source->rank, shape, descr, false);
    return PyArray_NewFromDescr(
        &PyArray_Type, descr, source->rank, shape, source->strides ? strides : NULL,
        source->data + source->byte_offset, writeable ? NPY_ARRAY_WRITEABLE : 0, NULL);
}

/* The legacy form cannot say whether it may be written, so it may not. */
static PyObject *array_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        const legacy_export *const legacy = PyCapsule_GetPointer(capsule, "dltensor");
        return array_over(&legacy->tensor, false);
    }
    const versioned_export *const versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (!versioned)
        return NULL;
    if (versioned->major != 1)
        return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
    return array_over(&versioned->tensor, !(versioned->flags & (FLAG_READ_ONLY | FLAG_COPIED)));
}

/* The array keeps the capsule, unconsumed: its own destructor then gives the tensor back. */
PyObject *py_from_dlpack(PyObject *Py_UNUSED(module), PyObject *capsule) {
    PyObject *array = array_in(capsule);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(capsule)) < 0)
        Py_CLEAR(array);
    return array;
}
