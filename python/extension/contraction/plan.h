/* The base of einkern.Plan: an ek_plan that can be called and described. */
#ifndef EINKERN_PYTHON_PLAN_H
#define EINKERN_PYTHON_PLAN_H

#include "prelude.h"

extern PyTypeObject plan_type;

#endif
