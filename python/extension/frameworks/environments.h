/* The one operation that PyTorch and JAX call: some environments of a closed network, as
 * _closed.py describes it. Nothing here touches Python. */
#ifndef EINKERN_PYTHON_ENVIRONMENTS_H
#define EINKERN_PYTHON_ENVIRONMENTS_H

#include <einkern/einkern.h>

typedef struct environments {
    const char *equation;
    /* The tensors that are read. There is room for one more. */
    ek_view *given;
    int32_t given_count;
    /* The results, and the place in the equation of each. */
    const ek_view *results;
    const int64_t *wanted;
    int32_t wanted_count;
} environments;

/* Sets *message if it fails. */
ek_status make_environments(const environments *asked, const ek_options *options,
                            const char **message);

/* The context of a CUDA device, made on first use and kept until the process ends. */
ek_status find_cuda_context(int32_t ordinal, ek_context **context);

/* A framework's stream as ek_options.queue, where NULL would mean the context's own. */
static inline void *queue_of_stream(void *stream) {
    return stream ? stream : (void *)1; /* CU_STREAM_LEGACY */
}

#endif
