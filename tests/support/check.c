/* Assertions about statuses. */
#include "support/check.h"

#include <string.h>

void check_status(ek_status actual, ek_status expected, const char *text, const char *file,
                  int line) {
    if (actual == expected && strstr(ek_last_error(), text))
        return;
    print_error("expected %s \"%s\", got %s \"%s\"\n", ek_status_name(expected), text,
                ek_status_name(actual), actual == EK_OK ? "" : ek_last_error());
    _fail(file, line);
}
