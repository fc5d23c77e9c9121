/* Reads a tensor network's JSON, with cJSON. There are two forms, and other keys are ignored:
 *
 *     cotengra's    {"inputs": [["i", "j"], "jk"], "output": ["i"], "size_dict": {"i": 8, ...}}
 *     the Einsum Benchmark's    {"format_string": "ij,jk->i", "shapes": [[8, 9], [9, 4]]} */
#include "network.h"

#ifdef HAS_CJSON

#include "../printable.h"
#include "../spec.h"
#include "json_values.h"
#include "source.h"

#include <inttypes.h>

/* A kilobyte for each of the most inputs. It is limited because cJSON takes up to 40 times a text's
 * size. */
enum { LONGEST_FILE = 128 << 20 };

typedef struct label_size {
    const char *name;
    int64_t extent;
    bool is_in_input, is_in_output;
} label_size;

typedef struct reader {
    const char *name; /* of the file */
    cJSON *json;
    label_size *sizes; /* sorted by name; a label is its place here */
    int32_t *next_label;
    ek_dtype dtype;
    equation *labelled;
    operands *all;
} reader;

#define REFUSE(in, format, ...) FAIL(FAILED, "%s: " format, (in)->name, ##__VA_ARGS__)

static int line_of(const char *text, const char *place) {
    int line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

/* Whether the text ends inside a string, a list or an object. */
static bool is_unclosed(const char *text) {
    int depth = 0;
    bool is_in_string = false;
    for (; *text; text++)
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string)
            depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
    return is_in_string || depth > 0;
}

static outcome parse_text(reader *in, const char *text) {
    const char *end = text;
    if ((in->json = cJSON_ParseWithOpts(text, &end, true)) == NULL) {
        if (!text[strspn(text, " \t\r\n")])
            return REFUSE(in, "is empty");
        if (is_unclosed(text))
            return REFUSE(in,
                          "truncated, or a bracket or a quote is not closed: bad JSON on line %d",
                          line_of(text, end));
        const size_t rest = strcspn(end, "\r\n");
        if (rest == 0)
            return REFUSE(in, "bad JSON at the end of line %d; is there a comma too many?",
                          line_of(text, end));
        return REFUSE(in, "bad JSON on line %d, at '%s'", line_of(text, end),
                      printable_part(end, rest < 20 ? rest : 20).text);
    }
    for (const char *next = text; *next;) {
        const int length = decode_character(next, &(uint32_t){0});
        if (length == 0)
            return REFUSE(in, "line %d is not UTF-8; save the file as that", line_of(text, next));
        next += length;
    }
    return DONE;
}

/* cJSON passes over UTF-8's byte-order mark. */
static outcome parse_file(reader *in, source *file) {
    TRY(source_reach(file, LONGEST_FILE + 1));
    if (file->size > LONGEST_FILE)
        return REFUSE(in, "is larger than %d MiB, the limit for a network", LONGEST_FILE >> 20);
    if (source_is_utf16(file))
        TRY(source_convert_utf16(file));
    if (has_nul(file->bytes, file->size))
        return REFUSE(in, "is not a network in JSON: it has a NUL");
    char *const text = strndup(file->size > 0 ? file->bytes : "", file->size);
    outcome result = text ? source_check(file) : FAIL(FAILED, "out of memory");
    if (result == DONE)
        result = parse_text(in, text);
    free(text);
    return result;
}

/* Finds a key of the file's object, which must be there once. */
static outcome find_key(const reader *in, const char *key, const cJSON **found) {
    *found = NULL;
    for (const cJSON *item = in->json->child; item; item = item->next)
        if (strcmp(item->string, key) == 0) {
            if (*found)
                return REFUSE(in, "has \"%s\" twice", key);
            *found = item;
        }
    return *found ? DONE : REFUSE(in, "has no \"%s\"", key);
}

/* Makes an input for each item of a list. */
static outcome create_inputs(const reader *in, const cJSON *list) {
    const int count = cJSON_IsArray(list) ? cJSON_GetArraySize(list) : 0;
    if (count < 1 || count > EK_MAX_INPUTS)
        return REFUSE(in, "\"%s\" must be a list of 1 to %d tensors", list->string, EK_MAX_INPUTS);
    TRY(operands_create(in->all, count));
    for (int32_t i = 0; i < count; i++)
        in->all->inputs[i].shape.dtype = in->dtype;
    return DONE;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const label_size *)a)->name, ((const label_size *)b)->name);
}

static const char *fault_of_extent(const cJSON *extent) {
    return !cJSON_IsNumber(extent)         ? "is not a number"
           : extent->valuedouble < 0       ? "is negative"
           : extent->valuedouble >= 0x1p53 ? "is above 2^53 - 1"
                                           : "is not a whole number";
}

static outcome read_sizes(reader *in, const cJSON *dictionary) {
    if (!cJSON_IsObject(dictionary))
        return REFUSE(in, "\"size_dict\" must be an object that gives each label its extent");
    const size_t count = (size_t)cJSON_GetArraySize(dictionary);
    label_size *next = in->sizes = calloc(count + 1, sizeof *in->sizes);
    char **const names = in->labelled->names = calloc(count + 1, sizeof *names);
    if (!next || !names)
        return FAIL(FAILED, "out of memory");
    for (const cJSON *item = dictionary->child; item; item = item->next) {
        if (!is_count(item))
            return REFUSE(in, "the extent of '%s' %s", printable(item->string).text,
                          fault_of_extent(item));
        *next++ = (label_size){.name = item->string, .extent = (int64_t)item->valuedouble};
    }
    qsort(in->sizes, count, sizeof *in->sizes, by_name);
    in->labelled->label_limit = (int32_t)count;
    for (const label_size *size = in->sizes; size < next; size++) {
        if (size > in->sizes && by_name(size - 1, size) == 0)
            return REFUSE(in, "\"size_dict\" has '%s' twice", printable(size->name).text);
        if (!(names[size - in->sizes] = strdup(size->name)))
            return FAIL(FAILED, "out of memory");
    }
    return DONE;
}

static ek_text term_name(const reader *in, int32_t term) {
    ek_text name = {"the output"};
    if (term < in->all->count)
        snprintf(name.text, sizeof name.text, "input %d", term);
    return name;
}

/* Gives a term its next label, and an input its next axis. */
static outcome add_label(reader *in, int32_t term, const char *name) {
    ek_labels *const labels = &in->labelled->terms[term];
    label_size *const size = bsearch(&(label_size){.name = name}, in->sizes,
                                     (size_t)in->labelled->label_limit, sizeof *size, by_name);
    if (!size)
        return REFUSE(in, "\"size_dict\" has no size for '%s', a label of %s", printable(name).text,
                      term_name(in, term).text);
    if (labels->count == EK_MAX_RANK)
        return REFUSE(in, "%s has more than %d labels", term_name(in, term).text, EK_MAX_RANK);
    if (term < in->all->count) {
        ek_shape *const shape = &in->all->inputs[term].shape;
        shape->extents[shape->rank++] = size->extent;
        size->is_in_input = true;
    } else if (!size->is_in_input || size->is_in_output) {
        return REFUSE(in, "the output has '%s'%s", printable(name).text,
                      size->is_in_output ? " twice" : ", which is in no input");
    } else {
        size->is_in_output = true;
    }
    *in->next_label++ = (int32_t)(size - in->sizes);
    labels->count++;
    return DONE;
}

static outcome read_term(reader *in, int32_t term, const cJSON *json) {
    if (!cJSON_IsArray(json) && !cJSON_IsString(json))
        return REFUSE(in, "%s must be a list of labels, or a string of them",
                      term_name(in, term).text);
    in->labelled->terms[term].labels = in->next_label;
    for (const char *next = cJSON_IsString(json) ? json->valuestring : ""; *next;) {
        ek_text name = {""};
        const size_t length = (size_t)decode_character(next, &(uint32_t){0});
        if (length == 0)
            return REFUSE(in, "%s is not UTF-8", term_name(in, term).text);
        memcpy(name.text, next, length);
        TRY(add_label(in, term, name.text));
        next += length;
    }
    for (const cJSON *label = json->child; label; label = label->next) {
        ek_text number = {""};
        if (is_integer(label))
            snprintf(number.text, sizeof number.text, "%" PRId64, (int64_t)label->valuedouble);
        else if (!cJSON_IsString(label))
            return REFUSE(in, "%s has a label that is neither a string nor an integer below 2^53",
                          term_name(in, term).text);
        TRY(add_label(in, term, cJSON_IsString(label) ? label->valuestring : number.text));
    }
    return DONE;
}

static size_t most_labels(const cJSON *term) {
    return cJSON_IsString(term) ? strlen(term->valuestring) : (size_t)cJSON_GetArraySize(term);
}

static outcome read_cotengra(reader *in) {
    const cJSON *inputs, *output, *sizes;
    TRY(find_key(in, "inputs", &inputs));
    TRY(find_key(in, "output", &output));
    TRY(find_key(in, "size_dict", &sizes));
    TRY(create_inputs(in, inputs));
    TRY(read_sizes(in, sizes));

    size_t labels = most_labels(output);
    for (const cJSON *term = inputs->child; term; term = term->next)
        labels += most_labels(term);
    TRY(equation_create(in->labelled, in->all->count, labels));
    in->labelled->has_output = true;
    in->next_label = in->labelled->labels;
    int32_t count = 0;
    for (const cJSON *term = inputs->child; term; term = term->next)
        TRY(read_term(in, count++, term));
    TRY(read_term(in, count, output));
    return equation_spell(in->labelled);
}

static outcome read_einsum_benchmark(const reader *in) {
    const cJSON *spec, *shapes;
    TRY(find_key(in, "format_string", &spec));
    TRY(find_key(in, "shapes", &shapes));
    if (!cJSON_IsString(spec))
        return REFUSE(in, "\"format_string\" must be a string, such as \"ij,jk->ik\"");
    TRY(create_inputs(in, shapes));
    if (count_inputs(spec->valuestring) != in->all->count)
        return REFUSE(in, "\"format_string\" has %d inputs, but \"shapes\" has %d",
                      count_inputs(spec->valuestring), in->all->count);
    int32_t input = 0;
    for (const cJSON *list = shapes->child; list; list = list->next, input++) {
        ek_shape *const shape = &in->all->inputs[input].shape;
        for (const cJSON *item = list->child; item; item = item->next)
            if (!is_count(item))
                return REFUSE(in, "an extent of input %d %s", input, fault_of_extent(item));
        if ((shape->rank = read_counts(list, shape->extents, EK_MAX_RANK)) < 0)
            return REFUSE(in, "the shape of input %d must be a list of up to %d extents", input,
                          EK_MAX_RANK);
    }
    return equation_from_spec(spec->valuestring, in->labelled);
}

static outcome read_either_form(reader *in) {
    if (cJSON_GetObjectItemCaseSensitive(in->json, "format_string"))
        TRY(read_einsum_benchmark(in));
    else if (cJSON_GetObjectItemCaseSensitive(in->json, "inputs"))
        TRY(read_cotengra(in));
    else
        return REFUSE(in, "is not a network: that is an object with \"inputs\", \"output\" and "
                          "\"size_dict\", or with \"format_string\" and \"shapes\"");
    return equation_shape_result(in->labelled, in->all);
}

outcome read_network(const char *path, ek_dtype dtype, equation *labelled, operands *all) {
    source file;
    outcome result = source_open(path, &file);
    reader in = {labelled->file = file.name, .dtype = dtype, .labelled = labelled, .all = all};
    if (result == DONE)
        result = parse_file(&in, &file);
    source_close(&file);
    if (result == DONE)
        result = read_either_form(&in);
    cJSON_Delete(in.json);
    free(in.sizes);
    return result;
}

#else

outcome read_network(const char *path, ek_dtype dtype, equation *labelled, operands *all) {
    (void)dtype, (void)labelled, (void)all;
    return FAIL(FAILED,
                "%s: this einkern was built without cJSON, which reads networks; install "
                "libcjson-dev and build it again",
                path);
}

#endif
