/* Reads .npy files. No size that a file declares is trusted before it has been checked. */
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A header of rank 64 needs under 2 KiB. The rest is room for padding, and for getting far enough
 * into a structured array's header to say what it is. */
enum { LONGEST_HEADER = 1 << 20 };

typedef struct source {
    FILE *stream;
    const char *path;
} source;

static outcome fail_with_errno(const char *path) {
    return FAIL(FAILED, "cannot read %s: %s", path, strerror(errno));
}

static outcome read_header_bytes(const source *file, void *bytes, size_t count) {
    if (fread(bytes, 1, count, file->stream) == count)
        return DONE;
    if (ferror(file->stream))
        return fail_with_errno(file->path);
    return FAIL(FAILED, "%s: truncated: it ends inside its .npy header", file->path);
}

static outcome read_magic(const source *file) {
    char magic[sizeof NPY_MAGIC] = "";
    const size_t length = fread(magic, 1, sizeof magic - 1, file->stream);
    if (ferror(file->stream))
        return fail_with_errno(file->path);
    if (length == 0)
        return FAIL(FAILED, "%s: is empty, not a .npy file", file->path);
    if (strncmp(magic, "PK\3\4", 4) == 0)
        return FAIL(FAILED, "%s: is a zip archive, such as .npz; unzip it to get its .npy files",
                    file->path);
    if (strcmp(magic, NPY_MAGIC) != 0)
        return FAIL(FAILED, "%s: is not a .npy file: it does not begin with \\x93NUMPY",
                    file->path);
    return DONE;
}

static outcome read_header_length(const source *file, size_t *length) {
    uint8_t version[2], bytes[4] = {0};
    TRY(read_header_bytes(file, version, sizeof version));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return FAIL(FAILED, "%s: is .npy version %d.%d; einkern reads 1.0, 2.0 and 3.0", file->path,
                    version[0], version[1]);
    TRY(read_header_bytes(file, bytes, version[0] == 1 ? 2 : 4));
    *length = bytes[0] | (size_t)bytes[1] << 8 | (size_t)bytes[2] << 16 | (size_t)bytes[3] << 24;
    if (*length > LONGEST_HEADER)
        return FAIL(FAILED, "%s: declares a header of %zu bytes; the limit is %d", file->path,
                    *length, LONGEST_HEADER);
    return DONE;
}

static outcome read_header(const source *file, npy_header *header) {
    size_t length;
    TRY(read_magic(file));
    TRY(read_header_length(file, &length));
    char *const text = calloc(length + 1, 1);
    if (!text)
        return FAIL(FAILED, "out of memory");
    outcome result = read_header_bytes(file, text, length);
    if (result == DONE)
        result = npy_parse_header(file->path, text, length, header);
    free(text);
    return result;
}

/* A pipe does not know how much is to come, and counts as endless. */
static int64_t bytes_left(FILE *stream) {
    struct stat status;
    if (fstat(fileno(stream), &status) != 0 || !S_ISREG(status.st_mode))
        return INT64_MAX;
    return status.st_size - ftello(stream);
}

static outcome read_elements(const source *file, tensor *array) {
    const char *const type = ek_dtype_name(array->shape.dtype);
    int64_t declared, held = bytes_left(file->stream);
    if (ek_shape_bytes(&array->shape, &declared) != EK_OK)
        return FAIL(FAILED, "%s: declares %s %s, whose size overflows 64 bits", file->path, type,
                    format_shape(&array->shape).text);
    if (held >= declared) {
        TRY(tensor_allocate(array, file->path));
        held = (int64_t)fread(array->data, 1, array->bytes, file->stream);
    }
    if (ferror(file->stream))
        return fail_with_errno(file->path);
    if (held < declared)
        return FAIL(FAILED, "%s: truncated: %s %s needs %" PRId64 " bytes, but it holds %" PRId64,
                    file->path, type, format_shape(&array->shape).text, declared, held);
    /* numpy.save can append to an open file, and numpy.load then reads the first array too. */
    if (fgetc(file->stream) != EOF)
        complain("warning: %s: ignoring what follows its first array", file->path);
    return DONE;
}

static void swap_bytes(tensor *array) {
    uint16_t *const shorts = array->data;
    uint32_t *const words = array->data;
    uint64_t *const longs = array->data;
    const size_t width = ek_dtype_size(part_type(array->shape.dtype));
    const size_t count = array->bytes / width;
    for (size_t i = 0; i < count; i++)
        switch (width) {
        case 2: shorts[i] = __builtin_bswap16(shorts[i]); break;
        case 4: words[i] = __builtin_bswap32(words[i]); break;
        case 8: longs[i] = __builtin_bswap64(longs[i]); break;
        default: return;
        }
}

static outcome read_array(const source *file, tensor *array) {
    npy_header header = {0};
    TRY(read_header(file, &header));
    array->shape = header.shape;
    TRY(read_elements(file, array));
    if (header.foreign_byte_order)
        swap_bytes(array);
    if (header.fortran_order)
        tensor_set_column_major(array);
    return DONE;
}

outcome npy_read(const char *path, tensor *array) {
    const source file = {fopen(path, "rb"), path};
    if (!file.stream)
        return fail_with_errno(path);
    const outcome result = read_array(&file, array);
    fclose(file.stream);
    return result;
}
