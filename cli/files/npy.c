/* Reads and writes .npy files. No size that a file declares is trusted before it is checked. */
#include "npy.h"

#include <string.h>

#define MAGIC "\x93NUMPY"

enum {
    VERSION_AT = sizeof MAGIC - 1,
    LENGTH_AT = VERSION_AT + 2,
    ALIGNMENT = 64, /* of the elements in a file of ours */
    /* A header of rank 64 needs under 2 KiB. The rest is room for padding and for fields. */
    LONGEST_HEADER = 1 << 20
};

static outcome reach_in_header(source *file, size_t size) {
    TRY(source_reach(file, size));
    if (memcmp(file->bytes, MAGIC, file->size < VERSION_AT ? file->size : VERSION_AT) != 0)
        return FAIL(FAILED, "%s: is not a .npy file: it does not begin with \\x93NUMPY",
                    file->name);
    if (file->size < size)
        return FAIL(FAILED, "%s: truncated: it ends inside its .npy header", file->name);
    return DONE;
}

static outcome read_header(source *file, npy_header *header, size_t *end) {
    TRY(reach_in_header(file, LENGTH_AT));
    const int major = (uint8_t)file->bytes[VERSION_AT],
              minor = (uint8_t)file->bytes[VERSION_AT + 1];
    if (major < 1 || major > 3 || minor != 0)
        return FAIL(FAILED, "%s: is .npy version %d.%d; einkern reads 1.0, 2.0 and 3.0", file->name,
                    major, minor);
    const int length_bytes = major == 1 ? 2 : 4;
    const size_t start = LENGTH_AT + (size_t)length_bytes;
    TRY(reach_in_header(file, start));
    const size_t length = source_number(file, LENGTH_AT, length_bytes);
    if (length > LONGEST_HEADER)
        return FAIL(FAILED, "%s: declares a header of %zu bytes; the limit is %d", file->name,
                    length, LONGEST_HEADER);
    TRY(reach_in_header(file, *end = start + length));

    char *const text = calloc(length + 1, 1);
    if (!text)
        return FAIL(FAILED, "out of memory");
    *header = (npy_header){0};
    const outcome result =
        npy_parse_header(file->name, memcpy(text, file->bytes + start, length), length, header);
    free(text);
    return result;
}

outcome npy_declare(source *file, declaration *declared) {
    npy_header header;
    size_t end;
    TRY(read_header(file, &header, &end));
    *declared = header.declared;
    return DONE;
}

outcome npy_read(source *file, tensor *array) {
    npy_header header;
    size_t end;
    TRY(read_header(file, &header, &end));
    TRY(take_elements(file, end, header.is_big_endian, array));
    if (header.fortran_order)
        tensor_set_column_major(array);
    /* numpy.save can append to an open file, and numpy.load then reads the first array too. */
    if (file->size > end + array->bytes)
        complain("warning: %s: ignoring what follows its first array", file->name);
    return DONE;
}

npy_preamble npy_preamble_of(const ek_shape *shape) {
    enum { START = LENGTH_AT + 2 };
    char dictionary[sizeof(shape_text) + 64];
    const int length = snprintf(dictionary, sizeof dictionary,
                                "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                                ek_dtype_size(shape->dtype) == 1 ? '|' : NPY_NATIVE_ORDER,
                                npy_type_code(shape->dtype), format_shape(shape).text);
    /* Spaces and a final newline pad the header. */
    const int padded = (START + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - START;
    npy_preamble made;
    made.size = (size_t)snprintf(made.bytes, sizeof made.bytes, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0,
                                 padded % 256, padded / 256, padded - 1, dictionary);
    return made;
}

static outcome declare_only(input_file *file, int64_t index, declaration *declared) {
    (void)index;
    return npy_declare(&file->bytes, declared);
}

static outcome read_only(input_file *file, int64_t index, tensor *array) {
    (void)index;
    return npy_read(&file->bytes, array);
}

static outcome write_only(const output_request *to, const tensor *array) {
    const npy_preamble preamble = npy_preamble_of(&array->shape);
    fwrite(preamble.bytes, 1, preamble.size, to->stream);
    fwrite(array->data, 1, array->bytes, to->stream);
    return DONE;
}

const file_format npy_format = {
    .name = "npy",
    .lacking_types = 1u << EK_BF16,
    .most_axes = EK_MAX_RANK,
    .declare = declare_only,
    .read = read_only,
    .write = write_only,
};
