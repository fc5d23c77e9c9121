/* Inputs that are mapped into memory. Another program may cut one short or write to it at any time,
 * and that must end the command with an error, not with a crash or with a mixture of two files. */
#ifndef CLI_FILES_MAPPING_H
#define CLI_FILES_MAPPING_H

#include "../outcome.h"

#include <sys/stat.h>

typedef struct mapping {
    struct mapping *earlier, *later; /* all are in a list, for the handler of SIGBUS */
    char *bytes;
    const char *path;   /* NULL for standard input */
    struct stat status; /* when it was mapped */
    char complaint[];   /* made beforehand, since a signal's handler cannot format one */
} mapping;

/* Maps a whole file, or returns NULL if that cannot be done. The descriptor may then be closed. */
mapping *mapping_open(const char *path, int descriptor, const struct stat *status);

/* Fails if the file has been written to since it was mapped. If another file has been renamed over
 * it, the mapped bytes are still whole, and that is no failure. */
outcome mapping_check(const mapping *map);

void mapping_close(mapping *map);

#endif
