/* Setting a context's sizes: from a tuning file, the environment and the caller. */
#include "runtime/params.h"

#include "base/error.h"
#include "base/os/files.h"
#include "base/os/lock.h"
#include "base/text.h"
#include "runtime/memory/placement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Files and EINKERN_PARAMS are for all contexts, whatever their back ends and applications. */
static bool is_any_size(const char *name) {
    return ek_is_size_of_any_backend(name) || ek_table_declares(ek_placement_sizes, name) ||
           ek_is_applications(name);
}

ek_status ek_read_params_variable(ek_context *context) {
    const char *const params = ek_environment("EINKERN_PARAMS");
    return params ? ek_blame("EINKERN_PARAMS", ek_sizes_set_all(context->sizes, params,
                                                                EK_FROM_ENVIRONMENT, is_any_size))
                  : EK_OK;
}

ek_status ek_adopt_tuning(ek_context *context, char *text) {
    const ek_status status = ek_apply_tuning(context->sizes, text ? text : "", is_any_size);
    char *unused = text;
    if (status == EK_OK) {
        ek_lock();
        unused = context->tuning;
        context->tuning = text;
        ek_unlock();
        ek_forget_plans(context);
    }
    free(unused);
    return status;
}

ek_status ek_copy_tuning(ek_context *context, char **text) {
    ek_lock();
    *text = strdup(context->tuning ? context->tuning : "");
    ek_unlock();
    EK_REQUIRE_MEMORY(*text, "a tuning");
    return EK_OK;
}

ek_status ek_amend_tuning(ek_context *context, const ek_section *sections) {
    char *old, *text;
    EK_TRY(ek_copy_tuning(context, &old));
    const ek_status status = ek_rewrite_text(old, ek_merge_tuning, sections, &text);
    free(old);
    return status == EK_OK ? ek_adopt_tuning(context, text) : status;
}

ek_status ek_load_tuning(ek_context *context, const char *path) {
    char *text;
    EK_TRY(ek_load_text(path, &text));
    return ek_blame(path, ek_adopt_tuning(context, text));
}

ek_status ek_load_first_tuning(ek_context *context, const char *path) {
    const char *const named = path ? path : ek_environment("EINKERN_TUNING");
    if (named && strcmp(named, "none") == 0)
        return EK_OK;
    if (named)
        return path ? ek_load_tuning(context, path)
                    : ek_blame("EINKERN_TUNING", ek_load_tuning(context, named));
    char own[PATH_MAX];
    const int callers_errno = errno;
    if (ek_default_tuning_path(own) && ek_file_exists(own) && ek_load_tuning(context, own) != EK_OK)
        ek_warn("using the default sizes: %s", ek_last_error());
    errno = callers_errno;
    return EK_OK;
}

void ek_free_params(ek_context *context) {
    ek_drop_overrides(context->sizes);
    free(context->tuning);
    for (int i = 0; i < context->own_sizes.count; i++)
        free((char *)context->own_declarations[i].name);
}
