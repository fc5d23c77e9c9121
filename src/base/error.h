/* Reporting failures and warnings. */
#ifndef EK_BASE_ERROR_H
#define EK_BASE_ERROR_H

#include <einkern/status.h>

#include <stddef.h>

#define EK_ERROR_CAPACITY 1024

/* Sets this thread's last error. The arguments may include ek_last_error() itself. */
__attribute__((cold, format(printf, 1, 2))) void ek_set_error(const char *format, ...);

/* `return EK_FAIL(EK_ERROR_SHAPE, "...", ...)`. A macro, so that analysers see the status. */
#define EK_FAIL(status, ...) (ek_set_error(__VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define EK_TRY(call)                                                                               \
    do {                                                                                           \
        const ek_status tried = (call);                                                            \
        if (__builtin_expect(tried != EK_OK, 0))                                                   \
            return tried;                                                                          \
    } while (0)

/* Fails if an argument is NULL, and names it. */
#define EK_REQUIRE(pointer)                                                                        \
    EK_TRY((pointer) ? EK_OK : EK_FAIL(EK_ERROR_ARGUMENT, "`%s` is NULL", #pointer))

/* Tells the log callback, if there is one. */
__attribute__((cold, format(printf, 1, 2))) void ek_warn(const char *format, ...);

/* Appends to the string in `text`, as much as fits in `capacity`. */
__attribute__((format(printf, 3, 4))) void ek_append(char *text, size_t capacity,
                                                     const char *format, ...);

#endif
