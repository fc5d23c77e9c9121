/* What a plan says of itself, as Python objects. */
#include "explanation.h"

#include "operands.h"

#include <math.h>

static PyObject *sliced_labels(const ek_plan *whole) {
    ek_sliced_label labels[EK_MAX_SLICED_LABELS];
    int32_t count;
    PyObject *list = succeeded(ek_plan_list_sliced(whole, labels, EK_MAX_SLICED_LABELS, &count))
                         ? PyTuple_New(count)
                         : NULL;
    for (int32_t i = 0; list && i < count; i++) {
        PyObject *const pair = tuple_of(2, (int64_t[]){labels[i].label, labels[i].width});
        if (pair)
            PyTuple_SET_ITEM(list, i, pair);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* A count that has saturated is made from its logarithm, to the precision that that has. */
static PyObject *count_of(int64_t count, double log2_count) {
    if (count < INT64_MAX || log2_count < 62)
        return PyLong_FromLongLong(count);
    const double shift = floor(log2_count) - 52;
    PyObject *const mantissa = PyLong_FromDouble(exp2(log2_count - shift)), *const bits =
                                                                                PyLong_FromDouble(
                                                                                    shift);
    PyObject *const whole = mantissa && bits ? PyNumber_Lshift(mantissa, bits) : NULL;
    Py_XDECREF(mantissa);
    Py_XDECREF(bits);
    return whole;
}

static PyObject *summary(const ek_plan *whole) {
    ek_plan_info info;
    if (!succeeded(ek_plan_get_info(whole, &info)))
        return NULL;
    return Py_BuildValue("{ss ss si sN sL sn sL sd sL sd sN}", "backend", info.backend,
                         "accumulator", ek_dtype_name(info.accumulator), "threads",
                         (int)info.threads, "flops", count_of(info.flops, info.log2_flops), "bytes",
                         (long long)info.bytes, "workspace_bytes", (Py_ssize_t)info.workspace_bytes,
                         "intermediate_bytes", (long long)info.intermediate_bytes, "log2_largest",
                         info.log2_largest, "slices", (long long)(info.slices ? info.slices : 1),
                         "slicing_overhead", exp2(info.log2_flops - info.log2_unsliced_flops),
                         "_sliced", sliced_labels(whole));
}

static PyObject *describe_step(const ek_plan_step *step, double log2_element_bytes) {
    ek_plan_info info = {.solver = "", .details = ""};
    if (step->plan && !succeeded(ek_plan_get_info(step->plan, &info)))
        return NULL;
    PyObject *const positions =
        tuple_of(step->count, (int64_t[]){step->positions[0], step->positions[1]});
    return Py_BuildValue("{sN ss ss ss ss sN sL sN sL}", "positions", positions, "spec", step->spec,
                         "strategy", step->strategy, "solver", info.solver, "details", info.details,
                         "flops", count_of(step->flops, step->log2_flops), "bytes",
                         (long long)step->bytes, "result_bytes",
                         count_of(step->result_bytes, step->log2_elements + log2_element_bytes),
                         "runs", (long long)step->runs);
}

static PyObject *steps(const ek_plan *whole) {
    int32_t count;
    ek_plan_info info;
    if (!succeeded(ek_plan_get_info(whole, &info)) ||
        !succeeded(ek_plan_list_steps(whole, NULL, 0, &count)))
        return NULL;
    ek_plan_step *const all = PyMem_Calloc((size_t)count, sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    PyObject *list =
        succeeded(ek_plan_list_steps(whole, all, count, &count)) ? PyList_New(count) : NULL;
    for (int32_t i = 0; list && i < count; i++) {
        PyObject *const step =
            describe_step(&all[i], log2((double)ek_dtype_size(info.accumulator)));
        if (step)
            PyList_SET_ITEM(list, i, step);
        else
            Py_CLEAR(list);
    }
    PyMem_Free(all);
    return list;
}

PyObject *explanation_of(const ek_plan *whole) {
    PyObject *const totals = summary(whole);
    return totals ? Py_BuildValue("(NN)", totals, steps(whole)) : NULL;
}
