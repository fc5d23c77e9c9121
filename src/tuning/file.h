/* Tuning files, whose format is in docs/tuning.md. A failure's message begins with the line's
 * number. A bucket is the problems that have the same title once their extents are rounded up: see
 * ek_write_title(). */
#ifndef EK_TUNING_FILE_H
#define EK_TUNING_FILE_H

#include "base/os/files.h"
#include "problem/notation.h"
#include "tuning/sizes.h"

/* The path of the tuning file in the user's config folder. Returns false if there is no such
 * folder. */
bool ek_default_tuning_path(char path[PATH_MAX]);

/* Gives a chain of sizes what a text has for their devices, in place of any earlier tuning. If the
 * text is wrong, nothing changes. `is_foreign` is as for ek_sizes_set_all(). */
ek_status ek_apply_tuning(ek_sizes *chain, const char *text, bool (*is_foreign)(const char *name));

/* Frees the values that a chain has for buckets. */
void ek_drop_overrides(ek_sizes *chain);

/* Overwrites those of `values` that the tuning sets for a bucket. Returns whether it sets any. */
bool ek_find_overrides(const ek_sizes *sizes, const char *bucket, int64_t values[EK_MAX_SIZES]);

/* The sizes to plan a problem with. If the problem's bucket has values of its own, that is a copy
 * in `room`, of which only the values and the declarations may be read. Otherwise it is `sizes`. */
const ek_sizes *ek_sizes_for(const ek_sizes *sizes, const ek_problem *problem, ek_sizes *room);

/* A comment that begins like this is the tuner's, and is dropped when its section is written
 * anew. */
#define EK_MEASURED "# measured"

/* A section that the tuner has found. A device's lines replace the old settings of the same names,
 * and a bucket's lines replace all the bucket's old settings. */
typedef struct ek_section {
    struct ek_section *next;
    const char *device, *bucket; /* the second may be "" */
    const char *lines;           /* each with its newline; only a bucket's may be none */
} ek_section;

/* Merges sections into a tuning file's text, and keeps all else as it is. The argument is the first
 * ek_section of a list, or NULL. */
ek_editor ek_merge_tuning;

#endif
