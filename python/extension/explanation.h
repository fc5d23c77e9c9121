/* What a plan says of itself, as Python objects. */
#ifndef EINKERN_PYTHON_EXPLANATION_H
#define EINKERN_PYTHON_EXPLANATION_H

#include "prelude.h"

/* A dict of the fields of an Explanation, and a list with one of the fields of each Step. */
PyObject *explanation_of(const ek_plan *whole);

#endif
