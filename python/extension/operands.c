/* NumPy's arrays as the library's views. */
#include "operands.h"

#include "tensor.h"

static const int type_numbers[] = {
    [EK_BOOL] = NPY_BOOL,   [EK_I8] = NPY_INT8,       [EK_I16] = NPY_INT16,
    [EK_I32] = NPY_INT32,   [EK_I64] = NPY_INT64,     [EK_U8] = NPY_UINT8,
    [EK_U16] = NPY_UINT16,  [EK_U32] = NPY_UINT32,    [EK_U64] = NPY_UINT64,
    [EK_F16] = NPY_FLOAT16, [EK_BF16] = NPY_NOTYPE,   [EK_F32] = NPY_FLOAT32,
    [EK_F64] = NPY_FLOAT64, [EK_C64] = NPY_COMPLEX64, [EK_C128] = NPY_COMPLEX128,
};

static bool is_bfloat16(const PyArray_Descr *descr) {
    const char *const name = descr->typeobj->tp_name, *const dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, "bfloat16") == 0 && PyDataType_ELSIZE(descr) == 2;
}

ek_dtype dtype_of(const PyArray_Descr *descr) {
    switch (descr->type_num) {
    case NPY_BOOL: return EK_BOOL;
    case NPY_BYTE: return EK_I8;
    case NPY_SHORT: return EK_I16;
    case NPY_INT: return EK_I32;
    case NPY_LONG: return sizeof(long) == 8 ? EK_I64 : EK_I32;
    case NPY_LONGLONG: return EK_I64;
    case NPY_UBYTE: return EK_U8;
    case NPY_USHORT: return EK_U16;
    case NPY_UINT: return EK_U32;
    case NPY_ULONG: return sizeof(long) == 8 ? EK_U64 : EK_U32;
    case NPY_ULONGLONG: return EK_U64;
    case NPY_HALF: return EK_F16;
    case NPY_FLOAT: return EK_F32;
    case NPY_DOUBLE: return EK_F64;
    case NPY_CFLOAT: return EK_C64;
    case NPY_CDOUBLE: return EK_C128;
    default: return is_bfloat16(descr) ? EK_BF16 : EK_DTYPE_AUTO;
    }
}

int read_dtype(PyObject *descr, void *address) {
    *(ek_dtype *)address =
        PyArray_DescrCheck(descr) ? dtype_of((PyArray_Descr *)descr) : EK_DTYPE_AUTO;
    return true;
}

static PyArray_Descr *import_bfloat16(void) {
    PyObject *const package = PyImport_ImportModule("ml_dtypes");
    if (!package) {
        if (PyErr_ExceptionMatches(PyExc_ModuleNotFoundError))
            PyErr_SetString(PyExc_TypeError, "NumPy has no bfloat16: pip install ml_dtypes");
        return NULL;
    }
    PyObject *const type = PyObject_GetAttrString(package, "bfloat16");
    PyArray_Descr *descr = NULL;
    if (type)
        PyArray_DescrConverter(type, &descr);
    Py_XDECREF(type);
    Py_DECREF(package);
    return descr;
}

PyArray_Descr *descr_of(ek_dtype dtype) {
    return dtype == EK_BF16 ? import_bfloat16() : PyArray_DescrFromType(type_numbers[dtype]);
}

int read_extents(PyObject *sequence, void *address) {
    extents *const list = address;
    PyArray_Dims read = {0};
    if (!PyArray_IntpConverter(sequence, &read))
        return false;
    list->rank = read.len;
    for (int axis = 0; axis < read.len; axis++)
        list->values[axis] = read.ptr[axis];
    PyDimMem_FREE(read.ptr);
    return true;
}

PyObject *tuple_of(int count, const int64_t *values) {
    npy_intp items[EK_MAX_RANK];
    for (int i = 0; i < count; i++)
        items[i] = (npy_intp)values[i];
    return PyArray_IntTupleFromIntp(count, items);
}

PyObject *array_over(const ek_view *view, bool writeable, PyObject *owner) {
    npy_intp shape[EK_MAX_RANK], strides[EK_MAX_RANK];
    bool empty = false;
    for (int axis = 0; axis < view->rank; axis++) {
        shape[axis] = (npy_intp)view->shape[axis];
        strides[axis] = view->strides
                            ? (npy_intp)(view->strides[axis] * (int64_t)ek_dtype_size(view->dtype))
                            : 0;
        empty |= shape[axis] == 0;
    }
    if (!view->data && !empty)
        return PyErr_Format(PyExc_ValueError, "the tensor has no data");
    PyArray_Descr *const descr = descr_of(view->dtype);
    if (!descr || empty)
        return descr ? PyArray_Empty(view->rank, shape, descr, false) : NULL;
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, descr, view->rank, shape,
                                           view->strides ? strides : NULL, view->data,
                                           writeable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) < 0)
        Py_CLEAR(array);
    return array;
}

bool reserve_operands(operands *tensors, Py_ssize_t count) {
    if (count >= INT32_MAX)
        return RAISE(PyExc_ValueError, "%zd operands are too many", count);
    tensors->count = (int32_t)count;
    tensors->views = tensors->few_views;
    tensors->axes = tensors->few_axes;
    if (count < FEW_VIEWS)
        return true;
    ek_view *const views = PyMem_Malloc((size_t)(count + 1) * (sizeof(ek_view) + sizeof(axes)));
    if (!views)
        return RAISE(PyExc_MemoryError, "out of memory for %zd operands", count);
    tensors->views = views;
    tensors->axes = (axes *)(views + count + 1);
    return true;
}

void release_operands(operands *tensors) {
    if (tensors->views != tensors->few_views)
        PyMem_Free(tensors->views);
}

/* False, with nothing raised, if the library has no view for this layout. A stride that is never
 * stepped along becomes 0, whatever NumPy has left in it. */
static bool set_view(operands *tensors, int32_t index, void *data, const PyArray_Descr *descr,
                     int rank, const npy_intp *shape, const npy_intp *byte_strides) {
    const ek_dtype dtype = dtype_of(descr);
    if (dtype == EK_DTYPE_AUTO || !PyArray_ISNBO(descr->byteorder))
        return false;
    const npy_intp size = PyDataType_ELSIZE(descr); /* a power of two */
    const int shift = __builtin_ctz((unsigned)size);
    axes *const own = &tensors->axes[index];
    for (int axis = 0; axis < rank; axis++) {
        const npy_intp stride = shape[axis] > 1 ? byte_strides[axis] : 0;
        if (stride & (size - 1))
            return false;
        own->shape[axis] = shape[axis];
        own->strides[axis] = stride >> shift;
    }
    tensors->views[index] = ek_strided(data, dtype, rank, own->shape, own->strides);
    return true;
}

/* own_operation() of _meaning.py, which gives None for a type that means only its numbers. */
static PyObject *judge;

PyObject *py_set_judge(PyObject *Py_UNUSED(module), PyObject *function) {
    Py_XSETREF(judge, Py_NewRef(function));
    Py_RETURN_NONE;
}

static bool is_plain_array(PyObject *object) {
    if (PyArray_CheckExact(object))
        return true;
    if (!judge || !PyArray_Check(object))
        return false;
    PyObject *const operation = PyObject_CallOneArg(judge, (PyObject *)Py_TYPE(object));
    const bool is_plain = operation == Py_None;
    Py_XDECREF(operation);
    PyErr_Clear();
    return is_plain;
}

bool view_in_place(operands *tensors, int32_t index, PyObject *object) {
    PyArrayObject *const array = (PyArrayObject *)object;
    return is_plain_array(object) && PyArray_ISALIGNED(array) &&
           set_view(tensors, index, PyArray_DATA(array), PyArray_DESCR(array), PyArray_NDIM(array),
                    PyArray_DIMS(array), PyArray_STRIDES(array));
}

bool view_output_in_place(operands *tensors, PyObject *object) {
    return view_in_place(tensors, tensors->count, object) &&
           PyArray_ISWRITEABLE((PyArrayObject *)object);
}

bool check_writeable(operands *tensors, PyObject *output) {
    return output_of(tensors)->flags & EK_MANAGED || view_output_in_place(tensors, output) ||
           RAISE(PyExc_ValueError, "the output is read-only");
}

static bool read_layout(operands *tensors, int32_t index, PyObject *layout) {
    PyArray_Descr *descr;
    PyArray_Dims shape = {0}, strides = {0};
    bool ok = PyArg_ParseTuple(layout, "O!O&O&", &PyArrayDescr_Type, &descr, PyArray_IntpConverter,
                               &shape, PyArray_IntpConverter, &strides);
    if (ok && (shape.len != strides.len ||
               !set_view(tensors, index, NULL, descr, shape.len, shape.ptr, strides.ptr)))
        ok = RAISE(PyExc_ValueError, "the library has no view for %R", layout);
    PyDimMem_FREE(shape.ptr);
    PyDimMem_FREE(strides.ptr);
    return ok;
}

bool read_operand(operands *tensors, int32_t index, PyObject *object) {
    if (PyTuple_Check(object))
        return read_layout(tensors, index, object);
    if (Py_IS_TYPE(object, &handle_type)) {
        tensors->views[index] = ek_tensor_view(((handle *)object)->tensor);
        return true;
    }
    return view_in_place(tensors, index, object) ||
           RAISE(PyExc_TypeError, "operand %d cannot be addressed in place", (int)index);
}

bool read_operands(operands *tensors, PyObject *inputs, PyObject *output) {
    if (!reserve_operands(tensors, PyTuple_GET_SIZE(inputs)))
        return false;
    bool ok = !output || read_operand(tensors, tensors->count, output);
    for (int32_t i = 0; ok && i < tensors->count; i++)
        ok = read_operand(tensors, i, PyTuple_GET_ITEM(inputs, i));
    if (!ok)
        release_operands(tensors);
    return ok;
}

bool same_layout(const ek_view *a, const ek_view *b) {
    if (a->dtype != b->dtype || a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] || a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

PyObject *py_is_supported(PyObject *Py_UNUSED(module), PyObject *dtype) {
    return PyBool_FromLong(PyArray_DescrCheck(dtype) &&
                           dtype_of((PyArray_Descr *)dtype) != EK_DTYPE_AUTO);
}

PyObject *py_is_addressable(PyObject *Py_UNUSED(module), PyObject *array) {
    operands tensors;
    if (!reserve_operands(&tensors, 1))
        return NULL;
    const bool addressable = view_in_place(&tensors, 0, array);
    release_operands(&tensors);
    return PyBool_FromLong(addressable);
}
