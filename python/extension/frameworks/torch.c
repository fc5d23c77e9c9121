/* Reading PyTorch's tensors as views, and running on its threads or its stream. */
#include "torch.h"

#include "environments.h"
#include "gil.h"
#include "openmp_team.h"

#include <sys/mman.h>

static bool read_axes(PyObject *tuple, int32_t rank, int64_t *values) {
    if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) != rank)
        return RAISE(PyExc_TypeError, "expected a tuple of %d ints, not %R", (int)rank, tuple);
    for (int32_t axis = 0; axis < rank; axis++)
        values[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, axis));
    return !PyErr_Occurred();
}

/* From (address, shape, strides, is_conjugated). */
static bool read_tensor(PyObject *item, const ek_view *model, operands *all, int32_t index) {
    unsigned long long address;
    PyObject *shape, *strides;
    int is_conjugated;
    if (!PyArg_ParseTuple(item, "KO!Op", &address, &PyTuple_Type, &shape, &strides, &is_conjugated))
        return false;
    if (PyTuple_GET_SIZE(shape) > EK_MAX_RANK)
        return RAISE(PyExc_ValueError, "a tensor has rank %zd, and the most is %d",
                     PyTuple_GET_SIZE(shape), EK_MAX_RANK);
    axes *const own = &all->axes[index];
    ek_view *const view = &all->views[index];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    *view = ek_strided((void *)(uintptr_t)address, model->dtype, (int32_t)PyTuple_GET_SIZE(shape),
                       own->shape, own->strides);
    view->flags = model->flags | (is_conjugated ? EK_CONJUGATED : 0);
    return read_axes(shape, view->rank, own->shape) && read_axes(strides, view->rank, own->strides);
}

/* A large result is fresh from the system, and PyTorch does not ask for huge pages, which take
 * their first writes about twice as fast. It is dense. */
static void ask_for_huge_pages(const ek_view *result) {
    enum { HUGE_PAGE = 2 << 20 };
    size_t bytes = ek_dtype_size(result->dtype);
    for (int axis = 0; axis < result->rank; axis++)
        bytes *= (size_t)result->shape[axis];
    const size_t skipped = -(uintptr_t)result->data % HUGE_PAGE;
    if (bytes >= (size_t)2 * HUGE_PAGE)
        madvise((char *)result->data + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE,
                MADV_HUGEPAGE);
}

/* `all` has room for the given tensors, one more, and the results. */
static bool run(environments asked, PyObject *given, PyObject *results, const ek_view *model,
                ek_options *options, operands *all) {
    const int32_t first_result = asked.given_count + 1;
    asked.given = all->views;
    asked.results = all->views + first_result;
    for (int32_t i = 0; i < asked.given_count; i++)
        if (!read_tensor(PyList_GET_ITEM(given, i), model, all, i))
            return false;
    for (int32_t i = 0; i < asked.wanted_count; i++) {
        if (!read_tensor(PyList_GET_ITEM(results, i), model, all, first_result + i))
            return false;
        if (!(model->flags & EK_ON_DEVICE))
            ask_for_huge_pages(&asked.results[i]);
    }
    const char *message;
    released_gil away;
    leave_python(&away, NULL, options);
    const ek_status status = make_environments(&asked, options, &message);
    return return_to_python(&away, EK_OK) &&
           (status == EK_OK ||
            RAISE(status == EK_ERROR_MEMORY ? PyExc_MemoryError : PyExc_RuntimeError, "%s",
                  message));
}

static bool read_wanted(PyObject *list, int64_t *wanted) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++)
        wanted[i] = PyLong_AsLongLong(PyList_GET_ITEM(list, i));
    return !PyErr_Occurred();
}

PyObject *py_torch_environments(PyObject *Py_UNUSED(module), PyObject *args) {
    environments asked = {0};
    PyObject *given, *wanted, *results;
    int dtype, device, threads;
    long long memory_limit;
    unsigned long long handle; /* of the stream, or on the CPU the address of GOMP_parallel() */
    if (!PyArg_ParseTuple(args, "siO!O!O!LiiK", &asked.equation, &dtype, &PyList_Type, &given,
                          &PyList_Type, &wanted, &PyList_Type, &results, &memory_limit, &device,
                          &threads, &handle))
        return NULL;
    if (PyList_GET_SIZE(wanted) != PyList_GET_SIZE(results))
        return PyErr_Format(PyExc_ValueError, "expected a result for each wanted environment");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *const pointer = (void *)(uintptr_t)handle;
    ek_options options = {.memory_limit = memory_limit,
                          .queue = device < 0 ? NULL : queue_of_stream(pointer)};
    operands all;
    if (!(device < 0 ? find_team_context((parallel_region)pointer, threads, &options.context)
                     : succeeded(find_cuda_context(device, &options.context))) ||
        !reserve_operands(&all, PyList_GET_SIZE(given) + PyList_GET_SIZE(results)))
        return NULL;
    asked.given_count = (int32_t)PyList_GET_SIZE(given);
    asked.wanted_count = (int32_t)PyList_GET_SIZE(wanted);
    int64_t *const places = PyMem_New(int64_t, (size_t)asked.wanted_count);
    asked.wanted = places;
    const ek_view model = {.dtype = (ek_dtype)dtype, .flags = device < 0 ? 0 : EK_ON_DEVICE};
    const bool ok =
        places ? read_wanted(wanted, places) && run(asked, given, results, &model, &options, &all)
               : RAISE(PyExc_MemoryError, "out of memory for a list of gradients");
    PyMem_Free(places);
    release_operands(&all);
    return ok ? Py_NewRef(Py_None) : NULL;
}
