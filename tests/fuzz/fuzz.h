/* What the fuzzers share. A finding is a sanitizer's report, an abort, or a limit that is passed.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <einkern/einkern.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition) {
    if (!condition)
        abort();
}

/* From malloc(). */
static inline char *as_text(const uint8_t *data, size_t size) {
    char *const text = strndup((const char *)data, size);
    require(text != NULL);
    return text;
}

/* The path of a file with these bytes, until the next call. */
static inline const char *as_file(const uint8_t *data, size_t size) {
    static int file;
    static char path[32];
    if (!file)
        snprintf(path, sizeof path, "/proc/self/fd/%d", file = memfd_create("input", 0));
    require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return path;
}

#endif
