/* Parses the dictionary at the head of a .npy file: as much of Python's syntax as writers use. */
#include "npy.h"

#include "../request.h"

#include <ctype.h>
#include <string.h>

typedef struct parser {
    const char *path, *start, *next;
} parser;

/* Keys and type codes are short, and only printable ASCII gets in, so it is safe to show. */
typedef struct short_string {
    char text[32];
} short_string;

const char *npy_type_code(ek_dtype dtype) {
    static const char *const codes[] = {
        [EK_BOOL] = "b1", [EK_I8] = "i1",  [EK_I16] = "i2", [EK_I32] = "i4",   [EK_I64] = "i8",
        [EK_U8] = "u1",   [EK_U16] = "u2", [EK_U32] = "u4", [EK_U64] = "u8",   [EK_F16] = "f2",
        [EK_F32] = "f4",  [EK_F64] = "f8", [EK_C64] = "c8", [EK_C128] = "c16",
    };
    return (int)dtype < COUNT_OF(codes) ? codes[dtype] : NULL;
}

static outcome expected(const parser *in, const char *what) {
    return FAIL(FAILED, "%s: damaged .npy header: expected %s at its byte %td", in->path, what,
                in->next - in->start);
}

/* Skips white space, and then `token` if it is there. */
static bool accept(parser *in, const char *token) {
    in->next += strspn(in->next, " \t\r\n");
    const bool found = strncmp(in->next, token, strlen(token)) == 0;
    if (found)
        in->next += strlen(token);
    return found;
}

static outcome parse_string(parser *in, short_string *string) {
    if (!accept(in, "'") && !accept(in, "\""))
        return expected(in, "a string");
    const char quote = in->next[-1];
    *string = (short_string){""};
    for (size_t length = 0; *in->next != quote; length++) {
        if (!isprint((unsigned char)*in->next) || length + 1 == sizeof string->text)
            return expected(in, "a closing quote");
        string->text[length] = *in->next++;
    }
    in->next++;
    return DONE;
}

static const char *describe_foreign_type(const char *code) {
    /* NumPy saves the types of the ml_dtypes package without their names. */
    if (strcmp(code, "V2") == 0)
        return "raw bytes, probably bf16, which needs a safetensors file";
    if (strcmp(code, "V1") == 0 || strcmp(code, "f1") == 0)
        return "raw bytes, probably 8-bit floats";
    switch (code[0]) {
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "raw bytes";
    default: break;
    }
    static const char *const long_doubles[] = {"f12", "f16", "c24", "c32"};
    for (int i = 0; i < COUNT_OF(long_doubles); i++)
        if (strcmp(code, long_doubles[i]) == 0)
            return "long doubles";
    return "elements of an unknown type";
}

/* Moves past a list of fields, whose opening bracket has been read. */
static outcome skip_fields(parser *in) {
    char quote = 0;
    for (int depth = 1; depth > 0; in->next++) {
        in->next += quote && *in->next == '\\';
        if (!*in->next)
            return expected(in, "the end of its fields");
        if (quote ? *in->next == quote : strchr("'\"", *in->next) != NULL)
            quote = (char)(quote ? 0 : *in->next);
        else if (!quote)
            depth += (strchr("[(", *in->next) != NULL) - (strchr("])", *in->next) != NULL);
    }
    return DONE;
}

static outcome parse_descr(parser *in, npy_header *header) {
    declaration *const declared = &header->declared;
    if (accept(in, "[") || accept(in, "(")) {
        snprintf(declared->foreign_type, sizeof declared->foreign_type, "a structured array");
        return skip_fields(in);
    }
    short_string descr;
    TRY(parse_string(in, &descr));
    const char order = descr.text[0];
    const bool explicit_order = order == '<' || order == '>';
    const char *const code = descr.text + (explicit_order || order == '|' || order == '=');
    header->is_big_endian = (explicit_order ? order : NPY_NATIVE_ORDER) == '>';

    for (ek_dtype dtype = EK_BOOL; dtype <= EK_C128; dtype++) {
        const char *const known = npy_type_code(dtype);
        if (known && strcmp(code, known) == 0) {
            declared->shape.dtype = dtype;
            return DONE;
        }
    }
    snprintf(declared->foreign_type, sizeof declared->foreign_type, "%s ('%s')",
             describe_foreign_type(code), descr.text);
    return DONE;
}

static outcome parse_order(parser *in, npy_header *header) {
    header->fortran_order = accept(in, "True");
    return header->fortran_order || accept(in, "False") ? DONE : expected(in, "True or False");
}

static outcome parse_shape(parser *in, npy_header *header) {
    ek_shape *const shape = &header->declared.shape;
    if (!accept(in, "("))
        return expected(in, "a tuple");
    for (shape->rank = 0; !accept(in, ")");) {
        if (shape->rank == EK_MAX_RANK)
            return FAIL(FAILED, "%s: has more than %d axes", in->path, EK_MAX_RANK);
        if (!read_count(&in->next, &shape->extents[shape->rank++]))
            return expected(in, "an extent from 0 to 2^63 - 1");
        accept(in, "L"); /* Python 2's long integers */
        if (!accept(in, ",") && *in->next != ')')
            return expected(in, "',' or ')'");
    }
    return DONE;
}

static const struct {
    const char *key;
    outcome (*parse)(parser *in, npy_header *header);
} entries[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static outcome parse_entry(parser *in, npy_header *header, bool *seen) {
    short_string key;
    TRY(parse_string(in, &key));
    if (!accept(in, ":"))
        return expected(in, "':'");
    for (int i = 0; i < COUNT_OF(entries); i++)
        if (strcmp(key.text, entries[i].key) == 0) {
            seen[i] = true;
            return entries[i].parse(in, header);
        }
    return FAIL(FAILED, "%s: damaged .npy header: unknown key '%s'", in->path, key.text);
}

outcome npy_parse_header(const char *path, const char *text, size_t length, npy_header *header) {
    parser in = {path, text, text};
    bool seen[COUNT_OF(entries)] = {false};
    if (!accept(&in, "{"))
        return expected(&in, "'{'");
    while (!accept(&in, "}")) {
        TRY(parse_entry(&in, header, seen));
        if (!accept(&in, ",") && *in.next != '}')
            return expected(&in, "',' or '}'");
    }
    accept(&in, "");
    if (in.next != text + length)
        return expected(&in, "only padding");

    for (int i = 0; i < COUNT_OF(entries); i++)
        if (!seen[i])
            return FAIL(FAILED, "%s: damaged .npy header: it has no '%s'", path, entries[i].key);
    return DONE;
}
