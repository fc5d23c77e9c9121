/* The conformance suite: checks that any back end must pass, on any machine. Each compares with a
 * naive loop or with values worked out by hand. */
#ifndef EINKERN_CHECK_H
#define EINKERN_CHECK_H

#include <einkern/context.h>

#include <stdbool.h>

typedef enum ek_verdict { EK_PASSED = 0, EK_FAILED = 1, EK_SKIPPED = 2 } ek_verdict;

/* The texts last until the callback returns. */
typedef struct ek_check_result {
    const char *name; /* such as "product/tiled-f32" */
    ek_verdict verdict;
    const char *message; /* what was wrong, why it was skipped, or "" */
    uint64_t reserved[5];
} ek_check_result;

typedef struct ek_check_options {
    /* The context to check. Other threads must leave it and its device alone meanwhile. */
    ek_context *context;
    /* Runs only the checks whose names contain one of these texts, separated by commas. */
    const char *only;
    /* Leaves out the checks of a million operations or more, for a simulator or a sanitizer, and
     * gives those of the BLAS fewer and smaller rounds. */
    bool small;
    /* Optional. Told of each check as it ends. Returning false stops the suite. */
    bool (*report)(void *user_data, const ek_check_result *result);
    void *report_data;
    uint64_t reserved[11];
} ek_check_options;

typedef struct ek_check_totals {
    int32_t passed, failed, skipped;
    uint64_t reserved[2];
} ek_check_totals;

/* Runs the suite. A check that fails is counted, and is no failure of this call. An `only` that
 * matches no check is EK_ERROR_ARGUMENT. If `report` stops it, it gives the totals so far and
 * EK_CANCELLED. `options` may be NULL. */
EK_API ek_status ek_check(const ek_check_options *options, ek_check_totals *totals);

#endif
