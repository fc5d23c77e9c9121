/* Reading the small text files of /proc and /sys, with no allocation. */
#ifndef EK_BASE_OS_SYSTEM_FILE_H
#define EK_BASE_OS_SYSTEM_FILE_H

#include <stdbool.h>

typedef struct {
    char text[2048];
} ek_system_file;

/* Reads the start of the file whose path is formatted, and leaves an empty text if it cannot. */
__attribute__((format(printf, 2, 3))) bool ek_read_system_file(ek_system_file *file,
                                                               const char *format, ...);

#endif
