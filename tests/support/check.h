/* What every test includes: the library, cmocka, assertions about statuses, and contexts. */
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

/* `count` times EINKERN_TEST_SCALE, and at least 1. */
int64_t scaled(int64_t count);

/* A context for the CPU's best instruction set. */
ek_context *make_context(int32_t threads);

/* Registers a test once for each instruction set. It begins with context_for_isa(state). */
#define ISA_TEST(test, isa)                                                                        \
    { #test " (" isa ")", test, NULL, NULL, isa }
#define FOR_EACH_ISA(test)                                                                         \
    ISA_TEST(test, "avx512"), ISA_TEST(test, "avx2"), ISA_TEST(test, "neon"),                      \
        ISA_TEST(test, "portable")

/* Skips the test if the CPU lacks its instruction set. */
ek_context *context_for_isa(void **state);

enum { MAX_PARAMS = 96 };

/* Returns how many there are. */
int list_params(ek_context *context, ek_param_info params[MAX_PARAMS]);

void set_every_size_to_its_minimum(ek_context *context);

typedef struct {
    int count;
    char latest[1024];
} warning_log;

/* Empties the one log, and sends the library's warnings to it from now on. */
const warning_log *capture_warnings(void);

/* Skips a test whose children start threads, where that cannot be done. */
void skip_forks_if_emulated(void);

/* Whether `work` returns true in a child process, within a few minutes. It must not assert, or the
 * child would go on to run the parent's tests. */
bool succeeds_in_child(bool (*work)(void *argument), void *argument);

#endif
