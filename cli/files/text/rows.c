/* Reads the rows of a text matrix. Whatever could be read in two ways is refused, with its line. */
#include "rows.h"

#include "layout.h"
#include "octave.h"

typedef struct reader {
    const char *path;
    char asked_mark;
    text_layout layout;
    int64_t line; /* the latest that was taken, from 1 */
    span rest;

    int64_t rows, first_row_line;
    census first_row;
    int64_t integers, quoted;
    bool has_complex, has_wide_integer;
    int64_t gap_line; /* a line of empty cells that no row has followed yet, or 0 */
    bool follows_comment;
    /* The first number with a decimal mark, and whether any has shown that it is one. */
    span marked;
    int64_t marked_line;
    char mark;
    bool is_mark_certain;
} reader;

static outcome note_decimal_mark(reader *in, const cell *from, const numeral *number) {
    const char mark = number->decimal_mark;
    if (in->asked_mark && mark != in->asked_mark)
        return REFUSE(
            in->path, in->line,
            "'%s' has a '%c', but --decimal is '%c'; save the file without thousands separators",
            shown(from->text).text, mark, in->asked_mark);
    if (in->mark && mark != in->mark)
        return REFUSE(in->path, in->line,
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
    const bool is_usual = (mark == ',') == (in->layout.separator == ';');
    const bool may_separate =
        mark == ',' && in->layout.separator == ' ' && in->layout.columns == 1 && !from->is_quoted;
    in->is_mark_certain |= in->asked_mark || is_usual || (!number->may_be_grouped && !may_separate);
    return DONE;
}

static const char *advice_on_cell(const reader *in, span text, int64_t place) {
    if (begins_with(text, "##"))
        return "; a spreadsheet saves that for a column that is too narrow";
    if (kind_of(text) == MISSING || kind_of(text) == FILLER)
        return "; write nan for a missing value";
    if (in->rows > 0 || begins_with_error_value(text))
        return "";
    if (place == 1 && in->layout.header_cells == in->layout.columns &&
        (kind_of(text) == WORD || kind_of(text) == DATE))
        return "; if the column holds labels, leave its header empty";
    return "; if the line is a title, put a # before it";
}

static outcome read_cell(reader *in, const cell *from, int64_t column, tensor *array) {
    const int64_t place = in->layout.labels + column + 1;
    numeral number;
    if (!read_numeral(from->text, &number))
        return REFUSE(in->path, in->line, "cell %" PRId64 ", '%s', is not a number%s", place,
                      shown(from->text).text, advice_on_cell(in, from->text, place));
    if (number.decimal_mark)
        TRY(note_decimal_mark(in, from, &number));
    in->integers += number.is_integer;
    in->quoted += from->is_quoted;
    in->has_complex |= number.is_complex;
    in->has_wide_integer |= number.is_integer && (number.integer > INT64_C(1) << 53 ||
                                                  number.integer < -(INT64_C(1) << 53));
    const size_t size = array ? ek_dtype_size(array->shape.dtype) : 0;
    const size_t offset = (size_t)(in->rows * in->layout.columns + column) * size;
    if (array && offset < array->bytes) /* a mapped file may have changed since it was measured */
        memcpy((char *)array->data + offset,
               array->shape.dtype == EK_I64 ? (void *)&number.integer : number.parts, size);
    return DONE;
}

static outcome refuse_width(const reader *in, int64_t line, int64_t numbers, const char *advice) {
    const text_layout *const layout = &in->layout;
    char lack[48] = "";
    if (numbers < layout->columns)
        snprintf(lack, sizeof lack, ": cell %" PRId64 " is empty", layout->labels + numbers + 1);
    return REFUSE(in->path, line,
                  "has %" PRId64 " number%s, but line %" PRId64 " %s %" PRId64 "%s%s", numbers,
                  numbers == 1 ? "" : "s", layout->columns_line,
                  layout->columns_line <= layout->header_line ? "names" : "has", layout->columns,
                  lack, advice);
}

static outcome refuse_gap(const reader *in, int64_t line) {
    return refuse_width(in, line, 0,
                        "; the row may be missing values: write nan for each, or delete the line");
}

/* A spreadsheet's row of sums would pass for one more row. */
static outcome check_label(const reader *in, span label) {
    if ((is_word(label, "total") || is_word(label, "grand total") || is_word(label, "sum")) &&
        kind_of(in->first_row.first.text) != WORD)
        return REFUSE(in->path, in->line,
                      "cell 1, '%s', is unlike the other labels; delete the row if it has sums, "
                      "and rename it if not",
                      shown(label).text);
    return DONE;
}

static outcome read_row(reader *in, span line, tensor *array) {
    const text_layout *const layout = &in->layout;
    if (in->gap_line && layout->columns > 0)
        return refuse_gap(in, in->gap_line);
    if (in->rows == 0) {
        in->first_row = count_cells(line, layout->separator);
        in->first_row_line = in->line;
    }
    int64_t column = 0, empties = 0;
    cell next;
    for (int64_t label = 0; label < layout->labels; label++)
        if (next_cell(&line, layout->separator, &next) && label == 0)
            TRY(check_label(in, next.text));
    for (; next_cell(&line, layout->separator, &next); empties += is_empty(next.text)) {
        if (is_empty(next.text))
            continue;
        if (empties > 0)
            return REFUSE(in->path, in->line, "cell %" PRId64 " is empty%s",
                          layout->labels + column + 1,
                          in->rows + layout->labels + column == 0
                              ? "; if the first column is an index, save the file without it"
                              : "");
        TRY(read_cell(in, &next, column++, array));
    }
    const bool may_be_decimal =
        layout->separator == ',' && layout->labels == 0 && column + layout->columns == 3;
    if (column != layout->columns)
        return refuse_width(in, in->line, column,
                            may_be_decimal ? "; if the commas are decimal, say --decimal ," : "");
    in->rows++;
    return DONE;
}

static int64_t width_of(const text_layout *layout) {
    return layout->labels + layout->columns;
}

/* A line with nothing in its cells is a row of missing values if it has their separators, which in
 * a single column any line has. It is only blank if no row follows, or if it sets off a title. */
static outcome note_blank(reader *in, span line, const census *has) {
    const text_layout *const layout = &in->layout;
    const int64_t width = width_of(layout);
    if (has->first.is_quoted && !has->is_split) /* "" is how pandas writes a NaN in one column */
        return refuse_gap(in, in->line);
    const bool has_separators =
        has->is_split || (layout->separator == ' ' && (int64_t)length_of(line) == width - 1);
    const bool follows_title = in->rows == 0 && layout->labels == 0 && layout->header_cells == 1;
    if (!in->gap_line && (width == 1 ? !in->follows_comment : has_separators && !follows_title))
        in->gap_line = in->line;
    return DONE;
}

static bool precedes_comment(const reader *in) {
    span rest = in->rest, line;
    return next_line(&rest, &line) && begins_with_hash(line) &&
           count_cells(line, in->layout.separator).filled == 0;
}

/* Whether a line that begins with a # is a comment. It is a row instead if its first cell is a
 * spreadsheet's error value, or is a spreadsheet's #### and the line has a row's form. */
static bool is_comment(const reader *in, const census *has) {
    const int64_t width = width_of(&in->layout);
    if (has->filled == 0 || kind_of(has->first.text) == DAMAGED)
        return has->filled == 0;
    if (in->layout.separator != ' ' && has->is_split)
        return false;
    if (has->last_word > 0 || (width == 0 ? has->cells == 1 : has->cells != width))
        return true;
    return width == 1 && (in->follows_comment || precedes_comment(in)); /* a frame of hashes */
}

/* pandas does not quote a label like #1, so its row looks like one that is commented out. */
static outcome check_comment(const reader *in, span line) {
    const text_layout *const layout = &in->layout;
    span uncommented = line;
    accept_run(&uncommented, "#");
    if (layout->labels == 0 || begins_with(uncommented, " "))
        return DONE;
    const census has = count_cells(uncommented, layout->separator);
    if (has.cells != width_of(layout) || has.of_kind[NUMBER] < layout->columns)
        return DONE;
    return REFUSE(in->path, in->line,
                  "cell 1, '%s', may be a label or begin a comment; quote it, or put a space "
                  "after the #",
                  shown((span){line.begin, has.first.text.end}).text);
}

/* Punctuation above the rows underlines a title, unless it could stand for a row's values. */
static bool is_decoration(const reader *in, const census *has) {
    if (in->rows > 0 || !is_punctuation(has))
        return false;
    const bool is_drawn = has->cells == 1 || strchr(" |", in->layout.separator);
    return is_drawn && (has->of_kind[RULE] > 0 ||
                        (has->cells != width_of(&in->layout) && in->layout.columns > 0));
}

static outcome read_line(reader *in, span line, tensor *array) {
    const char separator = in->layout.separator;
    const bool has_hash = begins_with_hash(line);
    span rest = line;
    cell first;
    /* Most lines are plainly rows, and need no census. */
    if (in->rows == 0 || has_hash || !next_cell(&rest, separator, &first) || is_empty(first.text)) {
        const census has = count_cells(line, separator);
        if (has_hash && is_comment(in, &has)) {
            in->follows_comment = true;
            in->gap_line = width_of(&in->layout) == 1 ? 0 : in->gap_line;
            return check_comment(in, line);
        }
        if (has.filled == 0)
            return note_blank(in, line, &has);
        if (!has_hash && is_decoration(in, &has))
            return DONE;
    }
    in->follows_comment = false;
    return read_row(in, line, array);
}

/* Refuses the ambiguities that can be judged only once the whole file has been read. */
static outcome check_doubts(const reader *in) {
    const text_layout *const layout = &in->layout;
    if (in->rows == 0)
        return FAIL(FAILED, "%s: has no numbers", in->path);
    if (in->mark && !in->is_mark_certain)
        return REFUSE(in->path, in->marked_line,
                      "the '%c' in '%s' is ambiguous; if it is the decimal mark, say --decimal %c",
                      in->mark, shown(in->marked).text, in->mark);
    if (layout->labels > 0)
        return DONE;
    if (layout->separator != ' ' && layout->header_cells > 1 &&
        layout->header_cells != layout->columns)
        return REFUSE(in->path, layout->header_line,
                      "names %" PRId64 " columns, but the rows have %" PRId64
                      "; if it is a title, put a # before it",
                      layout->header_cells, layout->columns);
    if (layout->header_line || in->rows == 1)
        return DONE;
    if (in->first_row.counts_from_zero && in->integers == layout->columns)
        return REFUSE(in->path, in->first_row_line, "%s",
                      "counts from 0, as a header from pandas does; if it is one, put a # before "
                      "it, and if not, write 0 as 0.0");
    if (in->first_row.integers == layout->columns && in->first_row.quoted == layout->columns &&
        in->quoted == layout->columns)
        return REFUSE(in->path, in->first_row_line, "%s",
                      "is the only line in quotes, as a header from R is; if it is one, put a # "
                      "before it, and if not, remove the quotes");
    return DONE;
}

outcome read_matrix(const input_file *file, ek_shape *shape, tensor *array) {
    span text = {file->bytes.bytes, file->bytes.bytes + file->bytes.size};
    accept(&text, "\xef\xbb\xbf"); /* a byte-order mark */
    reader in = {.path = file->bytes.name, .asked_mark = file->decimal_mark};
    octave_shape declared;
    TRY(check_octave_comments(in.path, text, &declared));
    TRY(find_layout(in.path, text, in.asked_mark, &in.layout));
    in.rest = in.layout.body;
    in.line = in.layout.header_line;
    for (span line; next_line(&in.rest, &line);) {
        in.line++;
        TRY(read_line(&in, line, array));
    }
    TRY(check_doubts(&in));
    const int64_t columns = in.layout.columns;
    if (declared.rows >= 0 && declared.columns >= 0 &&
        (declared.rows != in.rows || declared.columns != columns))
        return FAIL(FAILED,
                    "%s: its comments declare %" PRId64 " by %" PRId64
                    " numbers, but it has %" PRId64 " by %" PRId64,
                    in.path, declared.rows, declared.columns, in.rows, columns);
    const bool needs_i64 = in.has_wide_integer && in.integers == in.rows * columns;
    *shape = (ek_shape){in.has_complex ? EK_C128
                        : needs_i64    ? EK_I64
                                       : EK_F64,
                        2,
                        {in.rows, columns}};
    return DONE;
}
