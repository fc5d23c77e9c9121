/* The library's front ends as one type: reading one from Python, and calling it. */
#include "operation.h"

#include "gil.h"

static bool is_sequence(PyObject *object) {
    return PyTuple_Check(object) || PyList_Check(object);
}

static bool is_pair(PyObject *object) {
    return is_sequence(object) && PySequence_Fast_GET_SIZE(object) == 2;
}

bool read_integer(PyObject *item, int32_t *number) {
    if (!PyLong_Check(item))
        return RAISE(PyExc_TypeError, "expected an int, not %s", Py_TYPE(item)->tp_name);
    int overflow;
    const long value = PyLong_AsLongAndOverflow(item, &overflow);
    *number = (int32_t)value;
    return (!overflow && value == *number) ||
           RAISE(PyExc_ValueError, "%R is out of range for an axis or a label", item);
}

bool read_integers(PyObject *sequence, integers *list) {
    if (!is_sequence(sequence))
        return RAISE(PyExc_TypeError, "expected a tuple of ints, not %s",
                     Py_TYPE(sequence)->tp_name);
    const Py_ssize_t count = PySequence_Fast_GET_SIZE(sequence);
    if (count > EK_MAX_RANK + 1)
        return RAISE(PyExc_ValueError, "%zd axes are named, and the most is %d", count,
                     EK_MAX_RANK);
    list->count = (int32_t)count;
    for (int32_t i = 0; i < list->count; i++)
        if (!read_integer(PySequence_Fast_GET_ITEM(sequence, i), &list->items[i]))
            return false;
    return true;
}

bool read_axis_pairs(PyObject *sequence, axis_pairs *pairs) {
    if (!is_pair(sequence))
        return RAISE(PyExc_TypeError, "expected a pair: the axes of each operand");
    if (!read_integers(PySequence_Fast_GET_ITEM(sequence, 0), &pairs->left) ||
        !read_integers(PySequence_Fast_GET_ITEM(sequence, 1), &pairs->right))
        return false;
    return pairs->left.count == pairs->right.count ||
           RAISE(PyExc_ValueError, "the axes %R do not pair up", sequence);
}

bool read_dimension_numbers(PyObject *numbers, operation *what) {
    what->kind = DOT_GENERAL;
    if (!is_pair(numbers))
        return RAISE(PyExc_TypeError, "expected a pair: the contracting and the batch axes");
    return read_axis_pairs(PySequence_Fast_GET_ITEM(numbers, 0), &what->contracting) &&
           read_axis_pairs(PySequence_Fast_GET_ITEM(numbers, 1), &what->batch);
}

bool read_einsum_text(PyObject *text, operation *what) {
    Py_ssize_t length;
    what->kind = EINSUM;
    what->text = PyUnicode_AsUTF8AndSize(text, &length);
    return what->text && (strlen(what->text) == (size_t)length ||
                          RAISE(PyExc_ValueError, "the spec %R has a null character", text));
}

/* There is a term for each input, and one more if the output's is given. */
static bool read_labels(PyObject *terms, Py_ssize_t count, operation *what) {
    const Py_ssize_t term_count = PyTuple_Check(terms) ? PyTuple_GET_SIZE(terms) : -1;
    if (term_count != count && term_count != count + 1)
        return RAISE(PyExc_ValueError, "expected the labels of %zd inputs, not %R", count, terms);
    ek_labels *const labels =
        PyMem_Malloc((size_t)term_count * (sizeof(ek_labels) + sizeof(integers)));
    if (!labels)
        return RAISE(PyExc_MemoryError, "out of memory for the labels of %zd inputs", count);
    integers *const lists = (integers *)(labels + term_count);
    for (Py_ssize_t i = 0; i < term_count; i++) {
        if (!read_integers(PyTuple_GET_ITEM(terms, i), &lists[i])) {
            PyMem_Free(labels);
            return false;
        }
        labels[i] = (ek_labels){lists[i].count, lists[i].items};
    }
    what->kind = EINSUM_LABELS;
    what->labels = (ek_label_spec){labels, term_count > count ? &labels[count] : NULL};
    return true;
}

bool read_operation(PyObject *tuple, Py_ssize_t count, operation *what) {
    const char *kind;
    PyObject *spec;
    if (!PyArg_ParseTuple(tuple, "sO", &kind, &spec))
        return false;
    if (strcmp(kind, "einsum") == 0)
        return PyUnicode_Check(spec) ? read_einsum_text(spec, what)
                                     : read_labels(spec, count, what);
    if (count == 2 && strcmp(kind, "dot_general") == 0)
        return read_dimension_numbers(spec, what);
    what->kind = MATMUL;
    return (count == 2 && strcmp(kind, "matmul") == 0) ||
           RAISE(PyExc_ValueError, "there is no %s of %zd inputs", kind, count);
}

void release_operation(operation *what) {
    if (what->kind == EINSUM_LABELS)
        PyMem_Free((void *)what->labels.inputs);
}

ek_dot_axes dot_axes(const operation *what) {
    const axis_pairs *const summed = &what->contracting, *const batch = &what->batch;
    return (ek_dot_axes){{summed->left.count, summed->left.items, summed->right.items},
                         {batch->left.count, batch->left.items, batch->right.items}};
}

bool shape_operation(const operation *what, const operands *tensors, ek_shape *shape) {
    const ek_view *const inputs = tensors->views;
    switch (what->kind) {
    case EINSUM: return succeeded(ek_einsum_shape(what->text, tensors->count, inputs, shape));
    case EINSUM_LABELS:
        return succeeded(ek_einsum_labels_shape(&what->labels, tensors->count, inputs, shape));
    case MATMUL: return succeeded(ek_matmul_shape(&inputs[0], &inputs[1], shape));
    case DOT_GENERAL: break;
    }
    const ek_dot_axes numbers = dot_axes(what);
    return succeeded(ek_dot_general_shape(&numbers, &inputs[0], &inputs[1], shape));
}

static ek_status run(const operation *what, const operands *tensors, const ek_options *options) {
    const ek_view *const inputs = tensors->views, *const output = output_of(tensors);
    switch (what->kind) {
    case EINSUM: return ek_einsum(what->text, tensors->count, inputs, output, options);
    case EINSUM_LABELS:
        return ek_einsum_labels(&what->labels, tensors->count, inputs, output, options);
    case MATMUL: return ek_matmul(&inputs[0], &inputs[1], output, options);
    case DOT_GENERAL: break;
    }
    const ek_dot_axes numbers = dot_axes(what);
    return ek_dot_general(&numbers, &inputs[0], &inputs[1], output, options);
}

bool run_operation(const operation *what, const operands *tensors, ek_options *options) {
    released_gil away;
    leave_python(&away, tensors, options);
    return return_to_python(&away, run(what, tensors, options));
}

ek_status make_plan(const operation *what, const operands *tensors, const ek_options *options,
                    ek_plan **plan) {
    const ek_view *const inputs = tensors->views, *const output = output_of(tensors);
    switch (what->kind) {
    case EINSUM: return ek_einsum_plan(what->text, tensors->count, inputs, output, options, plan);
    case EINSUM_LABELS:
        return ek_einsum_labels_plan(&what->labels, tensors->count, inputs, output, options, plan);
    case MATMUL: return ek_matmul_plan(&inputs[0], &inputs[1], output, options, plan);
    case DOT_GENERAL: break;
    }
    const ek_dot_axes numbers = dot_axes(what);
    return ek_dot_general_plan(&numbers, &inputs[0], &inputs[1], output, options, plan);
}

bool plan_operation(const operation *what, const operands *tensors, const ek_options *options,
                    ek_plan **plan) {
    /* The plan keeps this callback, but never calls it: each run brings options of its own. */
    ek_options watched = *options;
    released_gil away;
    leave_python(&away, NULL, &watched);
    return return_to_python(&away, make_plan(what, tensors, &watched, plan));
}

bool explain_einsum(const operation *what, const operands *tensors, bool has_output,
                    const ek_options *options, ek_plan **plan) {
    const ek_view *const output = has_output ? output_of(tensors) : NULL;
    ek_options watched = *options;
    released_gil away;
    if (what->kind != EINSUM && what->kind != EINSUM_LABELS)
        return RAISE(PyExc_ValueError, "only an einsum can be explained");
    leave_python(&away, NULL, &watched);
    return return_to_python(
        &away,
        what->kind == EINSUM
            ? ek_einsum_explain(what->text, tensors->count, tensors->views, output, &watched, plan)
            : ek_einsum_labels_explain(&what->labels, tensors->count, tensors->views, output,
                                       &watched, plan));
}
