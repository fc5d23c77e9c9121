/* Tuning files, whose format is in docs/tuning.md. A failure's message begins with its line. */
#ifndef EK_TUNING_FILE_H
#define EK_TUNING_FILE_H

#include "base/os/files.h"
#include "problem/notation.h"
#include "tuning/sizes.h"

/* The one in the user's config folder. Returns false if there is no such folder. */
bool ek_default_tuning_path(char path[PATH_MAX]);

/* Gives a chain of sizes what a text has for their devices, in place of any earlier tuning. If the
 * text is wrong, nothing changes. `is_foreign` is as for ek_sizes_set_all(). */
ek_status ek_apply_tuning(ek_sizes *chain, const char *text, bool (*is_foreign)(const char *name));

/* Frees the values that a chain has for buckets. */
void ek_drop_overrides(ek_sizes *chain);

/* Puts what a bucket has of its own into a list of all the values. Returns whether it has any. */
bool ek_find_overrides(const ek_sizes *sizes, const char *bucket, int64_t values[EK_MAX_SIZES]);

/* The sizes to plan a problem with: these, or if its bucket has its own, a copy in `room` that has
 * only values to be read. */
const ek_sizes *ek_sizes_for(const ek_sizes *sizes, const ek_problem *problem, ek_sizes *room);

/* A comment that begins so is the tuner's, and goes with its section's old lines. */
#define EK_MEASURED "# measured"

/* What a tuner has found. A device's lines replace those of the same names, and a bucket's all. */
typedef struct ek_section {
    struct ek_section *next;
    const char *device, *bucket; /* the second may be "" */
    const char *lines;           /* each with its newline; only a bucket's may be none */
} ek_section;

/* Its argument is the first of some sections, or NULL. All else in the text is kept as it is. */
ek_editor ek_merge_tuning;

#endif
