/* The inside of a context. */
#ifndef EK_RUNTIME_CONTEXT_H
#define EK_RUNTIME_CONTEXT_H

#include "backend/backend.h"
#include "runtime/cache.h"
#include "runtime/memory/workspace.h"

/* An open device, with what it keeps from one call to the next. */
typedef struct {
    ek_device device;
    ek_workspaces workspaces; /* for the threads that call */
    ek_scratch_store store;   /* for those that help them */
    ek_intermediates intermediates;
    ek_cache *cache;            /* the context's */
    bool is_logged, is_watched; /* the second if it is logged or recorded: see watch.h */
} ek_engine;

struct ek_context {
    /* Always open. Beside an accelerator that was asked for by name, it only closes the gaps in
     * operands that are to be transferred. */
    ek_engine host;
    bool has_accelerator, is_auto;
    ek_engine accelerator;
    ek_sizes placement_sizes; /* of "auto" */
    ek_sizes own_sizes;       /* the application's */
    ek_size own_declarations[EK_MAX_SIZES];
    ek_sizes *sizes;    /* the chain of those that the caller can set, which ends with its own */
    char *tuning;       /* the text that was applied, or NULL; under the library's lock */
    char selector[256]; /* that it was opened with */
    int32_t default_threads;
    _Atomic int holders; /* its creator and its plans; ek_context_destroy() drops one */
    ek_cache cache;
};

/* What "the context's device" means. */
static inline ek_engine *ek_main_engine(ek_context *context) {
    return context->has_accelerator ? &context->accelerator : &context->host;
}

/* Whether each call is placed on the host or on the accelerator, as it deserves. */
static inline bool ek_has_choice_of_engine(const ek_context *context) {
    return context->is_auto && context->has_accelerator;
}

/* The engine to prepare for before any call has been placed. */
static inline ek_engine *ek_presumed_engine(ek_context *context) {
    return context->is_auto ? &context->host : ek_main_engine(context);
}

/* NULL until the default context has been made. */
extern ek_context *_Atomic ek_default_context;

ek_status ek_make_default_context(ek_context **context);

/* For a caller that cannot fail: makes an "auto" context that has no device, in static memory. It
 * needs no heap, and passes over a wrong setting in the environment with a warning. `options`
 * are the CPU's. */
void ek_open_host_context(ek_context *context, const char *options);

static inline void ek_forget_plans(ek_context *context) {
    ek_cache_clear(&context->cache);
}

/* Frees the plans and workspaces that are idle. */
void ek_context_drop_memory(ek_context *context);

/* Replaces NULL with the default context. */
static inline ek_status ek_resolve_context(ek_context **context) {
    if (!*context)
        *context = atomic_load_explicit(&ek_default_context, memory_order_acquire);
    return *context ? EK_OK : ek_make_default_context(context);
}

#endif
