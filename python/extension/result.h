/* New arrays for results. */
#ifndef EINKERN_PYTHON_RESULT_H
#define EINKERN_PYTHON_RESULT_H

#include "prelude.h"

/* Call it once, before new_result(). */
bool prepare_allocator(void);

/* An uninitialised dense array that owns its data, which starts on a cache line unless it is tiny.
 */
PyObject *new_result(PyArray_Descr *descr, int rank, const int64_t *lengths, bool fortran_order);

PyObject *py_empty(PyObject *module, PyObject *args);

#endif
