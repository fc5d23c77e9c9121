/* What can be asked of a back end's device. */
#include "devices.h"

#include "contexts.h"
#include "operands.h"

static PyObject *names_of(uint32_t dtypes) {
    PyObject *names = PyTuple_New(__builtin_popcount(dtypes));
    for (Py_ssize_t i = 0; names && dtypes; dtypes &= dtypes - 1) {
        PyObject *const name = PyUnicode_FromString(ek_dtype_name((ek_dtype)__builtin_ctz(dtypes)));
        if (name)
            PyTuple_SET_ITEM(names, i++, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *describe(const ek_device_info *info) {
    return Py_BuildValue("{ss si ss ss ss sN sL}", "backend", info->backend, "index",
                         (int)info->index, "name", info->name, "kind", info->kind, "isa", info->isa,
                         "dtypes", names_of(info->dtypes), "memory_bytes",
                         (long long)info->memory_bytes);
}

PyObject *py_list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    int32_t count;
    if (!succeeded(ek_list_devices(NULL, 0, &count)))
        return NULL;
    ek_device_info *const all = PyMem_Calloc((size_t)count, sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    PyObject *list =
        succeeded(ek_list_devices(all, count, &(int32_t){0})) ? PyList_New(count) : NULL;
    for (int32_t i = 0; list && i < count; i++) {
        PyObject *const device = describe(&all[i]);
        if (device)
            PyList_SET_ITEM(list, i, device);
        else
            Py_CLEAR(list);
    }
    PyMem_Free(all);
    return list;
}

static bool read_backend(PyObject *args, ek_context **context) {
    const char *backend;
    return PyArg_ParseTuple(args, "z", &backend) && context_for(backend, context);
}

PyObject *py_device(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    ek_device_info info;
    return read_backend(args, &context) && succeeded(ek_context_get_device(context, &info))
               ? describe(&info)
               : NULL;
}

PyObject *py_counters(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    ek_counters c;
    if (!read_backend(args, &context) || !succeeded(ek_context_get_counters(context, &c)))
        return NULL;
    const int64_t values[] = {c.uploads,          c.uploaded_bytes,   c.downloads,
                              c.downloaded_bytes, c.allocations,      c.frees,
                              c.launches,         c.kernels_compiled, c.kernels_from_disk};
    return tuple_of(Py_ARRAY_LENGTH(values), values);
}

PyObject *py_wait(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    if (!read_backend(args, &context))
        return NULL;
    PyThreadState *const thread = PyEval_SaveThread();
    const ek_status status = ek_context_wait(context);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *py_join_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *backend;
    PyObject *number;
    ek_context *context;
    if (!PyArg_ParseTuple(args, "zO!", &backend, &PyLong_Type, &number) ||
        !context_for(backend, &context))
        return NULL;
    void *const stream = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred() && succeeded(ek_context_join_queue(context, stream))
               ? Py_NewRef(Py_None)
               : NULL;
}
