/* The common calls, served without entering Python. */
#ifndef EINKERN_PYTHON_SHORTCUT_H
#define EINKERN_PYTHON_SHORTCUT_H

#include "prelude.h"

extern PyTypeObject shortcut_type;

#endif
