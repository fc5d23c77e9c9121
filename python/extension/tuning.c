/* Named sizes and the tuner. */
#include "tuning.h"

#include "contexts.h"
#include "contraction/recent.h"
#include "operands.h"

/* A converter from a back end's name, or None, to its context. */
static int read_context(PyObject *name, void *address) {
    const char *backend;
    return PyArg_Parse(name, "z", &backend) && context_for(backend, address);
}

static PyObject *none_if(ek_status status) {
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

/* Takes over `item`, which may be NULL. */
static bool append(PyObject *list, PyObject *item) {
    const bool ok = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return ok;
}

static PyObject *describe(const ek_param_info *param) {
    PyObject *path = PyList_New(0);
    for (int32_t i = 0; path && i < param->path_length; i++)
        if (!append(path, Py_BuildValue("sN", param->path[i].threshold_name,
                                        PyBool_FromLong(param->path[i].reached))))
            Py_CLEAR(path);
    return Py_BuildValue("ssLsLLLsN", param->name, param->size_class, (long long)param->value,
                         param->source, (long long)param->default_value, (long long)param->minimum,
                         (long long)param->maximum, param->description, path);
}

static PyObject *list_params(PyObject *Py_UNUSED(module), PyObject *backend) {
    ek_context *context;
    int32_t count, latest;
    if (!read_context(backend, &context) ||
        !succeeded(ek_context_list_params(context, NULL, 0, &count)))
        return NULL;
    ek_param_info *const params = PyMem_New(ek_param_info, (size_t)count);
    if (!params)
        return PyErr_NoMemory();
    PyObject *list =
        succeeded(ek_context_list_params(context, params, count, &latest)) ? PyList_New(0) : NULL;
    for (int32_t i = 0; list && i < count; i++)
        if (!append(list, describe(&params[i])))
            Py_CLEAR(list);
    PyMem_Free(params);
    return list;
}

static PyObject *get_param(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    const char *name;
    int64_t value;
    return PyArg_ParseTuple(args, "O&s", read_context, &context, &name) &&
                   succeeded(ek_context_get_param(context, name, &value))
               ? PyLong_FromLongLong(value)
               : NULL;
}

static PyObject *set_param(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    const char *name;
    long long value;
    forget_recent();
    return PyArg_ParseTuple(args, "O&sL", read_context, &context, &name, &value)
               ? none_if(ek_context_set_param(context, name, value))
               : NULL;
}

static PyObject *declare_param(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    const char *name, *description;
    long long value, minimum, maximum;
    if (!PyArg_ParseTuple(args, "O&ssLLL", read_context, &context, &name, &description, &value,
                          &minimum, &maximum))
        return NULL;
    return none_if(ek_context_declare_param(context, name, description, value, minimum, maximum));
}

static PyObject *load_tuning(PyObject *Py_UNUSED(module), PyObject *args) {
    ek_context *context;
    const char *path;
    forget_recent();
    return PyArg_ParseTuple(args, "O&y", read_context, &context, &path)
               ? none_if(ek_context_load_tuning(context, path))
               : NULL;
}

/* The tuner runs without the GIL, and its callbacks take it. An exception stops it, and is kept
 * aside while it saves. */
typedef struct {
    PyObject *work, *progress, *cases;
    PyObject *error[3];
    double polled_at; /* the seconds that were left */
} visit;

static bool go_back(visit *guest, PyGILState_STATE state, bool result) {
    if (PyErr_Occurred() && !guest->error[0])
        PyErr_Fetch(&guest->error[0], &guest->error[1], &guest->error[2]);
    PyErr_Clear();
    PyGILState_Release(state);
    return result && !guest->error[0];
}

static bool call_work(void *argument) {
    visit *const guest = argument;
    const PyGILState_STATE state = PyGILState_Ensure();
    forget_recent();
    PyObject *const result = guest->error[0] ? NULL : PyObject_CallNoArgs(guest->work);
    const bool is_right = result && PyObject_IsTrue(result) > 0;
    Py_XDECREF(result);
    return go_back(guest, state, is_right);
}

static bool call_progress(void *argument, const ek_tune_progress *progress) {
    visit *const guest = argument;
    if (guest->error[0] || guest->polled_at - progress->seconds_left < 0.1)
        return !guest->error[0];
    guest->polled_at = progress->seconds_left;
    const PyGILState_STATE state = PyGILState_Ensure();
    if (PyErr_CheckSignals() == 0)
        Py_XDECREF(
            PyObject_CallFunction(guest->progress, "yd", progress->stage, progress->seconds_left));
    return go_back(guest, state, true);
}

static void keep_case(void *argument, const ek_tuned_case *result) {
    visit *const guest = argument;
    const PyGILState_STATE state = PyGILState_Ensure();
    append(guest->cases,
           Py_BuildValue("yLddss", result->name, (long long)result->calls, result->seconds_before,
                         result->seconds_after, result->changes, result->obstacle));
    go_back(guest, state, true);
}

static int read_path(PyObject *path, void *address) {
    return path == Py_None || PyArg_Parse(path, "y", address);
}

static PyObject *tune(PyObject *Py_UNUSED(module), PyObject *args) {
    visit guest = {.polled_at = INFINITY};
    ek_tune_options options = {.progress = call_progress, .report = keep_case, .user_data = &guest};
    if (!PyArg_ParseTuple(args, "O&O&O&dO&OO", read_context, &options.context, read_path,
                          &options.workload, read_dtype, &options.dtype, &options.seconds,
                          read_path, &options.output, &guest.work, &guest.progress) ||
        !(guest.cases = PyList_New(0)))
        return NULL;
    options.work = guest.work == Py_None ? NULL : call_work;
    PyThreadState *const thread = PyEval_SaveThread();
    const ek_status status = ek_tune(&options);
    PyEval_RestoreThread(thread);
    forget_recent();
    if (guest.error[0])
        PyErr_Restore(guest.error[0], guest.error[1], guest.error[2]);
    if (guest.error[0] || !succeeded(status))
        Py_CLEAR(guest.cases);
    return guest.cases;
}

PyMethodDef tuning_functions[] = {
    {"declare_param", declare_param, METH_VARARGS, NULL},
    {"get_param", get_param, METH_VARARGS, NULL},
    {"list_params", list_params, METH_O, NULL},
    {"load_tuning", load_tuning, METH_VARARGS, NULL},
    {"set_param", set_param, METH_VARARGS, NULL},
    {"tune", tune, METH_VARARGS, NULL},
    {0},
};
