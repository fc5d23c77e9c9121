/* Both functions take a call whose output is the cotangent or None; a tuple of results, with a
 * gradient or None for each input and then the value or None; and whether to conjugate. */
#include "gradients.h"

#include "call.h"
#include "explanation.h"
#include "gil.h"

static ek_status differentiate(const call *asked, const ek_gradient_views *views, ek_plan **plan) {
    const operation *const what = &asked->what;
    const ek_view *const inputs = asked->tensors.views;
    const ek_options *const options = &asked->options;
    const int32_t count = asked->tensors.count;
    if (what->kind == EINSUM)
        return plan ? ek_einsum_gradients_plan(what->text, count, inputs, views, options, plan)
                    : ek_einsum_gradients(what->text, count, inputs, views, options);
    return plan
               ? ek_einsum_labels_gradients_plan(&what->labels, count, inputs, views, options, plan)
               : ek_einsum_labels_gradients(&what->labels, count, inputs, views, options);
}

/* `listed` has room for a pointer to each result. */
static bool serve_results(call *asked, PyObject *results, bool conjugates, operands *read,
                          const ek_view **listed, ek_plan **plan) {
    for (int32_t i = 0; i <= read->count; i++) {
        PyObject *const result = PyTuple_GET_ITEM(results, i);
        if (result != Py_None && !read_operand(read, i, result))
            return false;
        listed[i] = result != Py_None ? &read->views[i] : NULL;
    }
    const ek_gradient_views views = {.cotangent = asked->output ? output_of(&asked->tensors) : NULL,
                                     .value = listed[read->count],
                                     .gradients = listed,
                                     .conjugates = conjugates};
    released_gil away;
    leave_python(&away, NULL, &asked->options);
    return return_to_python(&away, differentiate(asked, &views, plan));
}

static bool serve_call(call *asked, PyObject *results, bool conjugates, ek_plan **plan) {
    operands read;
    if (asked->what.kind > EINSUM_LABELS || PyTuple_GET_SIZE(results) != asked->tensors.count + 1)
        return RAISE(PyExc_ValueError, "expected an einsum, and one more result than inputs");
    if (!reserve_operands(&read, asked->tensors.count))
        return false;
    const ek_view **const listed = PyMem_Malloc((size_t)(read.count + 1) * sizeof(void *));
    const bool ok = listed ? serve_results(asked, results, conjugates, &read, listed, plan)
                           : RAISE(PyExc_MemoryError, "out of memory for the gradients");
    PyMem_Free(listed);
    release_operands(&read);
    return ok;
}

static bool serve(PyObject *args, ek_plan **plan) {
    PyObject *arguments, *results;
    int conjugates;
    call asked;
    if (!PyArg_ParseTuple(args, "O!O!p", &PyTuple_Type, &arguments, &PyTuple_Type, &results,
                          &conjugates) ||
        !read_call(arguments, &asked))
        return false;
    const bool ok = serve_call(&asked, results, conjugates, plan);
    release_call(&asked);
    return ok;
}

PyObject *py_gradients(PyObject *Py_UNUSED(module), PyObject *args) {
    return serve(args, NULL) ? Py_NewRef(Py_None) : NULL;
}

PyObject *py_explain_gradients(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_plan *plan = NULL;
    PyObject *const explanation = serve(args, &plan) ? explanation_of(plan) : NULL;
    ek_plan_destroy(plan);
    return explanation;
}
