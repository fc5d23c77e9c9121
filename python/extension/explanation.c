/* What a plan says of itself, as Python objects. */
#include "explanation.h"

#include "operands.h"

static PyObject *summary(const ek_plan *whole) {
    ek_plan_info info;
    if (!succeeded(ek_plan_get_info(whole, &info)))
        return NULL;
    return Py_BuildValue("{ss ss si sL sL sn}", "backend", info.backend, "accumulator",
                         ek_dtype_name(info.accumulator), "threads", (int)info.threads, "flops",
                         (long long)info.flops, "bytes", (long long)info.bytes, "workspace_bytes",
                         (Py_ssize_t)info.workspace_bytes);
}

static PyObject *describe_step(const ek_plan_step *step) {
    ek_plan_info info;
    if (!succeeded(ek_plan_get_info(step->plan, &info)))
        return NULL;
    PyObject *const positions =
        tuple_of(step->count, (int64_t[]){step->positions[0], step->positions[1]});
    return Py_BuildValue("{sN ss ss ss ss sL sL sL}", "positions", positions, "spec", step->spec,
                         "strategy", step->strategy, "solver", info.solver, "details", info.details,
                         "flops", (long long)step->flops, "bytes", (long long)step->bytes,
                         "result_bytes", (long long)step->result_bytes);
}

static PyObject *steps(const ek_plan *whole) {
    int32_t count;
    if (!succeeded(ek_plan_list_steps(whole, NULL, 0, &count)))
        return NULL;
    ek_plan_step *const all = PyMem_Calloc((size_t)count, sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    PyObject *list =
        succeeded(ek_plan_list_steps(whole, all, count, &count)) ? PyList_New(count) : NULL;
    for (int32_t i = 0; list && i < count; i++) {
        PyObject *const step = describe_step(&all[i]);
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
