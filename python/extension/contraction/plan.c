/* The base of einkern.Plan: an ek_plan that can be called and described.
 *
 * It runs on arrays laid out just as it was told. Any other call goes to the subclass's _adapt().
 */
#include "plan.h"

#include "call.h"
#include "explanation.h"
#include "gil.h"
#include "result.h"
#include "tensor.h"

typedef struct plan {
    PyObject ob_base;
    ek_plan *plan;
    ek_options options; /* alpha and beta */
    operands layouts;
    PyArray_Descr *result_descr;
    bool fortran_order, reads_output;
    bool strips_exponent; /* which is for Python to finish */
} plan;

static bool is_zero(ek_scalar scalar) {
    return scalar.dtype == EK_I64 ? scalar.value.integer == 0
                                  : scalar.value.parts[0] == 0 && scalar.value.parts[1] == 0;
}

/* The output is dense, so its first axis that is stepped along tells its order. */
static bool is_fortran_order(const ek_view *output) {
    int axis = 0;
    while (axis < output->rank && output->shape[axis] <= 1)
        axis++;
    return axis < output->rank && output->strides[axis] == 1;
}

static bool fill(plan *self, call *asked, PyObject *inputs) {
    self->strips_exponent = asked->options.exponent != NULL;
    asked->options.exponent = NULL;
    if (!has_output(asked) ||
        !plan_operation(&asked->what, &asked->tensors, &asked->options, &self->plan))
        return false;
    if (!read_operands(&self->layouts, inputs, asked->output)) {
        self->layouts.views = NULL; /* they are released already */
        return false;
    }
    self->options = (ek_options){.alpha = asked->options.alpha, .beta = asked->options.beta};
    self->reads_output = !is_zero(asked->options.beta);
    self->fortran_order = is_fortran_order(output_of(&self->layouts));
    self->result_descr = descr_of(output_of(&self->layouts)->dtype);
    return self->result_descr != NULL;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    call asked;
    if (!read_call(args, &asked))
        return NULL;
    PyObject *self = type->tp_alloc(type, 0);
    if (self && !fill((plan *)self, &asked, PyTuple_GET_ITEM(args, 1)))
        Py_CLEAR(self);
    release_call(&asked);
    return self;
}

static void destroy(PyObject *object) {
    plan *const self = (plan *)object;
    ek_plan_destroy(self->plan);
    release_operands(&self->layouts);
    Py_XDECREF(self->result_descr);
    Py_TYPE(object)->tp_free(object);
}

/* Sets every view and gives a new reference to the output, or NULL if the plan does not fit. */
static PyObject *prepare(const plan *self, PyObject *inputs, PyObject *out, operands *tensors) {
    for (int32_t i = 0; i < tensors->count; i++)
        if (!view_in_place(tensors, i, PyTuple_GET_ITEM(inputs, i)) ||
            !same_layout(&tensors->views[i], &self->layouts.views[i]))
            return NULL;
    if (!out && self->reads_output)
        return NULL;
    const ek_view *const layout = output_of(&self->layouts);
    PyObject *output =
        out ? Py_NewRef(out)
            : new_result(self->result_descr, layout->rank, layout->shape, self->fortran_order);
    if (output &&
        !(view_output_in_place(tensors, output) && same_layout(output_of(tensors), layout)))
        Py_CLEAR(output);
    return output;
}

static bool run(const plan *self, const operands *tensors) {
    const void *few[FEW_VIEWS];
    const void **const inputs =
        tensors->count <= FEW_VIEWS ? few : PyMem_Malloc((size_t)tensors->count * sizeof(void *));
    if (!inputs)
        return RAISE(PyExc_MemoryError, "out of memory for %d operands", (int)tensors->count);
    for (int32_t i = 0; i < tensors->count; i++)
        inputs[i] = tensors->views[i].data;

    ek_options options = self->options;
    released_gil away;
    leave_python(&away, tensors, &options);
    const bool ok = return_to_python(
        &away, ek_plan_run(self->plan, inputs, output_of(tensors)->data, &options));
    if (inputs != few)
        PyMem_Free(inputs);
    return ok;
}

/* False if it declines. Otherwise *result is the call's, or NULL with its exception set. */
static bool serve(const plan *self, PyObject *inputs, PyObject *keywords, PyObject **result) {
    PyObject *const out = keywords ? PyDict_GetItemString(keywords, "out") : NULL;
    operands tensors;
    if (self->strips_exponent || (keywords && PyDict_GET_SIZE(keywords) > (out != NULL)) ||
        PyTuple_GET_SIZE(inputs) != self->layouts.count ||
        !reserve_operands(&tensors, self->layouts.count))
        return false;
    *result = prepare(self, inputs, out == Py_None ? NULL : out, &tensors);
    const bool served = *result != NULL;
    if (served && !run(self, &tensors))
        Py_CLEAR(*result);
    else if (served && *result != out)
        *result = PyArray_Return((PyArrayObject *)*result);
    release_operands(&tensors);
    return served;
}

static PyObject *call_plan(PyObject *object, PyObject *inputs, PyObject *keywords) {
    PyObject *result;
    if (serve((plan *)object, inputs, keywords, &result))
        return result;
    PyErr_Clear();
    PyObject *const name = PyUnicode_InternFromString("_adapt");
    PyObject *const adapt = name ? PyObject_GetAttr(object, name) : NULL;
    result = adapt ? PyObject_Call(adapt, inputs, keywords) : NULL;
    Py_XDECREF(adapt);
    Py_XDECREF(name);
    return result;
}

/* Whether a tuple of handles has the planned shapes, and each the type of the result. */
static PyObject *fits(PyObject *object, PyObject *handles) {
    const operands *const planned = &((plan *)object)->layouts;
    if (!PyTuple_Check(handles) || PyTuple_GET_SIZE(handles) != planned->count)
        Py_RETURN_FALSE;
    for (int32_t i = 0; i < planned->count; i++) {
        PyObject *const item = PyTuple_GET_ITEM(handles, i);
        if (!Py_IS_TYPE(item, &handle_type))
            Py_RETURN_FALSE;
        const ek_view view = ek_tensor_view(((handle *)item)->tensor);
        if (view.dtype != output_of(planned)->dtype || view.rank != planned->views[i].rank ||
            memcmp(view.shape, planned->views[i].shape, (size_t)view.rank * sizeof *view.shape) !=
                0)
            Py_RETURN_FALSE;
    }
    Py_RETURN_TRUE;
}

static PyObject *explain(PyObject *object, PyObject *Py_UNUSED(none)) {
    return explanation_of(((plan *)object)->plan);
}

PyTypeObject plan_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "einkern._einkern.Plan",
    .tp_doc = "The base of einkern.Plan.",
    .tp_basicsize = sizeof(plan),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = create,
    .tp_dealloc = destroy,
    .tp_call = call_plan,
    .tp_methods = (PyMethodDef[]){{"_fits", fits, METH_O, NULL},
                                  {"_explain", explain, METH_NOARGS, NULL},
                                  {0}},
};
