/* The node of a lazy expression, which einkern.Expr is built on. */
#ifndef EINKERN_PYTHON_NODE_H
#define EINKERN_PYTHON_NODE_H

#include "prelude.h"

extern PyTypeObject node_type;

/* The module's functions that make nodes and extents. */
extern PyMethodDef node_functions[];

/* A converter for PyArg_ParseTuple(), to a borrowed ek_expr pointer. */
int read_node(PyObject *object, void *address);

/* The same for each item of a tuple, in memory for PyMem_Free(). */
ek_expr **read_nodes(PyObject *tuple);

#endif
