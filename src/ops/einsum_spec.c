/* Reading einsum specs, and pointing at a place in one. The grammar is NumPy's:
 *
 *     spec = term {"," term} ["->" term]
 *     term = {label | " "} ["..." {label | " "}]
 *
 * As in opt_einsum, a label may also be a digit or any code point above 127.
 */
#include "ops/einsum_spec.h"

#include "base/arithmetic.h"

#include <stdio.h>
#include <string.h>

/* A message shows at most this many characters on each side of the one at fault. */
enum { CONTEXT_LENGTH = 40 };

/* <ctype.h> would ask the locale. */
static bool is_alphanumeric(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

/* So would mbrtoc32(). Returns the bytes of the UTF-8 character above 127 that a text begins with,
 * or 0 if there is none. */
static int decode(const char *text, int32_t *code) {
    static const int32_t least[] = {[2] = 0x80, 0x800, 0x10000};
    const unsigned first = (unsigned char)text[0];
    const int length = first >= 0xf8   ? 0
                       : first >= 0xf0 ? 4
                       : first >= 0xe0 ? 3
                       : first >= 0xc0 ? 2
                                       : 0;
    *code = (int32_t)(first & 0x7fu >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    return *code >= least[length] && *code <= 0x10ffff ? length : 0;
}

/* It leaves out controls, spaces, combining accents, marks of direction and surrogates. */
bool ek_is_printable_label(int32_t label) {
    static const int32_t unprintable[][2] = {{0x7f, 0xa0},    {0xad, 0xad},     {0x300, 0x36f},
                                             {0x590, 0x8ff},  {0x2000, 0x206f}, {0xd800, 0xdfff},
                                             {0xfb1d, 0xffff}};
    for (int i = 0; i < EK_COUNT_OF(unprintable); i++)
        if (label >= unprintable[i][0] && label <= unprintable[i][1])
            return false;
    return true;
}

ek_text ek_label_text(int32_t label) {
    const int length = label < 0x80 ? 1 : label < 0x800 ? 2 : label < 0x10000 ? 3 : 4;
    ek_text encoded = {""};
    for (int i = length - 1; i > 0; i--, label >>= 6)
        encoded.text[i] = (char)(0x80 | (label & 0x3f));
    encoded.text[0] = (char)(length == 1 ? label : 0xf00 >> length | label);
    return encoded;
}

static bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

/* A character as messages show it: printable ASCII, so that each byte takes one column on any
 * terminal and the caret lines up. */
static ek_text escaped(char c) {
    ek_text shown;
    snprintf(shown.text, sizeof shown.text, is_printable(c) ? "%c" : "\\x%02x", (unsigned char)c);
    return shown;
}

/* Adds two lines to the last error: the text, and a caret under `position`. */
__attribute__((cold, noinline)) static void point_at(const char *text, size_t position) {
    const size_t first = position > CONTEXT_LENGTH ? position - CONTEXT_LENGTH : 0;
    const size_t end = position + strnlen(text + position, CONTEXT_LENGTH + 1);
    char line[EK_ERROR_CAPACITY / 2] = "";
    ek_append(line, sizeof line, "    %s", first > 0 ? "[cut] " : "");
    for (size_t i = first; i < position; i++)
        ek_append(line, sizeof line, "%s", escaped(text[i]).text);
    const int column = (int)strlen(line);
    for (size_t i = position; i < end; i++)
        ek_append(line, sizeof line, "%s", escaped(text[i]).text);
    ek_set_error("%s\n%s%s\n%*s^", ek_last_error(), line, text[end] ? " [cut]" : "", column, "");
}

#define FAIL_AT(text, position, ...)                                                               \
    (ek_set_error(__VA_ARGS__), point_at(text, position), EK_ERROR_SPEC)

void ek_spec_point_at(const ek_einsum_spec *spec, const ek_term *term, int i) {
    if (spec->text)
        point_at(spec->text, term->positions[i]);
}

ek_text ek_spec_label_name(const ek_einsum_spec *spec, int32_t label) {
    ek_text name;
    if (spec->text && ek_is_printable_label(label))
        snprintf(name.text, sizeof name.text, "label '%.4s'", ek_label_text(label).text);
    else
        snprintf(name.text, sizeof name.text, spec->text ? "label U+%04X" : "label %d", (int)label);
    return name;
}

static bool is_arrow(const char *text) {
    return text[0] == '-' && text[1] == '>';
}

static bool is_ellipsis(const char *text) {
    return text[0] == '.' && text[1] == '.' && text[2] == '.';
}

/* Reads from *position up to the first character that is no part of a term. */
static ek_status parse_term(const char *text, size_t *position, ek_term *term) {
    int count = 0;
    bool has_ellipsis = false;
    size_t at = *position;
    for (;; at++) {
        int32_t label = (unsigned char)text[at];
        const int length = label < 0x80 ? is_alphanumeric(text[at]) : decode(text + at, &label);
        if (length > 0) {
            if (count - has_ellipsis == EK_MAX_RANK)
                return FAIL_AT(text, at, "a term may have at most %d labels", EK_MAX_RANK);
            term->positions[count] = at;
            term->labels[count++] = label;
            at += (size_t)length - 1;
        } else if (is_ellipsis(text + at)) {
            if (has_ellipsis)
                return FAIL_AT(text, at, "a term may have only one ellipsis");
            has_ellipsis = true;
            term->positions[count] = at;
            term->labels[count++] = EK_ELLIPSIS;
            at += 2;
        } else if (text[at] != ' ' || at > EK_MAX_SPEC_LENGTH) {
            break;
        }
    }
    if (at > EK_MAX_SPEC_LENGTH)
        return EK_FAIL(EK_ERROR_SPEC, "a spec may have at most %d bytes", EK_MAX_SPEC_LENGTH);
    term->count = count;
    term->has_ellipsis = has_ellipsis;
    term->positions[count] = *position = at;
    return EK_OK;
}

/* Why a term cannot end with the character at `at`. */
__attribute__((cold, noinline)) static void explain_character(const char *text, size_t at) {
    switch (text[at]) {
    case ',': ek_set_error("',' after \"->\": there is only one output"); break;
    case '.': ek_set_error("'.' is not part of an ellipsis, \"...\""); break;
    case '-':
    case '>':
        if (is_arrow(text + at))
            ek_set_error("a spec may have only one \"->\"");
        else
            ek_set_error("'%c' is not part of an arrow, \"->\"", text[at]);
        break;
    default:
        ek_set_error("'%s' is not a label: those are a-z, A-Z, 0-9 and UTF-8 above 127",
                     escaped(text[at]).text);
    }
    point_at(text, at);
}

/* Sets the error for an input's term that ends at `at` with something other than the comma, the
 * arrow or the end of the text that was due. */
__attribute__((cold, noinline)) static void explain_inputs(const char *text, size_t at, int count) {
    if (text[at] != ',' && text[at] != '\0' && !is_arrow(text + at)) {
        explain_character(text, at);
        return;
    }
    size_t terms = 1;
    for (const char *c = text; *c && !is_arrow(c); c++)
        terms += *c == ',';
    ek_set_error("the spec is for %zu input%s, but %d %s given", terms, terms == 1 ? "" : "s",
                 count, count == 1 ? "was" : "were");
    point_at(text, at);
}

ek_status ek_spec_from_text(const char *text, int count, ek_term *terms, ek_einsum_spec *spec) {
    size_t at = 0;
    for (int input = 0; input < count; input++) {
        EK_TRY(parse_term(text, &at, &terms[input]));
        const bool last = input == count - 1;
        if (last ? text[at] != '\0' && !is_arrow(text + at) : text[at] != ',') {
            explain_inputs(text, at, count);
            return EK_ERROR_SPEC;
        }
        at += !last;
    }
    spec->text = text;
    spec->count = count;
    spec->inputs = terms;
    spec->has_output = text[at] != '\0';
    if (!spec->has_output)
        return EK_OK;

    at += strlen("->");
    EK_TRY(parse_term(text, &at, &spec->output));
    if (text[at] != '\0') {
        explain_character(text, at);
        return EK_ERROR_SPEC;
    }
    return EK_OK;
}

/* A failure's message does not say whose labels they are: the caller puts that in front. */
static ek_status copy_term(const ek_labels *given, ek_term *term) {
    if (given->count < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the count is %d", given->count);
    if (given->count > 0 && !given->labels)
        return EK_FAIL(EK_ERROR_ARGUMENT, "`labels` is NULL");
    term->count = given->count;
    term->has_ellipsis = false;
    for (int i = 0; i < given->count; i++) {
        const int32_t label = given->labels[i];
        if (label < 0 && label != EK_ELLIPSIS)
            return EK_FAIL(EK_ERROR_SPEC, "entry %d is %d, which is negative and not EK_ELLIPSIS",
                           i, label);
        if (label == EK_ELLIPSIS && term->has_ellipsis)
            return EK_FAIL(EK_ERROR_SPEC, "entry %d is a second ellipsis", i);
        term->has_ellipsis |= label == EK_ELLIPSIS;
        if (i - term->has_ellipsis == EK_MAX_RANK)
            return EK_FAIL(EK_ERROR_SPEC, "there are more than %d", EK_MAX_RANK);
        term->labels[i] = label;
    }
    return EK_OK;
}

ek_status ek_spec_from_labels(const ek_label_spec *labels, int count, ek_term *terms,
                              ek_einsum_spec *spec) {
    if (!labels->inputs)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the spec's `inputs` is NULL");
    for (int input = 0; input < count; input++) {
        const ek_status status = copy_term(&labels->inputs[input], &terms[input]);
        if (status != EK_OK)
            return EK_FAIL(status, "the labels of input %d: %s", input, ek_last_error());
    }
    spec->text = NULL;
    spec->count = count;
    spec->inputs = terms;
    spec->has_output = labels->output != NULL;
    const ek_status status = spec->has_output ? copy_term(labels->output, &spec->output) : EK_OK;
    if (status != EK_OK)
        return EK_FAIL(status, "the labels of the output: %s", ek_last_error());
    return EK_OK;
}
