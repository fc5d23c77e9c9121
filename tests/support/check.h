/* What every test includes: the library, cmocka, and assertions about statuses. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <einkern/einkern.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The call succeeds. If not, the failure shows the library's message. */
#define assert_ok(call) check_status((call), EK_OK, "", __FILE__, __LINE__)

/* The call fails with `status`, and its message contains `text`. */
#define assert_fails(call, status, text) check_status((call), status, text, __FILE__, __LINE__)

void check_status(ek_status actual, ek_status expected, const char *text, const char *file,
                  int line);

#endif
