/* The context for each back end that has been asked for, and the thread count that they share. The
 * GIL guards both. */
#include "contexts.h"

#include "contraction/recent.h"

typedef struct named_context {
    struct named_context *next;
    ek_context *context;
    char backend[];
} named_context;

static named_context *contexts;
static int32_t thread_limit; /* 0: the library's default */

bool context_for(const char *backend, ek_context **context) {
    *context = NULL;
    if (!backend)
        return true;
    for (const named_context *known = contexts; known; known = known->next) {
        if (strcmp(known->backend, backend) == 0) {
            *context = known->context;
            return true;
        }
    }

    const size_t bytes = strlen(backend) + 1;
    named_context *const added = PyMem_RawMalloc(sizeof *added + bytes);
    if (!added)
        return RAISE(PyExc_MemoryError, "out of memory for the back end %s", backend);
    if (!succeeded(ek_context_create(&(ek_context_options){.backend = backend}, context)) ||
        !succeeded(ek_context_set_threads(*context, thread_limit))) {
        ek_context_destroy(*context);
        PyMem_RawFree(added);
        return false;
    }
    *added = (named_context){contexts, *context};
    memcpy(added->backend, backend, bytes);
    contexts = added;
    return true;
}

PyObject *py_set_num_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    int threads;
    if (!PyArg_ParseTuple(args, "i:set_num_threads", &threads) ||
        !succeeded(ek_context_set_threads(NULL, threads)))
        return NULL;
    thread_limit = threads;
    forget_recent();
    for (const named_context *known = contexts; known; known = known->next)
        if (!succeeded(ek_context_set_threads(known->context, threads)))
            return NULL;
    Py_RETURN_NONE;
}

PyObject *py_get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    int32_t threads;
    return succeeded(ek_context_get_threads(NULL, &threads)) ? PyLong_FromLong(threads) : NULL;
}
