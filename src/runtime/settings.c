/* The public calls that read and change a context's sizes. */
#include "base/error.h"
#include "base/os/lock.h"
#include "base/text.h"
#include "runtime/params.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

ek_status ek_context_load_tuning(ek_context *context, const char *path) {
    EK_REQUIRE(path);
    EK_TRY(ek_resolve_context(&context));
    return strcmp(path, "none") == 0 ? ek_adopt_tuning(context, NULL)
                                     : ek_load_tuning(context, path);
}

/* Under the lock. Returns its index, or -1 if there is no room. */
static int add_size(ek_context *context, ek_size size, int64_t value) {
    ek_sizes *const own = &context->own_sizes;
    const int found = ek_size_index(own, size.name), index = own->count;
    if (found >= 0 || index == EK_MAX_SIZES)
        return found;
    context->own_declarations[index] = size;
    own->defaults[index] = value;
    own->maxima[index] = size.maximum;
    ek_store_size(own, index, value, EK_FROM_DEFAULT);
    return own->count++;
}

/* Gives a new size what has been waiting for it. */
static ek_status catch_up(ek_context *context, const char *name) {
    const char *const params = ek_environment("EINKERN_PARAMS");
    ek_assignment setting;
    char text[sizeof setting + 1];
    if (!params || !ek_find_assignment(params, name, &setting))
        return ek_amend_tuning(context, NULL);
    snprintf(text, sizeof text, "%s=%s", setting.name, setting.value);
    return ek_blame("EINKERN_PARAMS",
                    ek_sizes_set_all(context->sizes, text, EK_FROM_ENVIRONMENT, NULL));
}

ek_status ek_context_declare_param(ek_context *context, const char *name, const char *description,
                                   int64_t default_value, int64_t minimum, int64_t maximum) {
    EK_REQUIRE(name);
    EK_REQUIRE(description);
    EK_TRY(ek_resolve_context(&context));
    const size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._");
    if (!ek_is_applications(name) || name[length] || length > 60)
        return EK_FAIL(
            EK_ERROR_ARGUMENT,
            "'%.64s' is not 'app.' and then letters, digits, dots and underscores, up to 60 in all",
            name);
    if (minimum < 1 || default_value < minimum || maximum < default_value)
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "%s needs 1 <= minimum <= default <= maximum, but they are %" PRId64
                       ", %" PRId64 " and %" PRId64,
                       name, minimum, default_value, maximum);
    char *const texts = malloc(length + strlen(description) + 2);
    EK_REQUIRE_MEMORY(texts, "a size");
    char *const second = stpcpy(texts, name) + 1;
    stpcpy(second, description);
    ek_lock();
    const int index = add_size(
        context, (ek_size){texts, second, EK_RANGE(EK_BESPOKE, minimum, maximum)}, default_value);
    ek_unlock();
    const ek_size *const size = &context->own_declarations[ek_max(index, 0)];
    if (size->name == texts)
        return catch_up(context, name);
    free(texts);
    if (index < 0)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "an application can declare at most %d sizes",
                       EK_MAX_SIZES);
    if (size->minimum != minimum || size->maximum != maximum ||
        context->own_sizes.defaults[index] != default_value)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s has been declared with another default or range",
                       name);
    return EK_OK;
}

ek_status ek_context_set_param(ek_context *context, const char *name, int64_t value) {
    EK_TRY(ek_resolve_context(&context));
    EK_TRY(ek_sizes_set(context->sizes, name, value));
    ek_forget_plans(context);
    return EK_OK;
}

ek_status ek_context_set_params(ek_context *context, const char *assignments) {
    EK_TRY(ek_resolve_context(&context));
    EK_TRY(ek_sizes_set_all(context->sizes, assignments, EK_FROM_CALLER, NULL));
    ek_forget_plans(context);
    return EK_OK;
}

ek_status ek_context_get_param(ek_context *context, const char *name, int64_t *value) {
    EK_TRY(ek_resolve_context(&context));
    return ek_sizes_get(context->sizes, name, value);
}

ek_status ek_context_list_params(ek_context *context, ek_param_info *params, int32_t capacity,
                                 int32_t *count) {
    EK_TRY(ek_resolve_context(&context));
    return ek_sizes_list(context->sizes, params, capacity, count);
}
