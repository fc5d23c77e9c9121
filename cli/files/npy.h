/* NumPy's .npy files, as numpy.lib.format defines them:
 *
 *     "\x93NUMPY"  major  minor  header length  header  elements
 *
 * The length is little-endian, in 2 bytes for version 1 and in 4 for versions 2 and 3. The header
 * is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)} */
#ifndef CLI_FILES_NPY_H
#define CLI_FILES_NPY_H

#include "format.h"

#define NPY_NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

typedef struct npy_header {
    declaration declared;
    bool fortran_order, is_big_endian;
} npy_header;

/* Parses a header's dictionary: `length` bytes, followed by a NUL. */
outcome npy_parse_header(const char *path, const char *text, size_t length, npy_header *header);

/* A descr without its byte order, such as "f8", or NULL for a type that NumPy lacks. */
const char *npy_type_code(ek_dtype dtype);

/* As in file_format, for the array that begins at byte `start`. Fortran order becomes strides. */
outcome npy_declare(source *file, size_t start, declaration *declared);
outcome npy_read(source *file, size_t start, tensor *array);

/* All that comes before the elements, in version 1, which holds any header of ours. */
typedef struct npy_preamble {
    size_t size;
    char bytes[sizeof(shape_text) + 192];
} npy_preamble;

npy_preamble npy_preamble_of(const ek_shape *shape);

#endif
