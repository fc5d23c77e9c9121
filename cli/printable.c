/* Escapes the controls and the invalid bytes in a file's text, so that a terminal only shows
 * them. */
#include "printable.h"

#include <string.h>

int decode_character(const char *text, uint32_t *character) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000}; /* that needs each length */
    const uint8_t *const bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const int length = __builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    *character &= 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    const bool is_surrogate = *character >> 11 == 0xd800 >> 11;
    return *character >= least[length] && *character <= 0x10ffff && !is_surrogate ? length : 0;
}

bool is_control(uint32_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

typedef struct shown_character {
    char text[sizeof "\\xff"];
} shown_character;

static shown_character take_character(const char **text, const char *spared) {
    shown_character shown = {""};
    uint32_t character;
    const int length = decode_character(*text, &character);
    if (length > 0 && (!is_control(character) || strchr(spared, **text))) {
        memcpy(shown.text, *text, (size_t)length);
        *text += length;
    } else {
        snprintf(shown.text, sizeof shown.text, "\\x%02x", (uint8_t)(*text)++[0]);
    }
    return shown;
}

void print_escaped(FILE *stream, const char *text, const char *spared) {
    while (*text)
        fputs(take_character(&text, spared).text, stream);
}

printable_text printable_part(const char *text, size_t length) {
    printable_text start = {""}, shown = {""};
    memcpy(start.text, text, strnlen(text, length < sizeof start ? length : sizeof start - 1));
    const char *next = start.text;
    char *end = shown.text;
    while (*next && end < shown.text + sizeof shown - sizeof(shown_character) - sizeof "...")
        end = stpcpy(end, take_character(&next, "").text);
    stpcpy(end, *next ? "..." : "");
    return shown;
}
