/* Messages on stderr. */
#include "outcome.h"

#include "printable.h"

#include <stdarg.h>

void complain(const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    flockfile(stderr); /* the library may warn from any thread */
    fputs("einkern: ", stderr);
    print_escaped(stderr, message, "\n");
    fputc('\n', stderr);
    funlockfile(stderr);
}
