/* Making the view that an einsum of one operand is. */
#include "einsum_view.h"

PyObject *einsum_view(const operation *what, PyArrayObject *array) {
    int64_t lengths[EK_MAX_RANK];
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        lengths[axis] = PyArray_DIM(array, axis);
    const ek_view input = ek_dense(NULL, EK_U8, PyArray_NDIM(array), lengths);
    int32_t kept[EK_MAX_RANK];
    if (!succeeded(what->kind == EINSUM ? ek_einsum_axes(what->text, &input, kept)
                                        : ek_einsum_labels_axes(&what->labels, &input, kept)))
        return NULL;
    int rank = 0;
    for (int axis = 0; axis < input.rank; axis++) {
        if (kept[axis] < 0)
            return Py_NewRef(Py_None);
        rank = Py_MAX(rank, kept[axis] + 1);
    }
    npy_intp shape[EK_MAX_RANK], strides[EK_MAX_RANK] = {0};
    for (int axis = 0; axis < input.rank; axis++) {
        shape[kept[axis]] = PyArray_DIM(array, axis);
        strides[kept[axis]] += PyArray_STRIDE(array, axis);
    }
    Py_INCREF(PyArray_DESCR(array));
    PyObject *view =
        PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(array), rank, shape, strides,
                             PyArray_DATA(array), PyArray_FLAGS(array) & NPY_ARRAY_WRITEABLE, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(array)) < 0)
        Py_CLEAR(view);
    return view;
}

PyObject *py_einsum_view(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *spec;
    PyArrayObject *array;
    operation what;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &spec, &PyArray_Type, &array) ||
        !read_operation(spec, 1, &what))
        return NULL;
    PyObject *const view = einsum_view(&what, array);
    release_operation(&what);
    return view;
}
