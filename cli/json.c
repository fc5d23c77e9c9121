/* Writes JSON as it goes, so that a large result is never held as text. */
#include "json.h"

#include "printable.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static int depth;
static bool follows_value;

static void begin_value(const char *key) {
    if (follows_value)
        fputs(", ", stdout);
    if (key)
        printf("\"%s\": ", key);
    follows_value = true;
}

void json_open(const char *key, char bracket) {
    begin_value(key);
    putchar(bracket);
    follows_value = false;
    depth++;
}

void json_close(char bracket) {
    putchar(bracket);
    follows_value = --depth > 0;
    if (depth == 0)
        putchar('\n');
}

void json_literal(const char *key, const char *text) {
    begin_value(key);
    fputs(text, stdout);
}

void json_string(const char *key, const char *text) {
    json_literal(key, "\"");
    while (*text) {
        uint32_t character;
        const int length = decode_character(text, &character);
        if (length == 0 || is_control(character))
            printf("\\u%04x", length == 0 ? 0xfffd : character);
        else
            printf("%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", length, text);
        text += length > 0 ? length : 1;
    }
    putchar('"');
}

void json_bool(const char *key, bool value) {
    json_literal(key, value ? "true" : "false");
}

void json_integer(const char *key, int64_t value) {
    begin_value(key);
    printf("%" PRId64, value);
}

void json_integers(const char *key, const int64_t *values, int32_t count) {
    json_open(key, '[');
    for (int32_t i = 0; i < count; i++)
        json_integer(NULL, values[i]);
    json_close(']');
}

void json_measured(const char *key, double value) {
    begin_value(key);
    if (isfinite(value))
        printf("%.6g", value);
    else
        fputs("null", stdout);
}
