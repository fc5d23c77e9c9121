/* Finds a text matrix's separator, its header, and the labels that pandas and R put before rows. */
#include "layout.h"

/* Finds the separator: the first that splits a line into numbers only, or into labels and numbers
 * below a header that begins with that separator. Failing that, it is the one that makes the most
 * bytes of any line into numbers, so that a complaint is about the right cell. */
static char find_separator(span text, char decimal_mark) {
    enum { MOST_TRIED = 1000 }; /* splits with a number in them */
    static const char separators[] = ";|\t, ";
    int64_t header_cells[sizeof separators] = {0}, tried = 0;
    char likeliest = ' ';
    size_t most = 0;
    for (span line; tried < MOST_TRIED && next_line(&text, &line);)
        for (int i = 0; separators[i]; i++) {
            const census found = count_cells(line, separators[i]);
            if ((!found.is_split && separators[i] != ' ') ||
                (separators[i] == decimal_mark && !memchr(line.begin, '"', length_of(line))))
                continue;
            const int64_t numbers = found.of_kind[NUMBER];
            if (numbers > 0 && (numbers == found.filled || found.cells == header_cells[i]))
                return separators[i];
            if (found.unnamed > 0 && found.filled > 0)
                header_cells[i] = found.cells;
            tried += numbers > 0;
            if (found.number_bytes > most) {
                most = found.number_bytes;
                likeliest = separators[i];
            }
        }
    return likeliest;
}

/* A line that has something to show of the layout. With `number` 0, there is no such line. */
typedef struct table_line {
    span text, rest;
    int64_t number;
    census has;
} table_line;

/* Passes over blank lines, comments and punctuation. Any of those may yet be a row that has lost
 * its values, which is judged once the rows' width is known. */
static table_line line_after(const table_line *above, char separator) {
    table_line next = {.rest = above->rest, .number = above->number};
    while (next_line(&next.rest, &next.text)) {
        next.number++;
        next.has = count_cells(next.text, separator);
        const bool may_be_comment = begins_with_hash(next.text) &&
                                    kind_of(next.has.first.text) != DAMAGED &&
                                    (separator == ' ' || !next.has.is_split);
        if (next.has.filled > 0 && !is_punctuation(&next.has) && !may_be_comment)
            return next;
    }
    return (table_line){.rest = next.rest};
}

static int64_t indent_of(const table_line *line) {
    span text = line->text;
    return accept_run(&text, " ");
}

static bool is_all_quoted(const census *line) {
    return line->quoted == line->filled;
}

static bool is_name(span text) {
    return kind_of(text) == WORD || kind_of(text) == DATE;
}

/* R quotes row names, and never numbers. */
static bool has_quoted_label(const census *row) {
    return row->first.is_quoted && row->quoted == 1 && row->filled > 1;
}

/* What holds for the first cell of every row. */
typedef struct first_column {
    bool has_names, has_quoted_labels, has_integers;
    bool counts; /* through two rows or more, from 0 as pandas does or from 1 as R does */
    int64_t start, rows;
} first_column;

static first_column survey_first_column(const table_line *first_row, char separator) {
    first_column column = {true, true, true, true, 0, 0};
    for (table_line row = *first_row;
         row.number && (column.has_names || column.has_quoted_labels || column.has_integers);
         row = line_after(&row, separator), column.rows++) {
        numeral number;
        column.has_names &= is_name(row.has.first.text);
        column.has_quoted_labels &= has_quoted_label(&row.has);
        column.has_integers &= read_numeral(row.has.first.text, &number) && number.is_integer;
        column.start = column.rows == 0 ? number.integer : column.start;
        column.counts &= (column.start == 0 || column.start == 1) &&
                         number.integer == column.start + column.rows;
    }
    column.counts &= column.has_integers && column.rows > 1;
    return column;
}

static int64_t count_spaces(span text) {
    int64_t spaces = 0;
    for (const char *at = text.begin; at < text.end; at++)
        spaces += *at == ' ';
    return spaces;
}

/* With spaces between cells, a missing value leaves only its space. So a row of pandas' that has
 * one seems no wider than its indented header, but has as many spaces. */
static bool has_spaces_of(const table_line *header, const table_line *row) {
    const int64_t indent = indent_of(header), spaces = count_spaces(header->text);
    return indent > 0 && indent_of(row) == 0 && spaces == indent + header->has.cells - 1 &&
           spaces == count_spaces(row->text);
}

/* For a line that begins with empty cells and has no word: are they above labels, so that the rest
 * names columns (",0,1"), or is it a row whose first values are missing? */
static bool heads_labels(const census *line, const census *above, const table_line *below,
                         char separator) {
    if (!below->number || below->has.unnamed >= line->unnamed)
        return false;
    if (line->counts_from_zero || line->of_kind[DATE] == line->filled ||
        (is_all_quoted(line) && has_quoted_label(&below->has)))
        return true;
    if (above->unnamed > 0 || line->unnamed > 1)
        return false;
    const first_column column = survey_first_column(below, separator);
    return is_name(below->has.first.text) ||
           (line->integers == line->filled && column.counts && column.start == 0);
}

/* For a line of numbers: does it name the columns of wider rows, whose labels have no header? */
static bool is_short_header(const table_line *line, const census *above, const table_line *below,
                            char separator) {
    const bool is_wider = below->has.cells > line->has.cells;
    if (is_all_quoted(&line->has))
        return is_wider && above->quoted == 0 && has_quoted_label(&below->has);
    return separator == ' ' && line->has.counts_from_zero && below->number &&
           (is_wider ? indent_of(line) > 0 && indent_of(below) == 0 : has_spaces_of(line, below));
}

/* Whether a line, which has only titles and headers above it, is one too. */
static bool is_heading(const table_line *line, const table_line *above, char separator) {
    const census *const has = &line->has;
    if (has->unnamed < above->has.unnamed && has->last_word <= above->has.unnamed)
        return false; /* it has a label, and no word where the numbers belong */
    if (has->unnamed > 0 && has->last_word > 0)
        return true;
    if (has->unnamed == 0 && has->of_kind[NUMBER] + has->of_kind[DAMAGED] + has->of_kind[DATE] == 0)
        return has->of_kind[MISSING] == 0 || has->last_word > 1;
    const table_line below = line_after(line, separator);
    return has->unnamed > 0 ? heads_labels(has, &above->has, &below, separator)
                            : is_short_header(line, &above->has, &below, separator);
}

/* The lines around the top of the numbers, in their order. */
typedef struct table_top {
    const char *path;
    char separator;
    table_line upper, header, row;
} table_top;

/* With spaces between cells, the empty cell above labels is only an indent. pandas' to_csv() writes
 * a space for each level of labels, and a printed table has each name flush with its numbers. */
static int64_t count_labels_under_indent(const table_top *top) {
    const table_line *const header = &top->header, *const row = &top->row;
    const int64_t indent = indent_of(header), extra = row->has.cells - header->has.cells;
    if (top->separator != ' ' || indent == 0 || indent_of(row) > 0)
        return 0;
    if (extra > 0 && (indent == extra || length_of(header->text) == length_of(row->text)))
        return extra;
    return has_spaces_of(header, row) ? indent : 0;
}

/* pandas puts the index's name on a line of its own, between the columns' names and the rows. A row
 * that has a label and no values looks the same. */
static bool may_name_index(const table_top *top) {
    const census *const upper = &top->upper.has, *const header = &top->header.has;
    if (!top->upper.number || header->cells >= top->row.has.cells)
        return false;
    if (top->separator == ' ')
        return upper->cells + header->cells == top->row.has.cells &&
               (indent_of(&top->upper) > 0 || (is_all_quoted(upper) && is_all_quoted(header))) &&
               indent_of(&top->header) == 0 && indent_of(&top->row) == 0;
    return upper->cells == top->row.has.cells && header->is_split &&
           survey_first_column(&top->row, top->separator).counts;
}

/* R's write.table() leaves out the header's cell above its row names. So would a title that happens
 * to have one word less than the rows have numbers, and only the first column can tell which. */
static outcome judge_short_header(const table_top *top, int64_t *labels) {
    const census *const header = &top->header.has;
    const first_column column = survey_first_column(&top->row, top->separator);
    const bool is_spaced = top->separator == ' ';
    *labels = column.has_names || (column.has_quoted_labels && is_all_quoted(header)) ||
              is_word(header->first.text, "v1") || /* R's name for a first column that has none */
              (column.counts && !is_spaced && header->cells > 1);
    const bool is_like_index = column.counts || (is_spaced && header->cells > 1 &&
                                                 column.has_integers && top->row.has.integers == 1);
    if (*labels == 0 && is_like_index && (is_spaced || count_spaces(top->header.text) == 0))
        return REFUSE(top->path, top->row.number,
                      "cell 1, '%s', may be a label, since line %" PRId64
                      " has one name too few; if that is a title, put a # before it, and if it is "
                      "a header, begin it with \"\" and a separator",
                      shown(top->row.has.first.text).text, top->header.number);
    return DONE;
}

/* Counts the columns of labels below a header that begins with empty cells. */
static outcome count_unnamed_labels(table_top *top, int64_t *labels) {
    const census *const row = &top->row.has;
    const table_line below = line_after(&top->row, top->separator);
    *labels = top->header.has.unnamed;
    if (*labels >= top->header.has.cells)
        return REFUSE(top->path, top->header.number, "%s",
                      "names no column, so all would hold labels; put a # before it");
    if (row->unnamed >= *labels && below.number && below.has.unnamed < *labels)
        return REFUSE(top->path, top->row.number, "%s",
                      "cell 1 is empty, so this may be a second header; if it is one, put a # "
                      "before it, and if it is a row, give it a label");
    /* Below two headers, words in place of the rows' numeric labels are the index's names. */
    if (top->upper.has.unnamed == *labels && row->cells <= *labels && row->last_word > 0 &&
        below.number && kind_of(below.has.first.text) != WORD) {
        top->header.number = top->row.number;
        top->header.rest = top->row.rest;
    }
    return DONE;
}

/* Counts the columns of labels below a header that names each column of numbers, and not the
 * labels. */
static outcome count_headless_labels(const table_top *top, int64_t *labels) {
    const table_line *const header = &top->header, *const row = &top->row;
    if (may_name_index(top))
        return REFUSE(top->path, header->number,
                      "cell 1, '%s', may name an index or a row of missing values; save the file "
                      "without its index, or if the line is a title, put a # before it",
                      shown(header->has.first.text).text);
    if (!header->number || header->number + 1 != row->number)
        return DONE;
    *labels = count_labels_under_indent(top);
    /* A spreadsheet pads its titles with separators. */
    const bool is_padded = top->separator != ' ' && header->text.end[-1] == top->separator;
    return *labels == 0 && !is_padded && header->has.cells + 1 == row->has.cells
               ? judge_short_header(top, labels)
               : DONE;
}

/* Counts a first column as labels if it is R's quoted row numbers, written without a header. */
static outcome count_quoted_labels(const table_top *top, int64_t *labels) {
    if (!has_quoted_label(&top->row.has) || top->header.has.cells == top->row.has.cells)
        return DONE;
    const first_column column = survey_first_column(&top->row, top->separator);
    *labels = column.has_quoted_labels && column.counts;
    if (*labels == 0 && column.has_quoted_labels && column.has_integers && column.rows > 1)
        return REFUSE(top->path, top->row.number,
                      "cell 1, '%s', is in the only column in quotes, as R's row names are; save "
                      "the file with its header, or without them, or remove the quotes",
                      shown(top->row.has.first.text).text);
    return DONE;
}

/* A column without a name among the others may be a level of an index, or lie under a merged cell.
 */
static outcome check_names(const table_top *top) {
    const census *const header = &top->header.has, *const upper = &top->upper.has;
    if (header->first_gap <= header->unnamed || header->cells != top->row.has.cells ||
        (upper->cells == header->cells && !upper->first_gap))
        return DONE;
    return REFUSE(top->path, top->header.number,
                  "cell %" PRId64 " is empty, so its column may hold labels; name it or remove it",
                  header->first_gap);
}

outcome find_layout(const char *path, span text, char decimal_mark, text_layout *layout) {
    table_top top = {path, find_separator(text, decimal_mark), .header.rest = text};
    while ((top.row = line_after(&top.header, top.separator)).number &&
           is_heading(&top.row, &top.header, top.separator)) {
        top.upper = top.header;
        top.header = top.row;
    }
    const int64_t names = top.header.has.cells - top.header.has.unnamed,
                  names_line = top.header.number;
    int64_t labels = 0;
    TRY(check_names(&top));
    if (top.row.number)
        TRY(top.header.has.unnamed ? count_unnamed_labels(&top, &labels)
                                   : count_headless_labels(&top, &labels));
    const bool is_named = labels > 0;
    if (!is_named)
        TRY(count_quoted_labels(&top, &labels));
    *layout = (text_layout){.separator = top.separator,
                            .header_line = top.header.number,
                            .header_cells = top.header.has.cells,
                            .body = top.header.rest,
                            .labels = labels,
                            .columns = is_named ? names : top.row.has.cells - labels,
                            .columns_line = is_named ? names_line : top.row.number};
    return DONE;
}
