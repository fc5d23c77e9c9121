/* Parts of a text that is in memory, which no NUL ends. */
#ifndef CLI_FILES_SPAN_H
#define CLI_FILES_SPAN_H

#include "../printable.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

typedef struct span {
    const char *begin, *end;
} span;

static inline size_t length_of(span text) {
    return (size_t)(text.end - text.begin);
}

static inline bool is_empty(span text) {
    return text.begin == text.end;
}

/* Moves past `word`, which is in lower case, if the text begins with it in any case. */
static inline bool accept(span *text, const char *word) {
    const size_t length = strlen(word);
    const bool found = length_of(*text) >= length &&
                       tolower((uint8_t)*text->begin) == (uint8_t)*word &&
                       strncasecmp(text->begin, word, length) == 0;
    text->begin += found ? length : 0;
    return found;
}

/* Moves past any of some characters, and returns how many there were. */
static inline int64_t accept_run(span *text, const char *characters) {
    const char *const start = text->begin;
    while (text->begin < text->end && *text->begin && strchr(characters, *text->begin))
        text->begin++;
    return text->begin - start;
}

static inline bool begins_with(span text, const char *word) {
    return accept(&text, word);
}

static inline bool is_word(span text, const char *word) {
    return accept(&text, word) && is_empty(text);
}

/* The start of a text, made printable for a message. */
static inline printable_text shown(span text) {
    enum { LONGEST = 60 };
    return printable_part(text.begin, length_of(text) < LONGEST ? length_of(text) : LONGEST);
}

#endif
