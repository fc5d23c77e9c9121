/* The inside of a context. */
#ifndef EK_RUNTIME_CONTEXT_H
#define EK_RUNTIME_CONTEXT_H

#include "runtime/cache.h"
#include "runtime/sequence_cache.h"
#include "runtime/workspace.h"

struct ek_context {
    ek_device device;
    int32_t default_threads;
    _Atomic int holders; /* its creator and its plans; ek_context_destroy() drops one */
    ek_workspaces workspaces;
    ek_cache cache;
    ek_sequence_cache sequences;
};

/* NULL until the default context has been made. */
extern ek_context *_Atomic ek_default_context;

ek_status ek_make_default_context(ek_context **context);

/* Replaces NULL with the default context. */
static inline ek_status ek_resolve_context(ek_context **context) {
    if (!*context)
        *context = atomic_load_explicit(&ek_default_context, memory_order_acquire);
    return *context ? EK_OK : ek_make_default_context(context);
}

#endif
