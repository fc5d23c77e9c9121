/* The pairwise steps of a network's plan, on stdout. */
#ifndef CLI_STEPS_H
#define CLI_STEPS_H

#include "planned_case.h"

/* As a table, or as the member "steps" of an open JSON object. */
outcome print_steps(const planned_case *subject, bool json);

#endif
