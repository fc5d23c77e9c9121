/* EINKERN_LOG and EINKERN_RECORD: watching the problems that a program runs. */
#ifndef EK_RUNTIME_WATCH_H
#define EK_RUNTIME_WATCH_H

#include "runtime/context.h"
#include "runtime/script/script.h"

/* Reads those variables. */
ek_status ek_begin_watching(ek_context *context);

/* Keeps the comparisons that chose an engine, for this thread's next line of the log. */
void ek_note_placement(const ek_trace *trace);

__attribute__((cold)) void ek_note_call(const ek_engine *engine, const ek_problem *problem,
                                        const ek_solution *solution);

/* Comes before each run of a whole problem. `solution` is NULL unless the caller has one. */
static inline void ek_watch(const ek_engine *engine, const ek_problem *problem,
                            const ek_solution *solution) {
    if (EK_UNLIKELY(engine->is_watched))
        ek_note_call(engine, problem, solution);
}

#endif
