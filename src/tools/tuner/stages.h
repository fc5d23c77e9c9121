/* The course of a tuning, from a workload to the values for it. */
#ifndef EK_TOOLS_TUNER_STAGES_H
#define EK_TOOLS_TUNER_STAGES_H

#include "tools/tuner/search.h"

/* Runs the stages. The tuner must have its harness, its workload, its defaults and the values to
 * start from. `saved` is those values without any that the environment or the caller has set. */
ek_status ek_run_stages(ek_tuner *tuner, const ek_values *saved, ek_arena *arena);

#endif
