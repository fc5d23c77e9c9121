/* Writes .npy files. */
#include "npy.h"

#include <errno.h>
#include <string.h>

enum {
    PREFIX_BYTES = 10, /* the magic, the version and the header's length */
    ALIGNMENT = 64     /* of the elements in the file */
};

outcome npy_check_dtype(ek_dtype dtype, const char *path) {
    if (npy_type_code(dtype))
        return DONE;
    return FAIL(MISUSED, "cannot write %s: .npy has no %s type; use --dtype f32", path,
                ek_dtype_name(dtype));
}

outcome npy_write(FILE *stream, const char *path, const tensor *array) {
    const ek_dtype dtype = array->shape.dtype;
    TRY(npy_check_dtype(dtype, path));

    char dictionary[sizeof(shape_text) + 64];
    const int length = snprintf(dictionary, sizeof dictionary,
                                "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                                ek_dtype_size(dtype) == 1 ? '|' : NPY_NATIVE_ORDER,
                                npy_type_code(dtype), format_shape(&array->shape).text);
    /* Spaces and a final newline pad the header. */
    const int padded = (PREFIX_BYTES + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - PREFIX_BYTES;

    if (fprintf(stream, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, padded % 256, padded / 256, padded - 1,
                dictionary) < 0 ||
        fwrite(array->data, 1, array->bytes, stream) != array->bytes)
        return FAIL(FAILED, "cannot write %s: %s", path, strerror(errno));
    return DONE;
}
