/* Output files, replaced whole or not at all. */
#ifndef CLI_FILES_OUTPUT_H
#define CLI_FILES_OUTPUT_H

#include "../outcome.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* The zero value is a closed one. Only one may be open at a time. */
typedef struct output_file {
    FILE *stream;
    const char *path;      /* as the user gave it */
    char target[PATH_MAX]; /* where its symbolic links lead, if it is to be replaced */
    int lock;              /* a descriptor, or 0 */
    bool must_be_new; /* there was no file to lock, so one that appears is not to be replaced */
} output_file;

/* Opens a stream whose bytes will replace `path`, which is untouched until then. What cannot be
 * replaced (a device, a pipe, "-" for standard output) is written to directly. Call output_close()
 * whatever the outcome. */
outcome output_open(const char *path, output_file *file);

static inline bool output_replaces(const output_file *file) {
    return file->target[0] != '\0';
}

/* For contents that build on the old ones: waits for any other process that has called this for
 * the same file to close its output. If that takes a second, it says so. */
outcome output_lock(output_file *file);

/* Puts the new contents in place, unless output_lock() found no file and another process has made
 * one since. Then it sets *is_overtaken and empties the stream: lock again, and write again. */
outcome output_commit(output_file *file, bool *is_overtaken);

/* Discards what has not been committed. Returns the outcome of the whole. */
outcome output_close(output_file *file, outcome so_far);

/* For the handler of a signal that ends the process. */
void output_remove_temporary(void);

#endif
