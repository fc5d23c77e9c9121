/* Reporting failures and warnings. */
#ifndef EK_BASE_ERROR_H
#define EK_BASE_ERROR_H

#include <einkern/status.h>

#include <stddef.h>
#include <stdint.h>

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

/* The failure of an allocation. `what` is a string literal, such as "a plan". */
#define EK_OUT_OF_MEMORY(what) EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate " what)
#define EK_REQUIRE_MEMORY(allocated, what) EK_TRY((allocated) ? EK_OK : EK_OUT_OF_MEMORY(what))

/* The failure of a call whose progress callback has returned false. */
#define EK_CANCEL() EK_FAIL(EK_CANCELLED, "cancelled by the progress callback")

/* Puts `origin`, such as a variable or a file, in front of a failure's message. */
static inline ek_status ek_blame(const char *origin, ek_status status) {
    return status == EK_OK ? EK_OK : EK_FAIL(status, "%s: %s", origin, ek_last_error());
}

/* Checks the arguments of a function that counts things and describes the first `capacity`. */
static inline ek_status ek_check_list(const void *items, int capacity, const void *count) {
    EK_REQUIRE(count);
    if (capacity < 0 || (capacity > 0 && !items))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the list is NULL or its capacity, %d, is negative",
                       capacity);
    return EK_OK;
}

/* Fails if a struct's reserved words are not all 0: it is uninitialised, or from a later version.
 */
static inline ek_status ek_check_reserved(const uint64_t *words, int count, const char *type) {
    uint64_t bits = 0;
    for (int i = 0; i < count; i++)
        bits |= words[i];
    if (bits)
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "%s has a reserved field that is not 0: start from {0}, and run on a "
                       "library that is as new as the headers",
                       type);
    return EK_OK;
}

/* Tells the log callback, if there is one. */
__attribute__((cold, format(printf, 1, 2))) void ek_warn(const char *format, ...);

/* Appends to the string in `text`, as much as fits in `capacity`. */
__attribute__((format(printf, 3, 4))) void ek_append(char *text, size_t capacity,
                                                     const char *format, ...);

#endif
