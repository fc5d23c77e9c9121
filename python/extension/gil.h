/* Letting other threads, and Ctrl-C, through while the library works. */
#ifndef EINKERN_PYTHON_GIL_H
#define EINKERN_PYTHON_GIL_H

#include "operands.h"

typedef struct released_gil {
    PyThreadState *thread; /* NULL while the GIL is held */
    unsigned long caller;  /* the only thread that may take it back */
    double next_poll;      /* when to look for signals, in seconds; 0 before the first report */
} released_gil;

/* Whether a call on these operands is sure to be over in microseconds. */
bool is_tiny(const operands *tensors);

/* Releases the GIL unless the call is tiny, and then sets the progress callback in `options`. Touch
 * nothing of Python's until return_to_python(). `tensors` is NULL if they do not bound the work. */
void leave_python(released_gil *away, const operands *tensors, ek_options *options);

/* Takes the GIL back, and raises the call's failure or what a signal handler raised. */
bool return_to_python(released_gil *away, ek_status status);

#endif
