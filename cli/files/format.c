/* Tells the formats apart, and does what is common to reading them. */
#include "format.h"

#include "../printable.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

static const file_format *const formats[] = {
    &npy_format, &npz_format, &safetensors_format, &csv_format, &tsv_format, &txt_format, NULL};

const file_format *format_named(const char *name) {
    for (int i = 0; formats[i]; i++)
        if (strcasecmp(name, formats[i]->name) == 0)
            return formats[i];
    return NULL;
}

const file_format *format_of_path(const char *path, size_t length) {
    const char *const dot = memrchr(path, '.', length);
    return dot ? format_named(printable_part(dot + 1, (size_t)(path + length - dot - 1)).text)
               : NULL;
}

outcome check_format(const file_format *format, const char *path) {
    if (!format->missing_library)
        return DONE;
    return FAIL(FAILED,
                "%s: .%s files need %s, which this einkern was built without; install it (%s in "
                "Debian) and build again",
                path, format->name, format->missing_library, format->missing_package);
}

static bool has_at(const source *file, size_t offset, const char *magic) {
    return file->size >= offset + strlen(magic) &&
           memcmp(file->bytes + offset, magic, strlen(magic)) == 0;
}

/* Names some common formats that einkern does not read. Read as text, they would give a puzzling
 * error. */
static outcome refuse_known_strangers(const source *file) {
    static const char pickle[] = "a Python pickle, which could run code; save it with numpy.save";
    static const struct {
        const char *magic, *what;
    } strangers[] = {
        {"\x80\x02", pickle},
        {"\x80\x03", pickle},
        {"\x80\x04", pickle},
        {"\x80\x05", pickle},
        {"\x1f\x8b", "compressed with gzip; pipe it through zcat, and name it as -"},
        {"\x89HDF", "an HDF5 file; save the array as .npy"},
        {"MATLAB 5.0", "a MATLAB file; save the array as .npy or CSV"},
        {"%%MatrixMarket", "a Matrix Market file; save the array as .npy or CSV"},
        {"version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
    };
    for (int i = 0; i < COUNT_OF(strangers); i++)
        if (has_at(file, 0, strangers[i].magic))
            return FAIL(FAILED, "%s: is %s", file->name, strangers[i].what);
    return DONE;
}

/* Recognises a format by the file's contents. The extension only chooses which format's reader
 * reports on a damaged file. */
static outcome recognise(source *file, const file_format **format) {
    enum { LONGEST_MAGIC = 32 };
    TRY(source_reach(file, LONGEST_MAGIC));
    if (file->size == 0)
        return FAIL(FAILED, "%s: is empty", file->name);
    if (has_at(file, 0, "\x93NUMPY")) {
        *format = &npy_format;
    } else if (file->size > 8 && begins_json_object(file->bytes[8]) &&
               source_number(file, 4, 4) == 0) {
        *format = &safetensors_format;
    } else if (has_at(file, 0, "PK\3\4") || has_at(file, 0, "PK\5\6")) {
        *format = &npz_format;
    } else {
        TRY(refuse_known_strangers(file));
        const file_format *const named = format_of_path(file->name, strlen(file->name));
        *format = named ? named : &txt_format;
    }
    return check_format(*format, file->name);
}

outcome input_open(input_file *file) {
    const file_format *format;
    TRY(recognise(&file->bytes, &format));
    file->format = format;
    file->count = format->open ? 0 : 1;
    return format->open ? format->open(file) : DONE;
}

void input_close(input_file *file) {
    if (file->parsed)
        file->format->close(file);
    free(file->names);
    source_close(&file->bytes);
}

/* Lists some of an archive's names. A model has thousands, so those that share the longest prefix
 * with `member` come first. */
static void list_members(const input_file *file, const char *member) {
    enum { MOST_LISTED = 40 };
    size_t longest_match = 0;
    for (int64_t i = 0; i < file->count; i++)
        while (member[longest_match] && strncmp(file->names[i], member, longest_match + 1) == 0)
            longest_match++;
    int64_t listed = 0;
    for (int alike = 1; alike >= 0; alike--)
        for (int64_t i = 0; i < file->count && listed < MOST_LISTED; i++)
            if ((strncmp(file->names[i], member, longest_match) == 0) == alike) {
                fprintf(stderr, "  %s\n", printable(file->names[i]).text);
                listed++;
            }
    if (listed < file->count)
        fprintf(stderr, "  and %" PRId64 " more, which `einkern info` lists\n",
                file->count - listed);
}

outcome input_find(const input_file *file, const char *member, int64_t *index) {
    const char *const path = file->bytes.name;
    *index = 0;
    if (!member && file->count == 1)
        return DONE;
    if (!member && file->format == &npy_format) { /* as numpy.load does */
        complain("warning: %s: ignoring what follows its first array; add ':1' for the second",
                 path);
        return DONE;
    }
    if (!file->names)
        return FAIL(FAILED, "%s: holds one tensor, which has no name; leave out ':%s'", path,
                    member);
    if (file->count == 0)
        return FAIL(FAILED, "%s: holds no tensors", path);
    for (; member && *index < file->count; ++*index)
        if (strcmp(file->names[*index], member) == 0)
            return DONE;
    if (member)
        complain("%s: has no tensor named '%s'; it has:", path, member);
    else
        complain("%s: holds several tensors; add a colon and one of their names:", path);
    list_members(file, member ? member : "");
    return FAILED;
}

outcome input_read(input_file *file, const char *member, tensor *array) {
    int64_t index;
    declaration declared = {0};
    TRY(input_find(file, member, &index));
    TRY(file->format->declare(file, index, &declared));
    if (*declared.foreign_type)
        return FAIL(FAILED,
                    "%s%s%s: holds %s; einkern reads booleans, integers, and real or complex "
                    "floats from half to double precision",
                    file->bytes.name, file->names ? ":" : "",
                    file->names ? printable(file->names[index]).text : "", declared.foreign_type);
    array->shape = declared.shape;
    TRY(file->format->read(file, index, array));
    return source_check(&file->bytes);
}

static void copy_reversing(char *to, const char *from, size_t bytes, size_t width) {
    for (size_t i = 0; i < bytes; i++)
        to[i] = from[i ^ (width - 1)];
}

outcome count_declared_bytes(const char *path, const ek_shape *shape, int64_t *bytes) {
    if (ek_shape_bytes(shape, bytes) == EK_OK)
        return DONE;
    return FAIL(FAILED, "%s: declares %s %s, whose size overflows 64 bits", path,
                ek_dtype_name(shape->dtype), format_shape(shape).text);
}

outcome take_elements(source *file, size_t offset, bool is_big_endian, tensor *array) {
    int64_t needed;
    TRY(count_declared_bytes(file->name, &array->shape, &needed));
    /* Asking for one more byte finds the end of a stream that has no more, after which its buffer
     * no longer moves. */
    TRY(source_reach(file, offset + (uint64_t)needed + 1));
    if (file->size - offset < (uint64_t)needed)
        return FAIL(FAILED, "%s: truncated: %s %s needs %" PRId64 " bytes, but it holds %zu",
                    file->name, ek_dtype_name(array->shape.dtype), format_shape(&array->shape).text,
                    needed, file->size - offset);

    char *const elements = file->bytes + offset;
    const size_t width = ek_dtype_size(part_type(array->shape.dtype));
    const bool is_reversed = width > 1 && is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    if (!is_reversed && (uintptr_t)elements % width == 0) {
        array->data = elements;
        array->bytes = (size_t)needed;
        file->is_lent = true;
        return DONE;
    }
    TRY(tensor_allocate(array, file->name));
    if (is_reversed)
        copy_reversing(array->data, elements, array->bytes, width);
    else
        memcpy(array->data, elements, array->bytes);
    return DONE;
}
