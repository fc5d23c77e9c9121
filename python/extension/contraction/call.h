/* A call in full, as the package's Python hands it over once it has converted the arguments. */
#ifndef EINKERN_PYTHON_CALL_H
#define EINKERN_PYTHON_CALL_H

#include "operation.h"

typedef struct call {
    operation what;
    operands tensors;
    ek_options options;
    PyObject *output; /* borrowed: an array, a handle or a layout */
} call;

/* Reads (operation, inputs, output, options), which must outlast the call. If it succeeds,
 * release_call() must follow. */
bool read_call(PyObject *args, call *asked);
void release_call(call *asked);

/* A converter for PyArg_ParseTuple(), to an ek_scalar. An int is taken modulo 2^64, as integer
 * arithmetic wraps. */
int read_scalar(PyObject *number, void *address);

PyObject *py_result_shape(PyObject *module, PyObject *args);
PyObject *py_run(PyObject *module, PyObject *args);

#endif
