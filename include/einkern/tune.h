/* The tuner. It times other sizes (see params.h) on a workload, and keeps those that are clearly
 * faster. See docs/tuning.md. */
#ifndef EINKERN_TUNE_H
#define EINKERN_TUNE_H

#include <einkern/params.h>

typedef struct ek_tune_progress {
    const char *stage; /* a few words for people, which last until the callback returns */
    double seconds_left;
    int64_t tried, failed; /* candidates so far; those that would not run, or were wrong */
    uint64_t reserved[4];
} ek_tune_progress;

/* The texts last until the callback returns. */
typedef struct ek_tuned_case {
    const char *name;
    const char *changes;  /* "name=value,..." of the sizes that now make a difference to it */
    const char *obstacle; /* why it was not measured, or else "" */
    int64_t calls;
    double seconds_before, seconds_after; /* of one call; 0 if it was not measured */
    uint64_t reserved[8];
} ek_tuned_case;

typedef struct ek_tune_options {
    /* Its device and threads are tuned for, starting from its sizes. It is given the result. */
    ek_context *context;
    /* The file of a recorded workload or a table. NULL: a general sweep. */
    const char *workload;
    /* For contractions that the table gives no type. By default f64, and in a sweep f32 too. */
    ek_dtype dtype;
    double seconds; /* the budget; 0 for 60 */
    /* The tuning file to merge the result into, or "none". NULL: the user's own. */
    const char *output;

    /* In place of a workload: the application's own work, for the sizes that it has declared. It
     * reads them from the context, and returns false if it failed or its result was wrong. */
    bool (*work)(void *user_data);
    /* Optional. It is called many times a second, and returns false to stop. */
    bool (*progress)(void *user_data, const ek_tune_progress *progress);
    /* Optional. At the end, it is called for each case, those that take the most time first. */
    void (*report)(void *user_data, const ek_tuned_case *result);
    void *user_data; /* for those three, which only the calling thread calls */
    uint64_t reserved[10];
} ek_tune_options;

/* Tunes until the budget or the candidates run out, saves the result and gives it to the context.
 *
 * `options` may be NULL. A wrong workload or output is refused before anything is timed. If it is
 * stopped, it saves and reports the best so far, and answers EK_CANCELLED. */
EK_API ek_status ek_tune(const ek_tune_options *options);

#endif
