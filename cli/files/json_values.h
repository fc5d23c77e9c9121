/* What the readers that use cJSON have in common. */
#ifndef CLI_FILES_JSON_VALUES_H
#define CLI_FILES_JSON_VALUES_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* cJSON's numbers are doubles, so only integers below 2^53 are exact. */
static inline bool is_integer(const cJSON *item) {
    return cJSON_IsNumber(item) && item->valuedouble > -0x1p53 && item->valuedouble < 0x1p53 &&
           item->valuedouble == (double)(int64_t)item->valuedouble;
}

static inline bool is_count(const cJSON *item) {
    return is_integer(item) && item->valuedouble >= 0;
}

/* Reads a list of counts, and returns its length, or -1. */
static inline int32_t read_counts(const cJSON *list, int64_t *counts, int32_t capacity) {
    int32_t found = 0;
    if (!cJSON_IsArray(list))
        return -1;
    for (const cJSON *item = list->child; item; item = item->next) {
        if (found == capacity || !is_count(item))
            return -1;
        counts[found++] = (int64_t)item->valuedouble;
    }
    return found;
}

/* cJSON would take a NUL for the end of a name. */
static inline bool has_nul(const char *text, size_t length) {
    for (size_t i = 0; i < length; i += text[i] == '\\' ? 2 : 1)
        if (!text[i] || (length - i >= 6 && memcmp(text + i, "\\u0000", 6) == 0))
            return true;
    return false;
}

#endif
