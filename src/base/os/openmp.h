/* What the program's OpenMP runtime says, if it has one. The library itself uses none. */
#ifndef EK_BASE_OS_OPENMP_H
#define EK_BASE_OS_OPENMP_H

#include "base/os/affinity.h"

/* A runtime that binds its threads confines the program's first thread to one place, usually before
 * main(). Its list of places is then all that is left of the process's affinity mask. So a mask
 * that is one of the places becomes all of them. Any other was set by the program, and stays. */
void ek_widen_to_openmp_places(ek_affinity *mask);

/* Whether the calling thread is one of several in a parallel region. */
bool ek_is_in_openmp_region(void);

#endif
