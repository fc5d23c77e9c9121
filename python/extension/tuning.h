/* Named sizes and the tuner. Each function takes a back end's name, or None, first. */
#ifndef EINKERN_PYTHON_TUNING_H
#define EINKERN_PYTHON_TUNING_H

#include "prelude.h"

extern PyMethodDef tuning_functions[];

#endif
