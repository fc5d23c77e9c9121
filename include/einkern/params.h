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

EK_API ek_status ek_context_get_param(ek_context *context, const char *name, int64_t *value);

#define EK_MAX_THRESHOLD_PATH 8

/* A threshold is always used as "quantity >= threshold". A branch is one outcome of that. */
typedef struct ek_branch {
    const char *threshold;
    bool reached;
} ek_branch;

/* The texts are static. */
typedef struct ek_param_info {
    const char *name;
    const char *description;
    /* "threshold", "thread_block", "grid", "tile", "register_tile", "shared_memory", "registers",
     * "cache" or "bespoke" */
    const char *size_class;
    int64_t value, default_value, minimum, maximum;
    /* For a threshold: it is consulted only after these outcomes of earlier ones. */
    int32_t path_length;
    ek_branch path[EK_MAX_THRESHOLD_PATH];
    uint64_t reserved[8];
} ek_param_info;

/* Sets *count to the number of the context's sizes and describes the first `capacity`. */
EK_API ek_status ek_context_list_params(ek_context *context, ek_param_info *params,
                                        int32_t capacity, int32_t *count);

#endif
