/* What can be asked of a back end's device. Each takes the back end's name, or None. */
#ifndef EINKERN_PYTHON_DEVICES_H
#define EINKERN_PYTHON_DEVICES_H

#include "prelude.h"

PyObject *py_list_devices(PyObject *module, PyObject *none);
PyObject *py_device(PyObject *module, PyObject *args);
PyObject *py_counters(PyObject *module, PyObject *args);
PyObject *py_wait(PyObject *module, PyObject *args);
PyObject *py_join_stream(PyObject *module, PyObject *args);

#endif
