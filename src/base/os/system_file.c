/* Reading the small text files of /proc and /sys. */
#include "base/os/system_file.h"

#include "base/arithmetic.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool ek_read_system_file(ek_system_file *file, const char *format, ...) {
    char path[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = descriptor < 0 ? 0 : read(descriptor, file->text, sizeof file->text - 1);
    if (descriptor >= 0)
        close(descriptor);
    file->text[ek_max(length, 0)] = '\0';
    return length > 0;
}
