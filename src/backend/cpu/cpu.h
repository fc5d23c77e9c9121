/* The CPU back end. docs/architecture.md has a map of this folder. */
#ifndef EK_BACKEND_CPU_CPU_H
#define EK_BACKEND_CPU_CPU_H

#include "backend/backend.h"

extern const ek_backend ek_cpu_backend;

#endif
