/* Reading, applying and merging the texts of tuning files. */
#include "tuning/file.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/os/lock.h"
#include "base/text.h"

#include <stdlib.h>

enum { FORMAT = 1 };

bool ek_default_tuning_path(char path[PATH_MAX]) {
    return ek_user_path("XDG_CONFIG_HOME", ".config", "tuning", path);
}

typedef struct {
    ek_line line;
    enum { REMARK, VERSION, HEADING, SETTING } kind;
    char device[EK_DEVICE_CAPACITY], bucket[EK_TITLE_CAPACITY]; /* of the section; "" for any */
    char name[64];
    int64_t value;
} reader;

static ek_status read_heading(reader *at, ek_line content) {
    const char *const end = content.text + content.length - 1;
    const char *const found = memchr(content.text, '|', (size_t)content.length), *const bar =
                                                                                     found ? found
                                                                                           : end;
    if (*end != ']')
        return EK_FAIL(EK_ERROR_FILE, "a section's heading must end with ']'");
    at->kind = HEADING;
    ek_single_space(content.text + 1, (int)(bar - content.text - 1), at->device, sizeof at->device);
    ek_single_space(bar + 1, (int)(end - bar - 1), at->bucket, sizeof at->bucket);
    if (!*at->device || (found && !strstr(at->bucket, "->")))
        return EK_FAIL(
            EK_ERROR_FILE,
            "expected [everywhere], [DEVICE] or [DEVICE | f32 mk,kn->mn m=96 n=96 k=96]");
    ek_lower_case(at->bucket, SIZE_MAX);
    if (ek_same_but_for_case(at->device, "everywhere"))
        *at->device = '\0';
    return EK_OK;
}

static void unquote(char *word) {
    const size_t length = strlen(word);
    if (length >= 2 && strchr("\"'", *word) && word[length - 1] == *word) {
        memmove(word, word + 1, length - 2);
        word[length - 2] = '\0';
    }
}

static ek_status read_setting(reader *at, ek_line content) {
    const char *const equals = memchr(content.text, '=', (size_t)content.length);
    if (!equals || equals == content.text)
        return EK_FAIL(EK_ERROR_FILE, "expected name=value, not '%.*s'",
                       (int)ek_min(content.length, 64), content.text);
    char value[64];
    const int length = (int)(equals - content.text);
    ek_single_space(content.text, length, at->name, sizeof at->name);
    ek_single_space(equals + 1, content.length - length - 1, value, sizeof value);
    unquote(at->name);
    unquote(value);
    ek_lower_case(at->name, strlen("app."));
    if (strncmp(at->name, "app.", strlen("app.")) != 0) /* whose names may have capitals */
        ek_lower_case(at->name, SIZE_MAX);
    if (!ek_parse_whole_number(value, &at->value) || at->value < 0)
        return EK_FAIL(EK_ERROR_FILE, "%s must be a whole number from 0 up, but is '%s'", at->name,
                       value);
    at->kind = strcmp(at->name, "format") == 0 ? VERSION : SETTING;
    if (at->kind == VERSION && at->value != FORMAT)
        return EK_FAIL(EK_ERROR_FILE,
                       "the file has format %s, and this version of einkern reads format %d", value,
                       FORMAT);
    return EK_OK;
}

static ek_status on_line(const reader *at, ek_status status) {
    return status == EK_OK
               ? EK_OK
               : EK_FAIL(EK_ERROR_FILE, "line %d: %s", at->line.number, ek_last_error());
}

static ek_status read_line(reader *at) {
    ek_line content = at->line;
    content.length = (int)strcspn(content.text, "#\r\n");
    content = ek_trimmed(content);
    at->kind = REMARK;
    return content.length == 0
               ? EK_OK
               : on_line(at, (*content.text == '[' ? read_heading : read_setting)(at, content));
}

/* Moves to the next line and reads it, in a text that is known to have no errors. */
static bool next_line(reader *at) {
    return ek_next_line(&at->line) && read_line(at) == EK_OK;
}

static bool is_for(const reader *at, const ek_sizes *sizes) {
    return at->kind == SETTING && (!*at->device || ek_same_but_for_case(at->device, sizes->device));
}

/* The values that a tuning has for particular buckets of problems; a later entry wins over an
 * earlier. The list may be read or replaced only under the library's lock. */
typedef struct ek_overrides {
    int count;
    struct override {
        uint64_t bucket; /* its title's hash */
        int index;
        int64_t value;
    } list[];
} ek_overrides;

static uint64_t hash_of(const char *bucket) {
    return ek_mix_bytes(0, bucket, strlen(bucket));
}

static void replace_overrides(ek_sizes *sizes, ek_overrides *overrides) {
    ek_lock();
    ek_overrides *const old = atomic_exchange(&sizes->overrides, overrides);
    ek_unlock();
    free(old);
}

void ek_drop_overrides(ek_sizes *chain) {
    for (; chain; chain = chain->next)
        replace_overrides(chain, NULL);
}

/* A device's section wins over the lines for everywhere, wherever they stand. */
static void apply_to(ek_sizes *sizes, const char *text, ek_overrides *overrides) {
    int64_t settings[EK_MAX_SIZES] = {0};
    for (int for_device = 0; for_device < 2; for_device++)
        for (reader at = {.line.rest = text}; next_line(&at);) {
            const int index = is_for(&at, sizes) && (*at.device != '\0') == for_device
                                  ? ek_size_index(sizes, at.name)
                                  : -1;
            if (index >= 0 && *at.bucket && overrides)
                overrides->list[overrides->count++] = (struct override){
                    hash_of(at.bucket), index, ek_legal_value(sizes, index, at.value)};
            else if (index >= 0)
                settings[index] = at.value;
        }
    for (int i = 0; i < sizes->count; i++)
        if (sizes->sources[i] <= EK_FROM_TUNING)
            ek_store_size(sizes, i, ek_legal_value(sizes, i, settings[i]),
                          settings[i] ? EK_FROM_TUNING : EK_FROM_DEFAULT);
    replace_overrides(sizes, overrides);
}

/* Applies a text to the chain from `sizes` on, wholly or not at all. It checks the lines for
 * `sizes` and allocates their overrides, and changes `sizes` only once the rest of the chain has
 * succeeded. */
static ek_status apply_from(ek_sizes *chain, ek_sizes *sizes, const char *text,
                            bool (*is_foreign)(const char *name)) {
    if (!sizes)
        return EK_OK;
    size_t count = 0;
    for (reader at = {.line.rest = text}; ek_next_line(&at.line);) {
        EK_TRY(read_line(&at));
        if (is_for(&at, sizes) && !is_foreign(at.name))
            EK_TRY(on_line(&at, ek_sizes_get(chain, at.name, &(int64_t){0})));
        count += is_for(&at, sizes) && *at.bucket;
    }
    ek_overrides *overrides = NULL;
    if (count > 0)
        EK_REQUIRE_MEMORY(
            overrides = calloc(1, sizeof *overrides + count * sizeof *overrides->list), "a tuning");
    const ek_status status = apply_from(chain, sizes->next, text, is_foreign);
    if (status == EK_OK)
        apply_to(sizes, text, overrides);
    else
        free(overrides);
    return status;
}

ek_status ek_apply_tuning(ek_sizes *chain, const char *text, bool (*is_foreign)(const char *name)) {
    return apply_from(chain, chain, text, is_foreign);
}

bool ek_find_overrides(const ek_sizes *sizes, const char *bucket, int64_t values[EK_MAX_SIZES]) {
    const uint64_t hash = hash_of(bucket);
    bool has_any = false;
    ek_lock();
    const ek_overrides *const overrides = sizes->overrides;
    for (int i = 0; overrides && i < overrides->count; i++)
        if (overrides->list[i].bucket == hash) {
            values[overrides->list[i].index] = overrides->list[i].value;
            has_any = true;
        }
    ek_unlock();
    return has_any;
}

const ek_sizes *ek_sizes_for(const ek_sizes *sizes, const ek_problem *problem, ek_sizes *room) {
    if (!sizes->overrides)
        return sizes;
    char bucket[EK_TITLE_CAPACITY];
    int64_t own[EK_MAX_SIZES] = {0};
    ek_write_title(problem, true, bucket);
    if (!ek_find_overrides(sizes, bucket, own))
        return sizes;
    room->declared = sizes->declared;
    for (int i = 0; i < sizes->count; i++)
        atomic_init(&room->values[i], own[i] && sizes->sources[i] <= EK_FROM_TUNING
                                          ? own[i]
                                          : ek_size_value(sizes, i));
    return room;
}

static bool is_in(const reader *at, const ek_section *section) {
    return ek_same_but_for_case(at->device, section->device) &&
           strcmp(at->bucket, section->bucket) == 0;
}

static bool is_replaced(const reader *at, const ek_section *section) {
    for (reader fresh = {.line.rest = section->lines}; at->kind == SETTING && next_line(&fresh);)
        if (fresh.kind == SETTING && strcmp(fresh.name, at->name) == 0)
            return true;
    return at->kind == REMARK ? strncmp(at->line.text, EK_MEASURED, strlen(EK_MEASURED)) == 0
                              : at->kind == HEADING || *section->bucket;
}

/* Writes a section's new lines under its heading, and after them those that it keeps. */
static void write_section(const ek_section *section, const char *old, FILE *out) {
    if (*section->lines)
        fprintf(out, "\n[%s%s%s]\n%s", section->device, *section->bucket ? " | " : "",
                section->bucket, section->lines);
    for (reader at = {.line.rest = old}; next_line(&at);)
        if (is_in(&at, section) && !is_replaced(&at, section) && at.line.length > 0)
            fprintf(out, "%.*s\n", at.line.length, at.line.text);
}

ek_status ek_merge_tuning(const void *argument, const char *old, FILE *out) {
    bool has_version = false, owes_blank = false;
    for (reader at = {.line.rest = old}; ek_next_line(&at.line);) {
        EK_TRY(read_line(&at));
        has_version |= at.kind == VERSION;
    }
    if (!has_version)
        fprintf(out, "# Sizes for einkern: `einkern params` explains them.\nformat=%d\n", FORMAT);
    for (reader at = {.line.rest = old}; next_line(&at);) {
        const ek_section *section = argument;
        while (section && !is_in(&at, section))
            section = section->next;
        if (!section && at.line.length > 0)
            fprintf(out, "%s%.*s\n", owes_blank ? "\n" : "", at.line.length, at.line.text);
        owes_blank = at.line.length == 0;
    }
    for (const ek_section *section = argument; section; section = section->next)
        write_section(section, old, out);
    return EK_OK;
}
