/* The environment of the last tensor alone is an einsum, and any others are its gradients. */
#include "environments.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ek_status differentiate(const environments *asked, int32_t inputs, const ek_view **listed,
                               const ek_options *options) {
    for (int32_t i = 0; i < asked->wanted_count; i++)
        listed[asked->wanted[i]] = &asked->results[i];
    if (asked->wanted_count == 1) { /* it is not given, but has its result's shape */
        ek_view *const hole = &asked->given[asked->wanted[0]];
        memmove(hole + 1, hole, (size_t)(inputs - asked->wanted[0]) * sizeof *hole);
        *hole = asked->results[0];
    }
    const ek_gradient_views views = {
        .cotangent = &asked->given[inputs], .value = listed[inputs], .gradients = listed};
    return ek_einsum_gradients(asked->equation, inputs, asked->given, &views, options);
}

ek_status make_environments(const environments *asked, const ek_options *options,
                            const char **message) {
    const int32_t inputs = asked->given_count - (asked->wanted_count > 1);
    bool is_sound = asked->wanted_count > 0;
    for (int32_t i = 0; i < asked->wanted_count; i++)
        is_sound &=
            asked->wanted[i] <= inputs && asked->wanted[i] > (i ? asked->wanted[i - 1] : -1);
    if (!is_sound) {
        *message = "the wanted environments must be places in the equation, in ascending order";
        return EK_ERROR_ARGUMENT;
    }
    ek_status status;
    if (asked->wanted[0] == inputs) {
        status = ek_einsum(asked->equation, inputs, asked->given, asked->results, options);
    } else {
        const ek_view **const listed = calloc((size_t)inputs + 1, sizeof(void *));
        if (!listed) {
            *message = "out of memory for a list of gradients";
            return EK_ERROR_MEMORY;
        }
        status = differentiate(asked, inputs, listed, options);
        free(listed);
    }
    *message = ek_last_error();
    return status;
}

typedef struct device_context {
    struct device_context *next;
    int32_t ordinal;
    ek_context *context;
} device_context;

/* Threads that come at the same time may each add one, which does no harm. */
ek_status find_cuda_context(int32_t ordinal, ek_context **context) {
    static device_context *_Atomic contexts;
    for (const device_context *known = contexts; known; known = known->next)
        if (known->ordinal == ordinal) {
            *context = known->context;
            return EK_OK;
        }
    char backend[32];
    snprintf(backend, sizeof backend, "cuda:device=%d", (int)ordinal);
    const ek_status status = ek_context_create(&(ek_context_options){.backend = backend}, context);
    device_context *const added = status == EK_OK ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (device_context){contexts, ordinal, *context};
        while (!atomic_compare_exchange_weak(&contexts, &added->next, added))
            continue;
    }
    return status;
}
