/* Matrices as text: CSV, TSV and what numpy.savetxt writes. The first row of numbers shows the
 * separator. Whatever could be read in two ways is refused, with its line. */
#include "../number.h"
#include "../printable.h"
#include "cells.h"
#include "format.h"

#include <iconv.h>
#include <inttypes.h>
#include <string.h>

typedef struct reader {
    const char *path;
    char separator, asked_mark;
    int64_t line; /* the latest that was taken, from 1 */
    span rest;

    int64_t rows, columns, first_row_line;
    int64_t header_line, header_cells; /* of the last line of words before the numbers */
    int64_t integers, counting_cells;  /* the second: those of the first row that are 0, 1, 2... */
    bool has_complex, has_wide_integer;
    /* The first number with a decimal mark, and whether any has shown that it is one. */
    span marked;
    int64_t marked_line;
    char mark;
    bool is_mark_certain;
} reader;

#define REFUSE(in, line, format, ...)                                                              \
    FAIL(FAILED, "%s: line %" PRId64 ": " format, (in)->path, line, __VA_ARGS__)

static printable_text shown(span text) {
    enum { LONGEST = 60 };
    const size_t length = (size_t)(text.end - text.begin);
    return printable_part(text.begin, length < LONGEST ? length : LONGEST);
}

static bool is_empty(span text) {
    return text.begin == text.end;
}

typedef struct census {
    int64_t cells; /* up to the last that is not empty */
    int64_t filled, numbers, data;
    bool is_split; /* by the separator, if only from nothing */
} census;

static census count_cells(span line, char separator) {
    census found = {0};
    cell next;
    for (int64_t place = 1; next_cell(&line, separator, &next); place++) {
        found.is_split |= place > 1 || line.begin[-1] == separator;
        if (is_empty(next.text))
            continue;
        found.cells = place;
        found.filled++;
        found.numbers += read_numeral(next.text, &(numeral){0});
        found.data += looks_like_data(next.text);
    }
    return found;
}

/* That of the first line which it splits into numbers. Failing that, the one that leaves the most
 * numbers in any line, so that the complaint is about the right cell. */
static char find_separator(const reader *in) {
    char likeliest = ' ';
    int64_t most = 0;
    for (span rest = in->rest, line; next_line(&rest, &line);)
        for (const char *separator = ";|\t, "; *separator; separator++) {
            const census found = count_cells(line, *separator);
            if ((!found.is_split && *separator != ' ') ||
                (*separator == in->asked_mark &&
                 !memchr(line.begin, '"', (size_t)(line.end - line.begin))))
                continue;
            if (found.numbers > 0 && found.numbers == found.filled)
                return *separator;
            if (found.numbers > most) {
                most = found.numbers;
                likeliest = *separator;
            }
        }
    return likeliest;
}

/* Moves past titles and headers, which are the lines that have nothing like a number. */
static outcome skip_headers(reader *in) {
    for (span rest = in->rest, line; next_line(&rest, &line); in->rest = rest, in->line++) {
        const census found = count_cells(line, in->separator);
        if (found.data > 0)
            return DONE;
        if (found.filled > 0) {
            in->header_line = in->line + 1;
            in->header_cells = found.cells;
        }
    }
    return FAIL(FAILED, "%s: has no numbers", in->path);
}

static outcome note_decimal_mark(reader *in, const cell *from, const numeral *number) {
    const char mark = number->decimal_mark;
    if (in->asked_mark && mark != in->asked_mark)
        return REFUSE(
            in, in->line,
            "'%s' has a '%c', but --decimal is '%c'; save the file without thousands separators",
            shown(from->text).text, mark, in->asked_mark);
    if (in->mark && mark != in->mark)
        return REFUSE(in, in->line,
                      "'%s' and line %" PRId64
                      "'s '%s' differ in their decimal marks; use one, and no thousands separators",
                      shown(from->text).text, in->marked_line, shown(in->marked).text);
    if (!in->mark) {
        in->mark = mark;
        in->marked = from->text;
        in->marked_line = in->line;
    }
    /* Semicolons go with decimal commas, and all else with points. In a single column, a bare
     * comma could be a separator. */
    const bool is_usual = (mark == ',') == (in->separator == ';');
    const bool may_separate =
        mark == ',' && in->separator == ' ' && in->columns == 1 && !from->is_quoted;
    in->is_mark_certain |= in->asked_mark || is_usual || (!number->may_be_grouped && !may_separate);
    return DONE;
}

static outcome read_cell(reader *in, const cell *from, int64_t column, tensor *array) {
    numeral number;
    if (!read_numeral(from->text, &number))
        return REFUSE(in, in->line, "cell %" PRId64 ", '%s', is not a number%s", column + 1,
                      shown(from->text).text,
                      in->rows == 0 ? "; if the line is a title, put a # before it" : "");
    if (number.decimal_mark)
        TRY(note_decimal_mark(in, from, &number));
    in->integers += number.is_integer;
    in->counting_cells += in->rows == 0 && number.is_integer && number.integer == column;
    in->has_complex |= number.is_complex;
    in->has_wide_integer |= number.is_integer && (number.integer > INT64_C(1) << 53 ||
                                                  number.integer < -(INT64_C(1) << 53));
    const size_t size = array ? ek_dtype_size(array->shape.dtype) : 0;
    const size_t offset = (size_t)(in->rows * in->columns + column) * size;
    if (array && offset < array->bytes) /* a mapped file may have changed since it was measured */
        memcpy((char *)array->data + offset,
               array->shape.dtype == EK_I64 ? (void *)&number.integer : number.parts, size);
    return DONE;
}

static outcome read_row(reader *in, span line, tensor *array) {
    int64_t column = 0, empties = 0;
    cell next = {0};
    for (; next_cell(&line, in->separator, &next); empties += is_empty(next.text)) {
        if (is_empty(next.text))
            continue;
        if (empties > 0)
            return REFUSE(in, in->line, "cell %" PRId64 " is empty%s", column + 1,
                          in->rows + column == 0
                              ? "; if the first column is an index, save the file without it"
                              : "");
        TRY(read_cell(in, &next, column++, array));
    }
    /* A row of nothing is blank, but "" alone is how a single column shows a missing value. */
    if (column == 0 && !(empties == 1 && next.is_quoted && in->columns == 1))
        return DONE;
    if (column != in->columns)
        return REFUSE(in, in->line,
                      "has %" PRId64 " number%s, but line %" PRId64 " has %" PRId64 "%s", column,
                      column == 1 ? "" : "s", in->first_row_line, in->columns,
                      in->separator == ',' && column + in->columns == 3
                          ? "; if the commas are decimal, say --decimal ,"
                          : "");
    in->rows++;
    return DONE;
}

/* What only the whole file can show. */
static outcome check_doubts(const reader *in) {
    if (in->mark && !in->is_mark_certain)
        return REFUSE(in, in->marked_line,
                      "the '%c' in '%s' is ambiguous; if it is the decimal mark, say --decimal %c",
                      in->mark, shown(in->marked).text, in->mark);
    if (in->separator != ' ' && in->header_cells > 1 && in->header_cells != in->columns)
        return REFUSE(in, in->header_line,
                      "names %" PRId64 " columns, but the rows have %" PRId64
                      "; if it is a title, put a # before it",
                      in->header_cells, in->columns);
    if (!in->header_line && in->rows > 1 && in->counting_cells == in->columns &&
        in->integers == in->columns)
        return REFUSE(in, in->first_row_line, "%s",
                      "counts from 0, as a header from pandas does; if it is one, put a # before "
                      "it, and if not, write 0 as 0.0");
    return DONE;
}

/* Checks the text and finds its shape. With an array of that shape, it fills that too. */
static outcome read_matrix(const input_file *file, ek_shape *shape, tensor *array) {
    const span text = {file->bytes.bytes, file->bytes.bytes + file->bytes.size};
    reader in = {file->bytes.name, .asked_mark = file->decimal_mark, .rest = text};
    in.rest.begin += file->bytes.size >= 3 && memcmp(text.begin, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    in.separator = find_separator(&in);
    TRY(skip_headers(&in));
    in.first_row_line = in.line + 1;
    for (span line; next_line(&in.rest, &line);) {
        if (++in.line == in.first_row_line)
            in.columns = count_cells(line, in.separator).cells;
        TRY(read_row(&in, line, array));
    }
    const bool needs_i64 = in.has_wide_integer && in.integers == in.rows * in.columns;
    *shape = (ek_shape){in.has_complex ? EK_C128
                        : needs_i64    ? EK_I64
                                       : EK_F64,
                        2,
                        {in.rows, in.columns}};
    return check_doubts(&in);
}

/* Excel's "Unicode text" and PowerShell's redirections are UTF-16, with a byte-order mark. */
static outcome convert_utf16(source *file) {
    size_t left = file->size, room = left / 2 * 3;
    source converted = {file->name, malloc(room), .capacity = room};
    char *from = file->bytes, *to = converted.bytes;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool is_open = (intptr_t)converter != -1;
    const bool is_converted =
        to && is_open && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    if (is_open)
        iconv_close(converter);
    converted.size = converted.capacity - room;
    source_close(file);
    *file = converted;
    return is_converted
               ? DONE
               : FAIL(FAILED, "%s: cannot be read as UTF-16; save it as UTF-8", file->name);
}

static outcome declare_matrix(input_file *file, int64_t index, declaration *declared) {
    enum { FIRST_LOOK = 4096 }; /* lest an endless stream of something else be read to its end */
    (void)index;
    source *const text = &file->bytes;
    TRY(source_reach(text, FIRST_LOOK));
    const uint64_t start = text->size >= 2 ? source_number(text, 0, 2) : 0;
    const bool is_utf16 = start == 0xfeff || start == 0xfffe;
    if (is_utf16 || !memchr(text->bytes, 0, text->size < FIRST_LOOK ? text->size : FIRST_LOOK))
        TRY(source_reach(text, UINT64_MAX));
    if (is_utf16)
        TRY(convert_utf16(text));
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
