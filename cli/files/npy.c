/* Reads and writes .npy files. No size that a file declares is trusted before it is checked. */
#include "npy.h"

#include <inttypes.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum {
    VERSION_AT = sizeof MAGIC - 1,
    LENGTH_AT = VERSION_AT + 2,
    ALIGNMENT = 64, /* of the elements in a file of ours */
    /* A header of rank 64 needs under 2 KiB. The rest is room for padding and for fields. */
    LONGEST_HEADER = 1 << 20
};

/* Reads on until `size` bytes of the array that begins at `at` are there, and checks its magic. */
static outcome reach_in_header(source *file, size_t at, size_t size) {
    TRY(source_reach(file, at + size));
    const size_t held = file->size - at;
    if (memcmp(file->bytes + at, MAGIC, held < VERSION_AT ? held : VERSION_AT) != 0)
        return FAIL(FAILED, "%s: is not a .npy file: it does not begin with \\x93NUMPY",
                    file->name);
    if (held < size)
        return FAIL(FAILED, "%s: truncated: it ends inside its .npy header", file->name);
    return DONE;
}

static outcome read_header(source *file, size_t at, npy_header *header, size_t *end) {
    TRY(reach_in_header(file, at, LENGTH_AT));
    const int major = (uint8_t)file->bytes[at + VERSION_AT],
              minor = (uint8_t)file->bytes[at + VERSION_AT + 1];
    if (major < 1 || major > 3 || minor != 0)
        return FAIL(FAILED, "%s: is .npy version %d.%d; einkern reads 1.0, 2.0 and 3.0", file->name,
                    major, minor);
    const int length_bytes = major == 1 ? 2 : 4;
    const size_t start = LENGTH_AT + (size_t)length_bytes;
    TRY(reach_in_header(file, at, start));
    const size_t length = source_number(file, at + LENGTH_AT, length_bytes);
    if (length > LONGEST_HEADER)
        return FAIL(FAILED, "%s: declares a header of %zu bytes; the limit is %d", file->name,
                    length, LONGEST_HEADER);
    TRY(reach_in_header(file, at, start + length));
    *end = at + start + length;

    char *const text = calloc(length + 1, 1);
    if (!text)
        return FAIL(FAILED, "out of memory");
    *header = (npy_header){0};
    const outcome result = npy_parse_header(
        file->name, memcpy(text, file->bytes + at + start, length), length, header);
    free(text);
    return result;
}

outcome npy_declare(source *file, size_t start, declaration *declared) {
    npy_header header;
    size_t end;
    TRY(read_header(file, start, &header, &end));
    *declared = header.declared;
    return DONE;
}

outcome npy_read(source *file, size_t start, tensor *array) {
    npy_header header;
    size_t end;
    TRY(read_header(file, start, &header, &end));
    TRY(take_elements(file, end, header.is_big_endian, array));
    if (header.fortran_order)
        tensor_set_column_major(array);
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

/* numpy.save can append any number of arrays to an open file. They are named 0, 1, 2... */
typedef struct listed_array {
    size_t start;
    char name[sizeof "9223372036854775807"];
} listed_array;

/* Moves *start from an array to the one after it, or to 0 if there is none. One that is cut short
 * or has a foreign type ends the list, and is refused if it is read. */
static outcome find_next_array(source *file, size_t *start) {
    npy_header header;
    size_t end;
    int64_t bytes;
    TRY(read_header(file, *start, &header, &end));
    *start = 0;
    if (*header.declared.foreign_type || ek_shape_bytes(&header.declared.shape, &bytes) != EK_OK)
        return DONE;
    end += (size_t)bytes;
    TRY(source_reach(file, end + VERSION_AT));
    if (file->size >= end + VERSION_AT && memcmp(file->bytes + end, MAGIC, VERSION_AT) == 0)
        *start = end;
    else if (file->size > end)
        complain("warning: %s: ignoring what follows its last array, which is no array",
                 file->name);
    return DONE;
}

static outcome list_arrays(input_file *file) {
    listed_array *arrays = NULL;
    size_t start = 0, count = 0, capacity = 0;
    do {
        if (count == capacity) {
            if (!(arrays = realloc(arrays, (capacity = 2 * capacity + 1) * sizeof *arrays)))
                return FAIL(FAILED, "out of memory");
            file->parsed = arrays;
        }
        arrays[count].start = start;
        snprintf(arrays[count].name, sizeof arrays->name, "%" PRId64, (int64_t)count);
        file->count = (int64_t)++count;
        TRY(find_next_array(&file->bytes, &start));
    } while (start > 0);
    if (count > 1 && !(file->names = calloc(count, sizeof *file->names)))
        return FAIL(FAILED, "out of memory");
    for (size_t i = 0; file->names && i < count; i++)
        file->names[i] = arrays[i].name;
    return DONE;
}

static void free_list(input_file *file) {
    free(file->parsed);
}

static outcome declare_listed(input_file *file, int64_t index, declaration *declared) {
    return npy_declare(&file->bytes, ((listed_array *)file->parsed)[index].start, declared);
}

static outcome read_listed(input_file *file, int64_t index, tensor *array) {
    return npy_read(&file->bytes, ((listed_array *)file->parsed)[index].start, array);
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
    .open = list_arrays,
    .close = free_list,
    .declare = declare_listed,
    .read = read_listed,
    .write = write_only,
};
