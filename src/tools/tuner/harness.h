/* The tuner's test harness: it runs a case with some values of the sizes, and says which of two
 * settings is faster. It has a context of its own, so the caller's is not disturbed. */
#ifndef EK_TOOLS_TUNER_HARNESS_H
#define EK_TOOLS_TUNER_HARNESS_H

#include "tools/tuner/operands.h"
#include "tools/tuner/workload.h"

#include <einkern/tune.h>

/* Ratios of a candidate's speed to the incumbent's: from the first on it is clearly better, and
 * from the second on it is no worse. */
#define EK_CLEAR_GAIN 1.04
#define EK_NO_LOSS 0.985

/* The tables of sizes: those of placement, the host and the accelerator, or the application's
 * alone. */
enum { EK_MAX_TABLES = 3 };

typedef struct {
    int64_t of[EK_MAX_TABLES][EK_MAX_SIZES];
} ek_values;

typedef struct {
    const ek_tune_options *options;
    ek_context *context;
    int table_count;
    ek_sizes *tables[EK_MAX_TABLES];
    ek_tuner_operands operands;
    uint64_t way, ways; /* the present way of ek_call_on_operands(), and the number used */

    double end, deadline; /* of the budget, and of what is being done now */
    double overhead;      /* the most that a first run has taken beyond later ones, to compile */
    bool is_stopped;
    ek_tune_progress progress;
} ek_harness;

/* Whether so many seconds are left before the deadline. It reports the progress. */
bool ek_has_time(ek_harness *harness, double seconds);

/* A summary of the plan that a case would get with some values of the sizes. */
typedef struct {
    uint64_t digest; /* 0 if it cannot be planned */
    int table;       /* of the device that would run it */
    bool has_plan;   /* else all that is known is that it depends on the sizes of its scope */
    bool is_small;
    ek_trace trace;
} ek_plan_summary;

ek_plan_summary ek_look_ahead(ek_harness *harness, const ek_case *subject, const ek_values *values);

/* Measures a case for the first time, and takes its result for the right one. */
ek_status ek_survey(ek_harness *harness, ek_case *subject, const ek_values *values);

/* The seconds of one call, or 0 if it fails. On the CPU, the time of a very slow call is
 * estimated. */
double ek_estimate(ek_harness *harness, const ek_case *subject, const ek_values *values);

/* About how long ek_compare() takes if the candidate wins. */
double ek_compare_seconds(const ek_harness *harness, const ek_case *subject);

/* The candidate's speed over the incumbent's. It is `needed` or more only if two measurements were,
 * and it is 0 if the candidate fails, is wrong, or there is no time. */
double ek_compare(ek_harness *harness, const ek_case *subject, const ek_values *incumbent,
                  const ek_values *candidate, double needed);

#endif
