/* The log, and handing calls on to the record. */
#include "runtime/watch.h"

#include "base/error.h"
#include "base/text.h"
#include "runtime/memory/placement.h"
#include "runtime/record.h"
#include "runtime/script/solve.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LINE_CAPACITY = 4096 };

static _Thread_local struct {
    int count;
    ek_comparison comparisons[EK_PLACEMENT_COMPARISONS];
} placement;

ek_status ek_begin_watching(ek_context *context) {
    const char *const log = ek_environment("EINKERN_LOG"), *const record =
                                                               ek_environment("EINKERN_RECORD");
    if (log && !ek_is_listed("0,1", log))
        return EK_FAIL(EK_ERROR_ARGUMENT, "EINKERN_LOG must be 0 or 1, but is '%.64s'", log);
    if (record)
        EK_TRY(ek_blame("EINKERN_RECORD", ek_begin_record(record)));
    context->host.is_logged = context->accelerator.is_logged = log && *log == '1';
    context->host.is_watched = context->accelerator.is_watched = context->host.is_logged || record;
    return EK_OK;
}

void ek_note_placement(const ek_trace *trace) {
    placement.count = trace->count;
    memcpy(placement.comparisons, trace->comparisons, (size_t)trace->count * sizeof(ek_comparison));
}

static void append_comparisons(char *line, const ek_comparison *comparisons, int count) {
    for (const ek_comparison *at = comparisons; at < comparisons + count; at++)
        ek_append(line, LINE_CAPACITY, "; %s (%" PRId64 ") %s %s (%" PRId64 ")", at->quantity_name,
                  at->quantity, at->reached ? ">=" : "<", at->threshold_name, at->threshold);
}

/* A call that needs no plan makes the comparisons that its plan would. */
static void write_line(const ek_device *device, const ek_problem *problem,
                       const ek_solution *solution) {
    char title[EK_TITLE_CAPACITY], line[LINE_CAPACITY];
    ek_arena arena = {0};
    if (!solution && problem->work == EK_CONTRACT && ek_is_recordable(problem))
        ek_solve(device, problem, device->threads, &arena, &solution); /* or it stays NULL */
    ek_write_title(problem, false, title);
    snprintf(line, sizeof line, "%s on %s", title, device->info.backend);
    if (solution)
        ek_append(line, sizeof line, ": %s (%s)", solution->main->strategy, solution->details);
    append_comparisons(line, placement.comparisons, placement.count);
    if (solution)
        append_comparisons(line, solution->trace.comparisons, solution->trace.count);
    placement.count = 0;
    ek_arena_free(&arena);
    fprintf(stderr, "einkern: %s\n", line);
}

void ek_note_call(const ek_engine *engine, const ek_problem *problem, const ek_solution *solution) {
    if (engine->is_logged)
        write_line(&engine->device, problem, solution);
    if (ek_is_recordable(problem))
        ek_record(problem);
}
