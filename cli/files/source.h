/* The bytes of an input. A regular file is mapped. A stream is read into memory only as far as its
 * parser reaches, so a size that it merely claims is never allocated. */
#ifndef CLI_FILES_SOURCE_H
#define CLI_FILES_SOURCE_H

#include "../outcome.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct source {
    const char *name; /* for messages */
    char *bytes;
    size_t size, capacity;
    struct mapping *map; /* NULL unless the bytes are mapped */
    bool is_lent;        /* a tensor uses its elements where they are */
    /* Until a stream has ended: gets up to *count bytes and sets *count, to 0 at the end. */
    outcome (*pull)(struct source *file, char *to, size_t *count);
    void *stream;
    int descriptor; /* 0 for none of its own */
} source;

/* "-" is standard input. Call source_close() whatever the outcome. */
outcome source_open(const char *path, source *file);

/* Afterwards there are at least `size` bytes, or all that there will be. They may have moved. */
outcome source_reach(source *file, uint64_t size);

/* Fails if a file that is mapped has changed, so that what was read from it cannot be trusted. */
outcome source_check(const source *file);

void source_close(source *file);

/* The little-endian number in `count` of the bytes that are there. */
uint64_t source_number(const source *file, size_t offset, int count);

/* Whether the bytes that are there begin with the byte-order mark of UTF-16, as Excel's "Unicode
 * text" and PowerShell's redirections do. */
bool source_is_utf16(const source *file);

/* Replaces such a file, which has been read to its end, with its UTF-8. */
outcome source_convert_utf16(source *file);

#endif
