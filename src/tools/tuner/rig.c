/* Running, checking and timing. */
#include "tools/tuner/rig.h"

#include "base/clock.h"
#include "base/hash.h"
#include "runtime/placement.h"
#include "runtime/run.h"

#include <math.h>
#include <stdlib.h>

/* A timing covers enough calls to take this long. One that is so much longer needs no warm-up. */
#define BATCH_SECONDS 300e-6
#define LONG_SECONDS 10e-3
/* A measurement is as many pairs of timings as take about this long. */
#define MEASUREMENT_SECONDS 60e-3
enum { FEWEST_PAIRS = 3, MOST_PAIRS = 11 };

bool ek_has_time(ek_rig *rig, double seconds) {
    const double now = ek_now();
    rig->progress.seconds_left = fmax(rig->end - now, 0);
    if (rig->options->progress && !rig->is_stopped)
        rig->is_stopped = !rig->options->progress(rig->options->user_data, &rig->progress);
    return !rig->is_stopped && now + seconds <= rig->deadline;
}

static void set_values(const ek_rig *rig, const ek_values *values) {
    for (int table = 0; table < rig->table_count; table++)
        for (int i = 0; i < rig->tables[table]->count; i++)
            ek_store_size(rig->tables[table], i, values->of[table][i], EK_FROM_CALLER);
}

/* With "auto", operands are in host memory, so that the device's time includes its transfers. */
static ek_job job_of(const ek_rig *rig, const ek_problem *problem, const ek_call *call) {
    static const ek_whereabouts on_host = {.name = {EK_A, EK_B, EK_C}};
    return (ek_job){rig->context, problem, call, &on_host, NULL, NULL};
}

static void look_at_plan(const ek_device *device, const ek_problem *problem, ek_outlook *outlook) {
    ek_backend_plan *plan;
    outlook->has_plan = true;
    if (device->backend->plan(device, problem, &plan) != EK_OK) {
        outlook->digest = 0;
        return;
    }
    outlook->digest = ek_mix(outlook->digest, device->backend->digest(plan));
    outlook->is_small = plan->is_small;
    for (int i = 0;
         i < plan->trace.count && outlook->trace.count < EK_COUNT_OF(plan->trace.comparisons); i++)
        outlook->trace.comparisons[outlook->trace.count++] = plan->trace.comparisons[i];
    device->backend->destroy_plan(plan);
}

ek_outlook ek_look_ahead(ek_rig *rig, const ek_case *subject, const ek_values *values) {
    ek_outlook outlook = {.digest = 1};
    const ek_problem *const problem = subject->problem;
    if (!problem) {
        outlook.digest = rig->options->work ? ek_mix_bytes(1, values, sizeof *values) : 1;
        return outlook;
    }
    set_values(rig, values);
    ek_demand demand = {0};
    const ek_call call = {.beta_class = (ek_beta_class)problem->beta_class};
    const ek_job job = job_of(rig, problem, &call);
    ek_weigh_job(&job, EK_ALL_OPERANDS, &demand);
    const ek_device *const device =
        &ek_choose_engine(rig->context, &demand, &outlook.trace)->device;
    while (rig->tables[outlook.table] != &device->sizes)
        outlook.table++;
    outlook.digest += (uint64_t)outlook.table;
    if (problem->work == EK_CONTRACT)
        look_at_plan(device, problem, &outlook);
    for (int i = 0; i < device->sizes.count && !outlook.has_plan; i++)
        if (device->sizes.declared[i].scope == EK_FOR_TRIANGLES)
            outlook.digest = ek_mix(outlook.digest, (uint64_t)values->of[outlook.table][i]);
    return outlook;
}

/* Watches a run on the CPU, which can be given up. */
typedef struct {
    ek_rig *rig;
    double limit, fraction;
} stopwatch;

static bool carries_on(void *argument, double fraction) {
    stopwatch *const watch = argument;
    watch->fraction = fraction;
    ek_has_time(watch->rig, 0);
    return !watch->rig->is_stopped && ek_now() < fmin(watch->limit, watch->rig->end);
}

/* The case is loaded. `watch` may be NULL. */
static ek_status run(ek_rig *rig, const ek_case *subject, int64_t calls, stopwatch *watch) {
    ek_context *const context = rig->context;
    ek_call call = ek_scratch_call(&rig->scratch, rig->way);
    call.progress = watch ? carries_on : NULL;
    call.progress_data = watch;
    const ek_job job = job_of(rig, subject->problem, &call);
    for (int64_t i = 0; i < calls; i++)
        if (!subject->problem && !rig->options->work(rig->options->user_data))
            return EK_FAIL(EK_ERROR_ARGUMENT, "the application's work has failed");
        else if (subject->problem)
            EK_TRY(ek_has_choice_of_engine(context)
                       ? ek_run_job(&job, NULL)
                       : ek_run_work(ek_main_engine(context), subject->problem, &call));
    return rig->scratch.space ? ek_space_wait(rig->scratch.space, call.queue) : EK_OK;
}

static void switch_to(ek_rig *rig, const ek_values *values) {
    set_values(rig, values);
    if (!rig->options->work)
        ek_forget_plans(rig->context);
}

/* A first run, which may compile and is given up after `limit` seconds. */
static ek_status try_once(ek_rig *rig, const ek_case *subject, const ek_values *values,
                          double limit, uint64_t *outcome, double *seconds) {
    ek_context *const context = rig->context;
    *outcome = 0;
    *seconds = 0;
    if (subject->problem) {
        const ek_device *const device = &ek_presumed_engine(context)->device;
        EK_TRY(ek_check_dtypes(device, subject->problem));
        EK_TRY(ek_load_scratch(&rig->scratch, subject->problem, device->space));
    }
    switch_to(rig, values);
    rig->way = 0;
    const double start = ek_now();
    stopwatch watch = {rig, start + limit, 0};
    const ek_status status = run(rig, subject, 1, &watch);
    *seconds =
        (ek_now() - start) / (status == EK_CANCELLED && watch.fraction > 0 ? watch.fraction : 1);
    EK_TRY(status);
    return subject->problem ? ek_hash_output(&rig->scratch, outcome) : EK_OK;
}

/* The seconds of a call that is `expected` to take so many, or 0 if it fails or there is no time.
 */
static double take_time(ek_rig *rig, const ek_case *subject, const ek_values *values,
                        double expected) {
    const int64_t calls = (int64_t)ceil(BATCH_SECONDS / expected);
    switch_to(rig, values);
    if (!ek_has_time(rig, expected) ||
        (expected < LONG_SECONDS && run(rig, subject, 1 + calls / 4, NULL) != EK_OK))
        return 0;
    const double start = ek_now();
    const ek_status status =
        run(rig, subject, calls, expected < LONG_SECONDS ? NULL : &(stopwatch){rig, INFINITY, 0});
    return status == EK_OK ? fmax(ek_now() - start, 1e-9) / (double)calls : 0;
}

static int count_pairs(double seconds) {
    return (int)fmin(fmax(MEASUREMENT_SECONDS / (4 * seconds), FEWEST_PAIRS), MOST_PAIRS) | 1;
}

/* A kernel cannot be stopped while it compiles, so none is begun too close to the end. */
static void note_overhead(ek_rig *rig, double seconds) {
    if (rig->context->has_accelerator)
        rig->overhead =
            fmax(seconds,
                 seconds > LONG_SECONDS + rig->overhead / 10 ? 0.9 * rig->overhead : rig->overhead);
}

/* The best of some timings that follow a first run of so many seconds. */
static double settle(ek_rig *rig, const ek_case *subject, const ek_values *values, double first) {
    double best = fmax(first, 1e-9);
    for (int i = 0; i < count_pairs(best) - 1; i++) {
        const double seconds =
            take_time(rig, subject, values,
                      i == 0 && rig->context->has_accelerator ? fmin(best, LONG_SECONDS) : best);
        best = seconds > 0 ? fmin(best, seconds) : best;
    }
    note_overhead(rig, first - best);
    return best;
}

ek_status ek_survey(ek_rig *rig, ek_case *subject, const ek_values *values) {
    double first;
    EK_TRY(try_once(rig, subject, values, rig->deadline - ek_now(), &subject->outcome, &first));
    subject->before = subject->seconds = settle(rig, subject, values, first);
    return EK_OK;
}

static double patience(const ek_case *subject) {
    return 4 * subject->seconds + 20e-3;
}

double ek_estimate(ek_rig *rig, const ek_case *subject, const ek_values *values) {
    uint64_t outcome;
    double first;
    const ek_status status = try_once(rig, subject, values, patience(subject), &outcome, &first);
    return status == EK_OK          ? settle(rig, subject, values, first)
           : status == EK_CANCELLED ? first
                                    : 0;
}

double ek_contest_seconds(const ek_rig *rig, const ek_case *subject) {
    const double timing = subject->seconds < LONG_SECONDS
                              ? 2 * fmax(subject->seconds, BATCH_SECONDS)
                              : subject->seconds;
    return rig->overhead + (4 + 4 * count_pairs(subject->seconds)) * timing;
}

static int compare_doubles(const void *first, const void *second) {
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

/* The two take turns at going first. A burst of noise can make the best times or the median of the
 * pairs' ratios flatter the candidate, but seldom both, so the lesser counts. */
static double measure(ek_rig *rig, const ek_case *subject, const ek_values *const sides[2],
                      int pairs) {
    double best[2] = {INFINITY, INFINITY}, ratios[MOST_PAIRS];
    for (int pair = 0; pair < pairs; pair++) {
        double seconds[2];
        rig->way = ++rig->ways;
        for (int turn = 0; turn < 2; turn++) {
            const int side = (turn + pair) % 2;
            if ((seconds[side] = take_time(rig, subject, sides[side], subject->seconds)) == 0)
                return 0;
            best[side] = fmin(best[side], seconds[side]);
        }
        ratios[pair] = seconds[0] / seconds[1];
    }
    qsort(ratios, (size_t)pairs, sizeof *ratios, compare_doubles);
    return fmin(best[0] / best[1], ratios[pairs / 2]);
}

double ek_contest(ek_rig *rig, const ek_case *subject, const ek_values *incumbent,
                  const ek_values *candidate, double needed) {
    if (!ek_has_time(rig, ek_contest_seconds(rig, subject)))
        return 0;
    uint64_t outcome;
    double first;
    rig->progress.tried++;
    const ek_status status = try_once(rig, subject, candidate, patience(subject), &outcome, &first);
    note_overhead(rig, first - subject->seconds);
    if (status == EK_OK && outcome != subject->outcome)
        ek_warn("a candidate for %s gave a wrong result, and is passed over", subject->name);
    if (status != EK_OK || outcome != subject->outcome) {
        rig->progress.failed += status != EK_CANCELLED;
        return 0;
    }
    /* Most candidates lose, and a glance shows it. */
    const ek_values *const sides[] = {incumbent, candidate};
    const int pairs = count_pairs(subject->seconds);
    double gain = measure(rig, subject, sides, pairs / 3);
    if (gain < needed - 0.03)
        return gain;
    gain = measure(rig, subject, sides, pairs);
    return gain < needed ? gain : fmin(gain, measure(rig, subject, sides, pairs));
}
