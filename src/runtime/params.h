/* Where a context's sizes come from. */
#ifndef EK_RUNTIME_PARAMS_H
#define EK_RUNTIME_PARAMS_H

#include "runtime/context.h"
#include "tuning/file.h"

#include <string.h>

static inline bool ek_is_applications(const char *name) {
    return strncmp(name, "app.", strlen("app.")) == 0;
}

ek_status ek_load_tuning(ek_context *context, const char *path);

/* `path` is that of ek_context_options. */
ek_status ek_load_first_tuning(ek_context *context, const char *path);

ek_status ek_read_params_variable(ek_context *context);

/* Makes a text the context's tuning. It takes it over, even if it fails. */
ek_status ek_adopt_tuning(ek_context *context, char *text);

/* Gives the text of its tuning, in memory from malloc(). */
ek_status ek_copy_tuning(ek_context *context, char **text);

/* Merges some sections, or none, into its tuning. */
ek_status ek_amend_tuning(ek_context *context, const ek_section *sections);

void ek_free_params(ek_context *context);

#endif
