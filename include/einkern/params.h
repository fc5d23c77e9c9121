/* Named sizes: every block size and cut-off that a back end's choices depend on.
 *
 * Each has a default that is derived from the hardware. Any setting gives right results: it changes
 * speed and rounding only. A change applies to later calls and plans, and is safe at any time. */
#ifndef EINKERN_PARAMS_H
#define EINKERN_PARAMS_H

#include <einkern/context.h>

#include <stdbool.h>

/* Sets one size. 0 restores its default, and a value outside its range is clamped with a warning.
 * A negative value is an error, and so is an unknown name, for which the nearest is suggested. */
EK_API ek_status ek_context_set_param(ek_context *context, const char *name, int64_t value);

/* Sets several from "name=value,name=value". If any is wrong, none is set. */
EK_API ek_status ek_context_set_params(ek_context *context, const char *assignments);

/* Reads one size. An unknown name is an error, as above. */
EK_API ek_status ek_context_get_param(ek_context *context, const char *name, int64_t *value);

#define EK_MAX_THRESHOLD_PATH 8

/* A threshold is always used as "quantity >= threshold". A branch is one outcome of that. */
typedef struct ek_branch {
    const char *threshold_name;
    bool reached;
} ek_branch;

/* The texts last as long as the context. */
typedef struct ek_param_info {
    const char *name;
    const char *description;
    /* "threshold", "thread_block", "grid", "tile", "register_tile", "shared_memory", "registers",
     * "cache" or "bespoke" */
    const char *size_class;
    const char *source; /* of the value: "default", "tuning", "environment" or "caller" */
    int64_t value, default_value, minimum, maximum; /* a tuned bucket may have a value of its own */
    /* For a threshold: it is consulted only after these outcomes of earlier ones. */
    int32_t path_length;
    ek_branch path[EK_MAX_THRESHOLD_PATH];
    uint64_t reserved[8];
} ek_param_info;

/* Sets *count to the number of the context's sizes and describes the first `capacity`. */
EK_API ek_status ek_context_list_params(ek_context *context, ek_param_info *params,
                                        int32_t capacity, int32_t *count);

/* Adds a bespoke size of the application's own, for ek_tune() and all of the above. Its name begins
 * with "app.", and has at most 60 letters, digits, dots and underscores. 1 <= minimum <=
 * default_value <= maximum. It takes any value that EINKERN_PARAMS or the tuning has for it. A
 * context holds up to 64, and declaring one again in the same way does nothing; with another
 * default or range, it is an error. The texts are copied. */
EK_API ek_status ek_context_declare_param(ek_context *context, const char *name,
                                          const char *description, int64_t default_value,
                                          int64_t minimum, int64_t maximum);

/* Replaces the context's tuning with a file's, or for "none" drops it. Sizes that were set in
 * another way stay. If the file is wrong, nothing changes. See docs/tuning.md. */
EK_API ek_status ek_context_load_tuning(ek_context *context, const char *path);

#endif
