/* Reads the comments in Octave's text files. */
#include "octave.h"

#define REMEDY "write it with csvwrite(), after full() if need be"

/* Moves past the "# key: " of a line, if it has that. */
static bool accept_key(span *line, const char *key) {
    span rest = *line;
    if (!accept(&rest, "#"))
        return false;
    accept_run(&rest, " ");
    if (!accept(&rest, key) || !accept(&rest, ":"))
        return false;
    accept_run(&rest, " ");
    *line = rest;
    return true;
}

static bool is_among(span word, const char *const *list) {
    while (*list && !is_word(word, *list))
        list++;
    return *list != NULL;
}

typedef enum type_class { ROW_BY_ROW, OTHERWISE, UNKNOWN } type_class;

/* Classifies a type by the words of its name, as in "global float complex matrix". Other programs
 * write "# type:" too, so a name with any other word in it is unknown. */
static type_class classify(span name) {
    static const char *const plain[] = {"global", "float",  "bool",   "scalar", "matrix",
                                        "int8",   "int16",  "int32",  "int64",  "uint8",
                                        "uint16", "uint32", "uint64", NULL};
    static const char *const special[] = {"complex", "sparse",       "diagonal", "permutation",
                                          "range",   "double_range", "string",   "sq_string",
                                          "cell",    "struct",       NULL};
    if (is_word(name, "complex")) /* Octave would go on to say scalar or matrix */
        return UNKNOWN;
    type_class found = ROW_BY_ROW;
    int words = 0;
    for (cell word; next_cell(&name, ' ', &word); words++)
        if (is_among(word.text, special))
            found = OTHERWISE;
        else if (!is_among(word.text, plain))
            return UNKNOWN;
    return words > 0 ? found : UNKNOWN;
}

static void read_extent(span line, const char *key, int64_t *extent) {
    numeral number;
    if (accept_key(&line, key) && read_numeral(line, &number) && number.is_integer)
        *extent = number.integer;
}

outcome check_octave_comments(const char *path, span text, octave_shape *declared) {
    const bool is_signed = begins_with(text, "# created by octave");
    *declared = (octave_shape){-1, -1};
    span type = {0}, line;
    for (int64_t number = 1; next_line(&text, &line); number++) {
        if (accept_key(&line, "type") && (is_signed || classify(line) != UNKNOWN)) {
            if (type.begin)
                return REFUSE(path, number, "%s",
                              "begins a second of Octave's variables; save each in its own file");
            if (classify(line) != ROW_BY_ROW)
                return REFUSE(path, number,
                              "Octave's type '%s' is not saved as rows of numbers; %s",
                              shown(line).text, REMEDY);
            type = line;
        } else if (type.begin && accept_key(&line, "ndims")) {
            return REFUSE(path, number,
                          "Octave's type '%s' with ndims is not saved as rows of numbers; if it "
                          "has two axes, write it with csvwrite()",
                          shown(type).text);
        } else if (type.begin) {
            read_extent(line, "rows", &declared->rows);
            read_extent(line, "columns", &declared->columns);
        }
    }
    return DONE;
}
