/* Reads and writes safetensors files, with cJSON for their headers. A file is
 *
 *     the header's length (8 bytes, little-endian)   the header   the elements
 *
 * The header is {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, ...}, perhaps
 * with "__metadata__". The offsets count from the header's end, and leave no gap or overlap. The
 * elements are little-endian and row-major. */
#include "format.h"

#ifdef HAS_CJSON

#include "../printable.h"
#include "json_values.h"

#include <inttypes.h>
#include <string.h>

#define METADATA "__metadata__"

enum {
    LENGTH_BYTES = 8,
    /* Enough for 100,000 tensors. It is limited because cJSON takes up to 40 times a text's
     * size. */
    LONGEST_HEADER = 16 << 20
};

static const char *const type_names[] = {
    [EK_BOOL] = "BOOL", [EK_I8] = "I8",   [EK_I16] = "I16", [EK_I32] = "I32", [EK_I64] = "I64",
    [EK_U8] = "U8",     [EK_U16] = "U16", [EK_U32] = "U32", [EK_U64] = "U64", [EK_F16] = "F16",
    [EK_BF16] = "BF16", [EK_F32] = "F32", [EK_F64] = "F64", [EK_C64] = "C64",
};

typedef struct member {
    cJSON *json;
    ek_dtype dtype; /* EK_DTYPE_AUTO for one that einkern lacks */
    int64_t begin, end;
    const char *elements; /* only for writing */
} member;

typedef struct parsed_header {
    cJSON *json;
    size_t data_at;
    member *members; /* in the order of their elements */
} parsed_header;

static cJSON *field(const cJSON *object, const char *name) {
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static outcome damaged(const input_file *file, const cJSON *json, const char *fault) {
    return FAIL(FAILED, "%s: damaged safetensors header: '%s' %s", file->bytes.name,
                printable(json->string).text, fault);
}

static outcome parse_member(const input_file *file, member *entry, ek_shape *shape) {
    const cJSON *const json = entry->json;
    const char *const type = cJSON_GetStringValue(field(json, "dtype"));
    int64_t offsets[2], bytes;
    if (!type)
        return damaged(file, json, "has no dtype");
    if ((shape->rank = read_counts(field(json, "shape"), shape->extents, EK_MAX_RANK)) < 0)
        return damaged(file, json, "needs a shape of up to 64 extents, each from 0 to 2^53 - 1");
    if (read_counts(field(json, "data_offsets"), offsets, 2) != 2 || offsets[0] > offsets[1])
        return damaged(file, json, "needs two ascending data_offsets, each from 0 to 2^53 - 1");
    for (shape->dtype = EK_C64; shape->dtype != EK_DTYPE_AUTO; shape->dtype--)
        if (strcmp(type, type_names[shape->dtype]) == 0)
            break;
    *entry = (member){entry->json, shape->dtype, offsets[0], offsets[1], NULL};
    if (shape->dtype != EK_DTYPE_AUTO &&
        (ek_shape_bytes(shape, &bytes) != EK_OK || bytes != entry->end - entry->begin))
        return FAIL(FAILED, "%s: '%s' declares %s %s, but has %" PRId64 " bytes", file->bytes.name,
                    printable(json->string).text, ek_dtype_name(shape->dtype),
                    format_shape(shape).text, entry->end - entry->begin);
    return DONE;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const member *)a)->json->string, ((const member *)b)->json->string);
}

static int by_place(const void *left, const void *right) {
    const member *const a = left, *const b = right;
    const int64_t difference = a->begin != b->begin ? a->begin - b->begin : a->end - b->end;
    return difference != 0 ? (difference > 0) - (difference < 0) : by_name(a, b);
}

/* The widest first, which leaves every tensor aligned. */
static int by_width(const void *a, const void *b) {
    const int difference = (int)ek_dtype_size(((const member *)b)->dtype) -
                           (int)ek_dtype_size(((const member *)a)->dtype);
    return difference != 0 ? difference : by_name(a, b);
}

static outcome parse_json(source *file, parsed_header *header) {
    const uint64_t length = file->size >= LENGTH_BYTES ? source_number(file, 0, LENGTH_BYTES) : 0;
    if (length == 0 || file->size == LENGTH_BYTES || !begins_json_object(file->bytes[LENGTH_BYTES]))
        return FAIL(FAILED, "%s: is not a safetensors file: no header follows its first 8 bytes",
                    file->name);
    if (length > LONGEST_HEADER)
        return FAIL(FAILED, "%s: declares a header of %" PRIu64 " bytes; the limit is %d",
                    file->name, length, LONGEST_HEADER);
    TRY(source_reach(file, header->data_at = LENGTH_BYTES + length));
    if (file->size < header->data_at)
        return FAIL(FAILED, "%s: truncated: it ends inside its safetensors header", file->name);
    if (has_nul(file->bytes + LENGTH_BYTES, length))
        return FAIL(FAILED, "%s: damaged safetensors header: it has a NUL", file->name);

    char *const text = strndup(file->bytes + LENGTH_BYTES, length);
    const char *end = text;
    if (!text)
        return FAIL(FAILED, "out of memory");
    header->json = cJSON_ParseWithOpts(text, &end, true);
    if (!header->json)
        complain("%s: damaged safetensors header: bad JSON at its byte %td", file->name,
                 end - text);
    else if (!cJSON_IsObject(header->json))
        complain("%s: damaged safetensors header: it is no JSON object", file->name);
    free(text);
    return cJSON_IsObject(header->json) ? DONE : FAILED;
}

static outcome check_layout(input_file *file, const parsed_header *header) {
    int64_t end = 0;
    for (const member *next = header->members; next < header->members + file->count; next++) {
        if (next->begin != end)
            return damaged(file, next->json, "does not begin where the tensor before it ends");
        end = next->end;
    }
    TRY(source_reach(&file->bytes, header->data_at + (uint64_t)end + 1));
    const size_t held = file->bytes.size - header->data_at;
    if (held < (uint64_t)end)
        return FAIL(FAILED, "%s: truncated: its tensors need %" PRId64 " bytes, but it holds %zu",
                    file->bytes.name, end, held);
    if (held > (uint64_t)end)
        return FAIL(FAILED, "%s: is damaged: it goes on after its last tensor", file->bytes.name);
    return DONE;
}

static outcome open_safetensors(input_file *file) {
    parsed_header *const header = file->parsed = calloc(1, sizeof *header);
    if (!header)
        return FAIL(FAILED, "out of memory");
    TRY(parse_json(&file->bytes, header));
    const size_t most = (size_t)cJSON_GetArraySize(header->json) + 1;
    member *const members = header->members = calloc(most, sizeof *members);
    if (!members || !(file->names = calloc(most, sizeof *file->names)))
        return FAIL(FAILED, "out of memory");
    for (cJSON *json = header->json->child; json; json = json->next)
        if (strcmp(json->string, METADATA) != 0) {
            members[file->count].json = json;
            TRY(parse_member(file, &members[file->count++], &(ek_shape){0}));
        }
    qsort(members, (size_t)file->count, sizeof *members, by_name);
    for (int64_t i = 1; i < file->count; i++)
        if (by_name(&members[i - 1], &members[i]) == 0)
            return damaged(file, members[i].json, "is there twice");
    qsort(members, (size_t)file->count, sizeof *members, by_place);
    for (int64_t i = 0; i < file->count; i++)
        file->names[i] = members[i].json->string;
    return check_layout(file, header);
}

static void close_safetensors(input_file *file) {
    parsed_header *const header = file->parsed;
    cJSON_Delete(header->json);
    free(header->members);
    free(header);
}

static outcome declare_member(input_file *file, int64_t index, declaration *declared) {
    member *const entry = &((parsed_header *)file->parsed)->members[index];
    TRY(parse_member(file, entry, &declared->shape));
    if (entry->dtype == EK_DTYPE_AUTO)
        snprintf(declared->foreign_type, sizeof declared->foreign_type, "elements of type %.60s",
                 printable(field(entry->json, "dtype")->valuestring).text);
    return DONE;
}

static outcome read_member(input_file *file, int64_t index, tensor *array) {
    const parsed_header *const header = file->parsed;
    return take_elements(&file->bytes, header->data_at + (size_t)header->members[index].begin,
                         false, array);
}

/* Adds a list of counts as raw text, since cJSON would give a large number an exponent. */
static bool add_counts(cJSON *object, const char *name, const int64_t *counts, int32_t length) {
    char text[sizeof(shape_text)] = "[", *end = text + 1;
    for (int32_t i = 0; i < length; i++)
        end += sprintf(end, "%s%" PRId64, i > 0 ? "," : "", counts[i]);
    stpcpy(end, "]");
    return cJSON_AddRawToObject(object, name, text);
}

/* Puts the members in order, and returns their header, from cJSON, or NULL. */
static char *print_header(const parsed_header *old, member *members, size_t count) {
    qsort(members, count, sizeof *members, by_width);
    cJSON *const header = cJSON_CreateObject(), *const metadata =
                                                    old ? field(old->json, METADATA) : NULL;
    bool is_whole =
        header && (!metadata || cJSON_AddItemReferenceToObject(header, METADATA, metadata));
    int64_t offsets[2] = {0, 0};
    for (const member *next = members; is_whole && next < members + count; next++) {
        offsets[0] = offsets[1];
        offsets[1] += next->end - next->begin;
        cJSON_DeleteItemFromObjectCaseSensitive(next->json, "data_offsets");
        is_whole = add_counts(next->json, "data_offsets", offsets, 2) &&
                   cJSON_AddItemReferenceToObject(header, next->json->string, next->json);
    }
    char *const text = is_whole ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    return text;
}

/* Writes the whole file. `members` holds the new tensor, and has room for the old file's after
 * it. */
static outcome write_members(const output_request *to, member *members) {
    const parsed_header *const old = to->old->parsed;
    size_t count = 1;
    for (int64_t i = 0; i < to->old->count; i++)
        if (by_name(&old->members[i], &members[0]) != 0) {
            members[count] = old->members[i];
            members[count++].elements = to->old->bytes.bytes + old->data_at + old->members[i].begin;
        }
    char *const header = print_header(old, members, count);
    if (!header)
        return FAIL(FAILED, "out of memory");
    const size_t padded = (strlen(header) + 7) / 8 * 8;
    for (int i = 0; i < LENGTH_BYTES; i++)
        fputc((int)((uint64_t)padded >> 8 * i & 255), to->stream);
    fprintf(to->stream, "%-*s", (int)padded, header);
    cJSON_free(header);
    for (const member *next = members; next < members + count; next++)
        fwrite(next->elements, 1, (size_t)(next->end - next->begin), to->stream);
    return padded <= LONGEST_HEADER
               ? DONE
               : FAIL(FAILED, "cannot write %s: its header would pass the limit of %d bytes",
                      to->path, LONGEST_HEADER);
}

static outcome write_member(const output_request *to, const tensor *array) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are written as they are");
    if (strcmp(to->member, METADATA) == 0)
        return FAIL(MISUSED, "cannot write %s: no tensor may be named " METADATA, to->path);
    const ek_shape *const shape = &array->shape;
    cJSON *const holder = cJSON_CreateObject();
    cJSON *const json = cJSON_AddObjectToObject(holder, to->member);
    member *const members = calloc((size_t)to->old->count + 1, sizeof *members);
    outcome result;
    if (members && cJSON_AddStringToObject(json, "dtype", type_names[shape->dtype]) &&
        add_counts(json, "shape", shape->extents, shape->rank)) {
        members[0] = (member){json, shape->dtype, 0, (int64_t)array->bytes, array->data};
        result = write_members(to, members);
    } else {
        result = FAIL(FAILED, "out of memory");
    }
    free(members);
    cJSON_Delete(holder);
    return result;
}

const file_format safetensors_format = {
    .name = "safetensors",
    .lacking_types = 1u << EK_C128,
    .most_axes = EK_MAX_RANK,
    .is_archive = true,
    .open = open_safetensors,
    .close = close_safetensors,
    .declare = declare_member,
    .read = read_member,
    .write = write_member,
};

#else

const file_format safetensors_format = {"safetensors", .missing_library = "cJSON",
                                        .missing_package = "libcjson-dev"};

#endif
