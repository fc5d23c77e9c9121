/* How the command fails: whoever finds the cause prints it, and the callers pass the outcome up. */
#ifndef CLI_OUTCOME_H
#define CLI_OUTCOME_H

#include <einkern/status.h>

/* These are the exit statuses. */
typedef enum outcome {
    DONE = 0,
    FAILED = 1, /* a fair request, defeated by a file, the operands or the machine */
    MISUSED = 2 /* the command line itself is wrong */
} outcome;

/* Prints "einkern: ", the message and a newline on stderr. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

/* `return FAIL(MISUSED, "...", ...)`. A macro, so that analysers see the outcome. */
#define FAIL(result, ...) (complain(__VA_ARGS__), (result))

/* Returns from the calling function unless `call` is DONE. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const outcome tried = (call);                                                              \
        if (tried != DONE)                                                                         \
            return tried;                                                                          \
    } while (0)

/* The outcome of a library call, whose error is printed if it failed. */
static inline outcome check(ek_status status) {
    if (status == EK_OK)
        return DONE;
    return FAIL(status == EK_ERROR_ARGUMENT || status == EK_ERROR_SPEC ? MISUSED : FAILED, "%s",
                ek_last_error());
}

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#endif
