/* Running, checking and timing. */
#include "tools/tuner/harness.h"

#include "base/hash.h"
#include "base/os/clock.h"
#include "runtime/memory/placement.h"
#include "runtime/run.h"
#include "runtime/script/solve.h"

#include <math.h>
#include <stdlib.h>

/* A timing covers enough calls to take this long. One that is so much longer needs no warm-up. */
#define BATCH_SECONDS 300e-6
#define LONG_SECONDS 10e-3
/* A measurement is as many pairs of timings as take about this long. */
#define MEASUREMENT_SECONDS 60e-3
enum { FEWEST_PAIRS = 3, MOST_PAIRS = 11 };

bool ek_has_time(ek_harness *harness, double seconds) {
    const double now = ek_now();
    harness->progress.seconds_left = fmax(harness->end - now, 0);
    if (harness->options->progress && !harness->is_stopped)
        harness->is_stopped =
            !harness->options->progress(harness->options->user_data, &harness->progress);
    return !harness->is_stopped && now + seconds <= harness->deadline;
}

static void set_values(const ek_harness *harness, const ek_values *values) {
    for (int table = 0; table < harness->table_count; table++)
        for (int i = 0; i < harness->tables[table]->count; i++)
            ek_store_size(harness->tables[table], i, values->of[table][i], EK_FROM_CALLER);
}

/* With "auto", operands are in host memory, so that the device's time includes its transfers. */
static ek_job job_of(const ek_harness *harness, const ek_problem *problem, const ek_call *call) {
    static const ek_residency on_host = {.name = {EK_A, EK_B, EK_C}};
    return (ek_job){harness->context, problem, call, &on_host, NULL, NULL};
}

static void look_at_plan(const ek_device *device, const ek_problem *problem,
                         ek_plan_summary *summary) {
    ek_arena arena = {0};
    const ek_solution *solution;
    summary->has_plan = true;
    if (ek_check_dtypes(device, problem) == EK_OK &&
        ek_solve(device, problem, device->threads, &arena, &solution) == EK_OK) {
        const ek_trace *const trace = &solution->trace;
        summary->digest = ek_mix(ek_mix(summary->digest, solution->is_small),
                                 ek_digest(device, &solution->script));
        summary->is_small = solution->is_small;
        for (int i = 0; i < trace->count && summary->trace.count < EK_COUNT_OF(trace->comparisons);
             i++)
            summary->trace.comparisons[summary->trace.count++] = trace->comparisons[i];
    } else {
        summary->digest = 0;
    }
    ek_arena_free(&arena);
}

ek_plan_summary ek_look_ahead(ek_harness *harness, const ek_case *subject,
                              const ek_values *values) {
    ek_plan_summary summary = {.digest = 1};
    const ek_problem *const problem = subject->problem;
    if (!problem) {
        summary.digest = harness->options->work ? ek_mix_bytes(1, values, sizeof *values) : 1;
        return summary;
    }
    set_values(harness, values);
    ek_demand demand = {0};
    const ek_call call = {.beta_class = (ek_beta_class)problem->beta_class};
    const ek_job job = job_of(harness, problem, &call);
    ek_weigh_job(&job, EK_ALL_OPERANDS, &demand);
    const ek_device *const device =
        &ek_choose_engine(harness->context, &demand, &summary.trace)->device;
    while (harness->tables[summary.table] != &device->sizes)
        summary.table++;
    summary.digest += (uint64_t)summary.table;
    if (problem->work == EK_CONTRACT)
        look_at_plan(device, problem, &summary);
    for (int i = 0; i < device->sizes.count && !summary.has_plan; i++)
        if (device->sizes.declared[i].scope == EK_FOR_TRIANGLES)
            summary.digest = ek_mix(summary.digest, (uint64_t)values->of[summary.table][i]);
    return summary;
}

/* Watches a run on the CPU, which can be given up. */
typedef struct {
    ek_harness *harness;
    double limit, fraction;
} stopwatch;

static bool carries_on(void *argument, double fraction) {
    stopwatch *const watch = argument;
    watch->fraction = fraction;
    ek_has_time(watch->harness, 0);
    return !watch->harness->is_stopped && ek_now() < fmin(watch->limit, watch->harness->end);
}

/* The case is loaded. `watch` may be NULL. */
static ek_status run(ek_harness *harness, const ek_case *subject, int64_t calls, stopwatch *watch) {
    ek_context *const context = harness->context;
    ek_call call = ek_call_on_operands(&harness->operands, harness->way);
    call.progress = watch ? carries_on : NULL;
    call.progress_data = watch;
    const ek_job job = job_of(harness, subject->problem, &call);
    for (int64_t i = 0; i < calls; i++)
        if (!subject->problem && !harness->options->work(harness->options->user_data))
            return EK_FAIL(EK_ERROR_ARGUMENT, "the application's work has failed");
        else if (subject->problem)
            EK_TRY(ek_has_choice_of_engine(context)
                       ? ek_run_job(&job, NULL)
                       : ek_run_work(ek_main_engine(context), subject->problem, &call));
    return harness->operands.space ? ek_space_wait(harness->operands.space, call.queue) : EK_OK;
}

static void switch_to(ek_harness *harness, const ek_values *values) {
    set_values(harness, values);
    if (!harness->options->work)
        ek_forget_plans(harness->context);
}

/* A first run, which may compile and is given up after `limit` seconds. */
static ek_status try_once(ek_harness *harness, const ek_case *subject, const ek_values *values,
                          double limit, uint64_t *outcome, double *seconds) {
    ek_context *const context = harness->context;
    *outcome = 0;
    *seconds = 0;
    if (subject->problem) {
        const ek_device *const device = &ek_presumed_engine(context)->device;
        EK_TRY(ek_check_dtypes(device, subject->problem));
        EK_TRY(ek_load_operands(&harness->operands, subject->problem, device->space));
    }
    switch_to(harness, values);
    harness->way = 0;
    const double start = ek_now();
    stopwatch watch = {harness, start + limit, 0};
    const ek_status status = run(harness, subject, 1, &watch);
    *seconds =
        (ek_now() - start) / (status == EK_CANCELLED && watch.fraction > 0 ? watch.fraction : 1);
    EK_TRY(status);
    return subject->problem ? ek_hash_output(&harness->operands, outcome) : EK_OK;
}

/* The seconds of a call that is `expected` to take so many, or 0 if it fails or there is no time.
 */
static double take_time(ek_harness *harness, const ek_case *subject, const ek_values *values,
                        double expected) {
    const int64_t calls = (int64_t)ceil(BATCH_SECONDS / expected);
    switch_to(harness, values);
    if (!ek_has_time(harness, expected) ||
        (expected < LONG_SECONDS && run(harness, subject, 1 + calls / 4, NULL) != EK_OK))
        return 0;
    const double start = ek_now();
    const ek_status status =
        run(harness, subject, calls,
            expected < LONG_SECONDS ? NULL : &(stopwatch){harness, INFINITY, 0});
    return status == EK_OK ? fmax(ek_now() - start, 1e-9) / (double)calls : 0;
}

static int count_pairs(double seconds) {
    return (int)fmin(fmax(MEASUREMENT_SECONDS / (4 * seconds), FEWEST_PAIRS), MOST_PAIRS) | 1;
}

/* A kernel cannot be stopped while it compiles, so none is begun too close to the end. */
static void note_overhead(ek_harness *harness, double seconds) {
    if (harness->context->has_accelerator)
        harness->overhead =
            fmax(seconds, seconds > LONG_SECONDS + harness->overhead / 10 ? 0.9 * harness->overhead
                                                                          : harness->overhead);
}

/* The best of some timings that follow a first run of so many seconds. */
static double settle(ek_harness *harness, const ek_case *subject, const ek_values *values,
                     double first) {
    double best = fmax(first, 1e-9);
    for (int i = 0; i < count_pairs(best) - 1; i++) {
        const double seconds = take_time(
            harness, subject, values,
            i == 0 && harness->context->has_accelerator ? fmin(best, LONG_SECONDS) : best);
        best = seconds > 0 ? fmin(best, seconds) : best;
    }
    note_overhead(harness, first - best);
    return best;
}

ek_status ek_survey(ek_harness *harness, ek_case *subject, const ek_values *values) {
    double first;
    EK_TRY(try_once(harness, subject, values, harness->deadline - ek_now(), &subject->outcome,
                    &first));
    subject->before = subject->seconds = settle(harness, subject, values, first);
    return EK_OK;
}

static double patience(const ek_case *subject) {
    return 4 * subject->seconds + 20e-3;
}

double ek_estimate(ek_harness *harness, const ek_case *subject, const ek_values *values) {
    uint64_t outcome;
    double first;
    const ek_status status =
        try_once(harness, subject, values, patience(subject), &outcome, &first);
    return status == EK_OK          ? settle(harness, subject, values, first)
           : status == EK_CANCELLED ? first
                                    : 0;
}

double ek_compare_seconds(const ek_harness *harness, const ek_case *subject) {
    const double timing = subject->seconds < LONG_SECONDS
                              ? 2 * fmax(subject->seconds, BATCH_SECONDS)
                              : subject->seconds;
    return harness->overhead + (4 + 4 * count_pairs(subject->seconds)) * timing;
}

static int compare_doubles(const void *first, const void *second) {
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

/* The two take turns at going first. A burst of noise can make the best times or the median of the
 * pairs' ratios flatter the candidate, but seldom both, so the lesser counts. */
static double measure(ek_harness *harness, const ek_case *subject, const ek_values *const sides[2],
                      int pairs) {
    double best[2] = {INFINITY, INFINITY}, ratios[MOST_PAIRS];
    for (int pair = 0; pair < pairs; pair++) {
        double seconds[2];
        harness->way = ++harness->ways;
        for (int turn = 0; turn < 2; turn++) {
            const int side = (turn + pair) % 2;
            if ((seconds[side] = take_time(harness, subject, sides[side], subject->seconds)) == 0)
                return 0;
            best[side] = fmin(best[side], seconds[side]);
        }
        ratios[pair] = seconds[0] / seconds[1];
    }
    qsort(ratios, (size_t)pairs, sizeof *ratios, compare_doubles);
    return fmin(best[0] / best[1], ratios[pairs / 2]);
}

double ek_compare(ek_harness *harness, const ek_case *subject, const ek_values *incumbent,
                  const ek_values *candidate, double needed) {
    if (!ek_has_time(harness, ek_compare_seconds(harness, subject)))
        return 0;
    uint64_t outcome;
    double first;
    harness->progress.tried++;
    const ek_status status =
        try_once(harness, subject, candidate, patience(subject), &outcome, &first);
    note_overhead(harness, first - subject->seconds);
    if (status == EK_OK && outcome != subject->outcome)
        ek_warn("a candidate for %s gave a wrong result, and is passed over", subject->name);
    if (status != EK_OK || outcome != subject->outcome) {
        harness->progress.failed += status != EK_CANCELLED;
        return 0;
    }
    /* Most candidates lose, and a glance shows it. */
    const ek_values *const sides[] = {incumbent, candidate};
    const int pairs = count_pairs(subject->seconds);
    double gain = measure(harness, subject, sides, pairs / 3);
    if (gain < needed - 0.03)
        return gain;
    gain = measure(harness, subject, sides, pairs);
    return gain < needed ? gain : fmin(gain, measure(harness, subject, sides, pairs));
}
