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
    bool is_mapped;
    /* Until a stream has ended: gets up to *count bytes and sets *count, to 0 at the end. */
    outcome (*pull)(struct source *file, char *to, size_t *count);
    void *stream;
    int descriptor; /* 0 for none of its own */
} source;

/* "-" is standard input. Call source_close() whatever the outcome. */
outcome source_open(const char *path, source *file);

/* Afterwards there are at least `size` bytes, or all that there will be. They may have moved. */
outcome source_reach(source *file, uint64_t size);

void source_close(source *file);

/* The little-endian number in `count` of the bytes that are there. */
uint64_t source_number(const source *file, size_t offset, int count);

#endif
