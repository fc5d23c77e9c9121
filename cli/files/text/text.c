/* Matrices as text: CSV, TSV and what numpy.savetxt writes. rows.c does the reading. */
#include "number.h"
#include "rows.h"

#include <string.h>

static outcome declare_matrix(input_file *file, int64_t index, declaration *declared) {
    enum { FIRST_LOOK = 4096 }; /* lest an endless stream of something else be read to its end */
    (void)index;
    source *const text = &file->bytes;
    TRY(source_reach(text, FIRST_LOOK));
    const bool is_utf16 = source_is_utf16(text);
    if (is_utf16 || !memchr(text->bytes, 0, text->size < FIRST_LOOK ? text->size : FIRST_LOOK))
        TRY(source_reach(text, UINT64_MAX));
    if (is_utf16)
        TRY(source_convert_utf16(text));
    if (memchr(text->bytes, 0, text->size))
        return FAIL(FAILED, "%s: is not text, nor a .npy, .npz or safetensors file", text->name);
    return read_matrix(file, &declared->shape, NULL);
}

static outcome fill_matrix(input_file *file, int64_t index, tensor *array) {
    (void)index;
    TRY(tensor_allocate(array, file->bytes.name));
    return read_matrix(file, &(ek_shape){0}, array);
}

/* A vector is a column, as numpy.savetxt has it. */
static outcome write_matrix(const output_request *to, const tensor *array, char separator) {
    const ek_dtype dtype = array->shape.dtype;
    const int64_t count = (int64_t)(array->bytes / ek_dtype_size(dtype));
    const int64_t columns = array->shape.rank == 2 ? array->shape.extents[1] : 1;
    if (count == 0)
        return FAIL(FAILED, "cannot write %s: text cannot hold the empty shape %s; use .npy",
                    to->path, format_shape(&array->shape).text);
    for (int64_t i = 0; i < count && !ferror(to->stream); i++) {
        fputs(format_number(dtype == EK_BOOL ? EK_U8 : dtype, array->data, i).text, to->stream);
        fputc((i + 1) % columns == 0 ? '\n' : separator, to->stream);
    }
    return DONE;
}

static outcome write_csv(const output_request *to, const tensor *array) {
    return write_matrix(to, array, ',');
}

static outcome write_tsv(const output_request *to, const tensor *array) {
    return write_matrix(to, array, '\t');
}

static outcome write_txt(const output_request *to, const tensor *array) {
    return write_matrix(to, array, ' ');
}

#define TEXT .most_axes = 2, .declare = declare_matrix, .read = fill_matrix

const file_format csv_format = {"csv", TEXT, .write = write_csv},
                  tsv_format = {"tsv", TEXT, .write = write_tsv},
                  txt_format = {"txt", TEXT, .write = write_txt};
