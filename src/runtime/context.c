/* Contexts: making them from options and the environment, and changing their settings. */
#include "runtime/context.h"

#include "base/error.h"
#include "base/text.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 4096

static ek_status check_threads(int32_t threads) {
    if (threads < 0 || threads > MAX_THREADS)
        return EK_FAIL(EK_ERROR_ARGUMENT, "threads must be from 0 to %d, but is %d", MAX_THREADS,
                       threads);
    return EK_OK;
}

/* Reads a count from 1 up. OpenMP's may be a list, with a count for each level of nesting. */
static bool parse_threads(const char *text, bool is_list, int32_t *threads) {
    char first[32];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(text, is_list ? "," : ""), text);
    int64_t count;
    if (!ek_parse_integer(first, &count) || count < 1 || count > MAX_THREADS)
        return false;
    *threads = (int32_t)count;
    return true;
}

static ek_status read_default_threads(ek_context *context) {
    const char *const ours = ek_environment("EINKERN_NUM_THREADS");
    const char *const openmp = ek_environment("OMP_NUM_THREADS");
    context->default_threads = context->device.info.compute_units;
    if (ours && !parse_threads(ours, false, &context->default_threads))
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "EINKERN_NUM_THREADS must be from 1 to %d, but is '%.64s'", MAX_THREADS,
                       ours);
    /* That variable was set for someone else, so a bad one does not stop us. */
    if (!ours && openmp && !parse_threads(openmp, true, &context->default_threads))
        ek_warn("ignoring OMP_NUM_THREADS='%.64s': it is not from 1 to %d", openmp, MAX_THREADS);
    return EK_OK;
}

/* Has a failure's message say which variable it came from. */
static ek_status blame(const char *variable, ek_status status) {
    return status == EK_OK ? EK_OK : EK_FAIL(status, "%s: %s", variable, ek_last_error());
}

/* `context` is all zero. */
static ek_status initialise(ek_context *context, const ek_context_options *options) {
    ek_device *const device = &context->device;
    EK_TRY(
        ek_check_reserved(options->reserved, EK_COUNT_OF(options->reserved), "ek_context_options"));
    EK_TRY(check_threads(options->threads));

    const char *const backend = ek_environment("EINKERN_BACKEND");
    if (backend && !options->backend)
        EK_TRY(blame("EINKERN_BACKEND", ek_open_device(backend, device)));
    else
        EK_TRY(ek_open_device(options->backend ? options->backend : "cpu", device));

    const char *const params = ek_environment("EINKERN_PARAMS");
    if (params)
        EK_TRY(blame("EINKERN_PARAMS", ek_sizes_set_all(&device->sizes, params)));
    if (options->params)
        EK_TRY(ek_sizes_set_all(&device->sizes, options->params));

    EK_TRY(read_default_threads(context));
    device->threads = options->threads ? options->threads : context->default_threads;
    device->parallel_for = options->parallel_for;
    device->parallel_for_data = options->parallel_for_data;
    context->holders = 1;
    return EK_OK;
}

ek_status ek_context_create(const ek_context_options *options, ek_context **context) {
    EK_REQUIRE(context);
    ek_context *const created = calloc(1, sizeof *created);
    if (!created)
        return EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate a context");
    const ek_status status = initialise(created, options ? options : &(ek_context_options){0});
    if (status == EK_OK)
        *context = created;
    else
        free(created);
    return status;
}

static void forget_plans(ek_context *context) {
    ek_cache_clear(&context->cache);
    ek_sequence_cache_clear(&context->sequences);
}

static void drop_memory(ek_context *context) {
    forget_plans(context);
    ek_workspaces_clear(&context->workspaces);
}

void ek_context_destroy(ek_context *context) {
    if (context && --context->holders == 0) {
        drop_memory(context);
        free(context);
    }
}

/* The default context is static, so that even a program's first small call allocates nothing. */
static struct {
    pthread_once_t once;
    ek_context context;
    ek_status status;
    char error[EK_ERROR_CAPACITY];
} by_default = {.once = PTHREAD_ONCE_INIT};

ek_context *_Atomic ek_default_context;

static void initialise_default(void) {
    by_default.status = initialise(&by_default.context, &(ek_context_options){0});
    if (by_default.status == EK_OK)
        ek_default_context = &by_default.context;
    else
        snprintf(by_default.error, sizeof by_default.error, "%s", ek_last_error());
}

ek_status ek_make_default_context(ek_context **context) {
    pthread_once(&by_default.once, initialise_default);
    *context = &by_default.context;
    return by_default.status == EK_OK ? EK_OK : EK_FAIL(by_default.status, "%s", by_default.error);
}

/* For dlclose(). At exit other threads may still be computing, and what they use is not idle. */
__attribute__((destructor)) static void drop_default_memory(void) {
    drop_memory(&by_default.context);
}

ek_status ek_context_set_threads(ek_context *context, int32_t threads) {
    EK_TRY(ek_resolve_context(&context));
    EK_TRY(check_threads(threads));
    context->device.threads = threads ? threads : context->default_threads;
    forget_plans(context);
    return EK_OK;
}

ek_status ek_context_get_threads(ek_context *context, int32_t *threads) {
    EK_REQUIRE(threads);
    EK_TRY(ek_resolve_context(&context));
    *threads = context->device.threads;
    return EK_OK;
}

ek_status ek_context_get_device(ek_context *context, ek_device_info *device) {
    EK_REQUIRE(device);
    EK_TRY(ek_resolve_context(&context));
    *device = context->device.info;
    return EK_OK;
}

ek_status ek_context_measure_roofline(ek_context *context, ek_dtype dtype, int64_t working_set,
                                      ek_roofline *roofline) {
    EK_REQUIRE(roofline);
    EK_TRY(ek_resolve_context(&context));
    if (!ek_is_dtype(dtype))
        return EK_FAIL(EK_ERROR_DTYPE, "unknown type %d", (int)dtype);
    if (working_set < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the working set is negative");
    return context->device.backend->measure(&context->device, ek_widened(dtype), working_set,
                                            roofline);
}

ek_status ek_context_set_param(ek_context *context, const char *name, int64_t value) {
    EK_TRY(ek_resolve_context(&context));
    EK_TRY(ek_sizes_set(&context->device.sizes, name, value));
    forget_plans(context);
    return EK_OK;
}

ek_status ek_context_set_params(ek_context *context, const char *assignments) {
    EK_TRY(ek_resolve_context(&context));
    EK_TRY(ek_sizes_set_all(&context->device.sizes, assignments));
    forget_plans(context);
    return EK_OK;
}

ek_status ek_context_get_param(ek_context *context, const char *name, int64_t *value) {
    EK_TRY(ek_resolve_context(&context));
    return ek_sizes_get(&context->device.sizes, name, value);
}

ek_status ek_context_list_params(ek_context *context, ek_param_info *params, int32_t capacity,
                                 int32_t *count) {
    EK_TRY(ek_check_list(params, capacity, count));
    EK_TRY(ek_resolve_context(&context));
    *count = context->device.sizes.count;
    for (int i = 0; i < *count && i < capacity; i++)
        params[i] = ek_sizes_describe(&context->device.sizes, i);
    return EK_OK;
}
