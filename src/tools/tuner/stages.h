/* The course of a tuning, from a workload to the values for it. */
#ifndef EK_TOOLS_TUNER_STAGES_H
#define EK_TOOLS_TUNER_STAGES_H

#include "tools/tuner/search.h"

/* The tuner has its harness, its workload and its defaults, and its values are those to start from.
 * `saved` are the same without any that the environment or the caller has set. */
ek_status ek_run_stages(ek_tuner *tuner, const ek_values *saved, ek_arena *arena);

#endif
