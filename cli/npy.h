/* NumPy's .npy files, as numpy.lib.format defines them:
 *
 *     "\x93NUMPY"  major  minor  header length  header  elements
 *
 * The length is little-endian, in 2 bytes for version 1 and in 4 for versions 2 and 3. The header
 * is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)} */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "tensor.h"

#include <stdio.h>

#define NPY_MAGIC "\x93NUMPY"
#define NPY_NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* Reads a file or a pipe. The elements come in this machine's byte order, and Fortran order becomes
 * strides. The caller frees array->data whatever the outcome. */
outcome npy_read(const char *path, tensor *array);

/* Fails if the format has no such type. `path` is for the error. */
outcome npy_check_dtype(ek_dtype dtype, const char *path);

/* Writes a row-major tensor as version 1, which holds any header of ours. */
outcome npy_write(FILE *stream, const char *path, const tensor *array);

/* A descr without its byte order, such as "f8", or NULL for a type that NumPy lacks. */
const char *npy_type_code(ek_dtype dtype);

typedef struct npy_header {
    ek_shape shape;
    bool fortran_order, foreign_byte_order;
} npy_header;

/* Parses a header's dictionary: `length` bytes, followed by a NUL. */
outcome npy_parse_header(const char *path, const char *text, size_t length, npy_header *header);

#endif
