/* Reading and running a call with all its options, once the package's Python has converted the
 * arguments. */
#include "call.h"

#include "contexts.h"

int read_scalar(PyObject *number, void *address) {
    ek_scalar *const scalar = address;
    if (PyLong_Check(number)) {
        *scalar = ek_integer((int64_t)PyLong_AsUnsignedLongLongMask(number));
    } else {
        const Py_complex value = PyComplex_AsCComplex(number);
        *scalar = ek_complex(value.real, value.imag);
    }
    return !PyErr_Occurred();
}

static bool read_path(PyObject *path, ek_options *options) {
    const Py_ssize_t length = PyTuple_GET_SIZE(path);
    if (length == 0)
        return true;
    ek_path_step *const steps =
        PyMem_Malloc((size_t)length * (sizeof(ek_path_step) + sizeof(integers)));
    if (!steps)
        return RAISE(PyExc_MemoryError, "out of memory for a path of %zd steps", length);
    integers *const lists = (integers *)(steps + length);
    for (Py_ssize_t i = 0; i < length; i++) {
        if (!read_integers(PyTuple_GET_ITEM(path, i), &lists[i])) {
            PyMem_Free(steps);
            return false;
        }
        steps[i] = (ek_path_step){lists[i].count, lists[i].items};
    }
    options->path = steps;
    options->path_length = (int32_t)length;
    return true;
}

/* Reads the Options of _options.py. */
static bool read_options(PyObject *tuple, ek_options *options) {
    PyObject *path;
    const char *backend;
    int ordering;
    long long memory_limit;
    *options = (ek_options){0};
    if (!PyArg_ParseTuple(tuple, "O&O&O&ziO!L", read_dtype, &options->accumulator, read_scalar,
                          &options->alpha, read_scalar, &options->beta, &backend, &ordering,
                          &PyTuple_Type, &path, &memory_limit))
        return false;
    options->ordering = (ek_ordering)ordering;
    options->memory_limit = memory_limit;
    return context_for(backend, &options->context) && read_path(path, options);
}

/* Reads all but the options. */
static bool read_problem(PyObject *what, PyObject *inputs, PyObject *output, call *asked) {
    asked->output = output;
    asked->options.path = NULL;
    if (!read_operation(what, PyTuple_GET_SIZE(inputs), &asked->what))
        return false;
    if (read_operands(&asked->tensors, inputs, output))
        return true;
    release_operation(&asked->what);
    return false;
}

bool read_call(PyObject *args, call *asked) {
    PyObject *what, *inputs, *output, *options;
    if (!PyArg_ParseTuple(args, "O!O!OO!", &PyTuple_Type, &what, &PyTuple_Type, &inputs, &output,
                          &PyTuple_Type, &options) ||
        !read_problem(what, inputs, output, asked))
        return false;
    if (read_options(options, &asked->options))
        return true;
    release_call(asked);
    return false;
}

void release_call(call *asked) {
    PyMem_Free((void *)asked->options.path);
    release_operands(&asked->tensors);
    release_operation(&asked->what);
}

PyObject *py_result_shape(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *what, *inputs;
    call asked;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &what, &PyTuple_Type, &inputs) ||
        !read_problem(what, inputs, NULL, &asked))
        return NULL;
    ek_shape shape;
    const bool ok = shape_operation(&asked.what, &asked.tensors, &shape);
    release_call(&asked);
    return ok ? tuple_of(shape.rank, shape.extents) : NULL;
}

PyObject *py_run(PyObject *Py_UNUSED(module), PyObject *args) {
    call asked;
    if (!read_call(args, &asked))
        return NULL;
    const bool ok = check_writeable(&asked.tensors, asked.output) &&
                    run_operation(&asked.what, &asked.tensors, &asked.options);
    release_call(&asked);
    return ok ? Py_NewRef(Py_None) : NULL;
}
