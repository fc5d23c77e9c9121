/* Letting other threads, and Ctrl-C, through while the library works. */
#include "gil.h"

#include <time.h>

/* A call this small is over in microseconds, and winning the GIL back can take milliseconds. */
static const double TINY_WORK = 1 << 16;

/* With more operands, the search for their order may be long, however small they are. */
enum { TINY_COUNT = 8 };

/* Looking for signals needs the GIL, which a busy thread gives up only after 5 ms, so it is done
 * seldom. */
static const double POLL_SECONDS = 0.1;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool poll_signals(void *user_data, double Py_UNUSED(fraction_done)) {
    released_gil *const away = user_data;
    bool interrupted = false;
    if (away->caller != PyThread_get_thread_ident())
        return true; /* one of a framework's workers */
    if (away->next_poll > 0) {
        if (seconds() < away->next_poll)
            return true;
        PyEval_RestoreThread(away->thread);
        interrupted = PyErr_Occurred() || PyErr_CheckSignals() < 0;
        away->thread = PyEval_SaveThread();
    }
    away->next_poll = seconds() + POLL_SECONDS;
    return !interrupted;
}

static double elements(const ek_view *view) {
    double count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= (double)view->shape[axis];
    return count;
}

/* A contraction at most multiplies every element of each input by every element of the others, and
 * fills its output, which bounds its work. But any call on a managed tensor may have to wait for a
 * device. */
bool is_tiny(const operands *tensors) {
    double work = 1;
    for (int32_t i = 0; i < tensors->count; i++)
        work *= tensors->views[i].flags ? INFINITY : elements(&tensors->views[i]);
    return work <= TINY_WORK && tensors->count <= TINY_COUNT && !output_of(tensors)->flags &&
           elements(output_of(tensors)) <= TINY_WORK;
}

void leave_python(released_gil *away, const operands *tensors, ek_options *options) {
    *away = (released_gil){0};
    if (tensors && is_tiny(tensors))
        return;
    options->progress = poll_signals;
    options->progress_data = away;
    away->caller = PyThread_get_thread_ident();
    away->thread = PyEval_SaveThread();
}

bool return_to_python(released_gil *away, ek_status status) {
    if (away->thread) {
        PyEval_RestoreThread(away->thread);
        if (PyErr_Occurred())
            return false;
    }
    return succeeded(status);
}
