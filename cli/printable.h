/* Printing texts that come from files, which may have any bytes in them. */
#ifndef CLI_PRINTABLE_H
#define CLI_PRINTABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Decodes the UTF-8 at `text` and returns its length in bytes, or 0 if it is not valid. */
int decode_character(const char *text, uint32_t *character);

/* Whether a terminal would act on a character, break the line at it or reorder the text around
 * it. */
bool is_control(uint32_t character);

/* Prints controls and invalid bytes as \x1b, but for those in `spared`. */
void print_escaped(FILE *stream, const char *text, const char *spared);

typedef struct printable_text {
    char text[256];
} printable_text;

/* The same for the first `length` bytes or up to a NUL, as far as they fit. */
printable_text printable_part(const char *text, size_t length);

static inline printable_text printable(const char *text) {
    return printable_part(text, SIZE_MAX);
}

#endif
