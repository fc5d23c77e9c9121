/* The steps of a script that has unbound slots. Each is a job, which brings its operands to the
 * engine and its result to where it belongs. */
#ifndef EK_RUNTIME_SCRIPT_JOBS_H
#define EK_RUNTIME_SCRIPT_JOBS_H

#include "runtime/memory/placement.h"
#include "runtime/script/run.h"

/* For ek_run.run_as_job. */
ek_status ek_run_step_as_job(const ek_run *run, const ek_step *step, const ek_call *call);

/* Adds the work of a script of products, and the transfers of the slots, which are all unbound. */
void ek_weigh_script(const ek_script *script, const ek_run *run, ek_demand *demand);

/* Binds the inputs that are not in plain host memory, for the steps before `end`. `inputs` are the
 * run's own, and no two operands have the same. */
ek_status ek_bind_resident_inputs(const ek_script *script, const ek_step *end, const ek_run *run,
                                  ek_slot *inputs);

#endif
