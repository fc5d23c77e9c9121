/* The stages of a tuning, and how they share the budget. Whatever a search has found, or was there
 * at the start, stays only if a fresh measurement against what it replaces bears it out. */
#include "tools/tuner/stages.h"

#include "base/os/clock.h"
#include "tuning/file.h"

#include <math.h>
#include <string.h>

/* The largest share of the remaining time that each stage may take. The buckets get the rest. */
#define SURVEY_SHARE 0.35
#define THRESHOLDS_SHARE 0.2
#define PLACEMENT_SHARE 0.4

static void begin_stage(ek_harness *harness, const char *name, double share) {
    const double now = ek_now();
    harness->progress.stage = name;
    harness->deadline = now + share * (harness->end - now);
}

/* A rough time for one call on one core: 50 ns + FLOPs / (50 GFLOP/s) + bytes / (10 GB/s). */
static double guess_seconds(const ek_case *subject) {
    const ek_problem *const problem = subject->problem;
    return problem ? 50e-9 + (double)ek_problem_flops(problem) / 50e9 +
                         (double)ek_problem_bytes(problem) / 10e9
                   : 0;
}

static double weight_of(const ek_case *subject) {
    return (double)subject->calls * subject->seconds;
}

/* A merge sort, by descending weight. */
static ek_case *sorted(ek_case *list) {
    if (!list || !list->next)
        return list;
    ek_case *last = list, *merged = NULL, **end = &merged;
    for (const ek_case *ahead = list->next->next; ahead && ahead->next && last->next;
         ahead = ahead->next->next)
        last = last->next;
    ek_case *halves[] = {list, last->next};
    last->next = NULL;
    halves[0] = sorted(halves[0]);
    halves[1] = sorted(halves[1]);
    for (; halves[0] && halves[1]; end = &(*end)->next) {
        const int heavier = weight_of(halves[1]) > weight_of(halves[0]);
        *end = halves[heavier];
        halves[heavier] = halves[heavier]->next;
    }
    *end = halves[0] ? halves[0] : halves[1];
    return merged;
}

/* The values that a case starts with: `start`, and over it what the tuning has for the case's
 * bucket. */
static ek_values at_start(ek_tuner *tuner, const ek_case *subject, const ek_values *start) {
    ek_values values = *start;
    const ek_plan_summary summary = ek_look_ahead(&tuner->harness, subject, start);
    char title[EK_TITLE_CAPACITY];
    if (summary.has_plan && !summary.is_small) {
        ek_write_title(subject->problem, true, title);
        ek_find_overrides(tuner->harness.tables[summary.table], title, values.of[summary.table]);
    }
    return values;
}

static bool are_equal(const ek_values *a, const ek_values *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* Whether a case may run differently. Without a plan to go by, any size may matter. */
static bool differs(ek_tuner *tuner, const ek_case *subject, const ek_values *a,
                    const ek_values *b) {
    const ek_plan_summary summary = ek_look_ahead(&tuner->harness, subject, a);
    return summary.has_plan ? summary.digest != ek_look_ahead(&tuner->harness, subject, b).digest
                            : !are_equal(a, b);
}

/* Times as many cases as it can with the defaults, those that look heaviest first. */
static ek_status survey(ek_tuner *tuner, ek_arena *arena) {
    ek_harness *const harness = &tuner->harness;
    ek_workload *const workload = &tuner->workload;
    for (ek_case *each = workload->cases; each; each = each->next)
        each->seconds = guess_seconds(each);
    workload->cases = sorted(workload->cases);
    double guessed = 1e-3, found = 1e-3;
    for (ek_case *each = workload->cases; each; each = each->next) {
        const double guess = each->seconds;
        each->seconds = 0;
        if ((!each->problem && !harness->options->work) ||
            !ek_has_time(harness, harness->overhead + 2 * guess * found / guessed))
            continue;
        const ek_status status = ek_survey(harness, each, &tuner->defaults);
        if (status != EK_OK && status != EK_CANCELLED) {
            char *why;
            EK_TAKE(arena, why, strlen(ek_last_error()) + 1);
            each->obstacle = memcpy(why, ek_last_error(), strlen(ek_last_error()));
        }
        if (status != EK_OK)
            continue;
        each->obstacle = NULL;
        guessed += guess;
        found += each->seconds;
        const ek_values start = at_start(tuner, each, &tuner->values);
        if (differs(tuner, each, &tuner->defaults, &start))
            each->before = ek_estimate(harness, each, &start);
    }
    workload->cases = sorted(workload->cases);
    return EK_OK;
}

typedef enum { LOSES, HOLDS, GAINS, UNKNOWN } verdict;

/* Measures a change on the cases whose plans it alters, among all or among a bucket's, and sets
 * each one's `trial.gain`. A small loss counts only if it is seen three times, since among many
 * cases noise would always find one. */
static verdict review(ek_tuner *tuner, const ek_bucket *bucket, const ek_values *old,
                      const ek_values *fresh) {
    ek_harness *const harness = &tuner->harness;
    bool has_gained = false;
    for (ek_case *each = bucket ? bucket->cases : tuner->workload.cases; each;
         each = bucket ? each->next_in_bucket : each->next) {
        each->trial.gain = ek_is_measured(each) && differs(tuner, each, old, fresh) ? 0 : 1;
        for (int round = 0; round < 3 && each->trial.gain < EK_NO_LOSS; round++) {
            if (!ek_has_time(harness, ek_compare_seconds(harness, each)))
                return round ? LOSES : UNKNOWN;
            each->trial.gain = ek_compare(harness, each, old, fresh, EK_NO_LOSS);
            round += 2 * (each->trial.gain < 0.8); /* noise cannot explain such a loss */
        }
        if (each->trial.gain < EK_NO_LOSS)
            return harness->is_stopped ? UNKNOWN : LOSES;
        has_gained |= each->trial.gain >= (1 + EK_CLEAR_GAIN) / 2;
    }
    return has_gained ? GAINS : HOLDS;
}

/* Makes `values` the sizes for the whole device, and updates each case's times and digest. */
static void adopt(ek_tuner *tuner, const ek_values *values, bool is_reviewed) {
    tuner->values = *values;
    for (ek_case *each = tuner->workload.cases; each; each = each->next) {
        each->seconds = each->standard = each->standard / (is_reviewed ? each->trial.gain : 1);
        each->digest = ek_look_ahead(&tuner->harness, each, values).digest;
    }
}

/* Chooses the values to search from. Those that the caller or the environment has set stay if they
 * gain over the defaults. Otherwise the saved ones, which may be for another workload, stay unless
 * they lose. */
static void choose_start(ek_tuner *tuner, const ek_values *saved) {
    const ek_values start = tuner->values;
    bool looks_bad = false;
    for (ek_case *each = tuner->workload.cases; each; each = each->next) {
        each->standard = each->seconds;
        looks_bad |= each->before > 1.5 * each->standard;
    }
    if (!are_equal(&start, saved) && review(tuner, NULL, &tuner->defaults, &start) == GAINS) {
        adopt(tuner, &start, true);
        return;
    }
    const verdict found = review(tuner, NULL, &tuner->defaults, saved);
    adopt(tuner, found == LOSES || (found == UNKNOWN && looks_bad) ? &tuner->defaults : saved,
          found == HOLDS || found == GAINS);
}

static void tune_thresholds(ek_tuner *tuner, int table) {
    const bool is_placement =
        tuner->harness.tables[table] == &tuner->harness.context->placement_sizes;
    const ek_values old = tuner->values;
    begin_stage(&tuner->harness, "thresholds", is_placement ? PLACEMENT_SHARE : THRESHOLDS_SHARE);
    ek_search_thresholds(tuner, table);
    const ek_values fresh = tuner->values;
    begin_stage(&tuner->harness, "checking the thresholds", 1);
    const verdict found = review(tuner, NULL, &old, &fresh);
    for (ek_case *each = tuner->workload.cases; each && found == UNKNOWN; each = each->next)
        each->standard = each->seconds;
    adopt(tuner, found >= GAINS ? &fresh : &old, found == GAINS);
}

static ek_status add_to_bucket(ek_tuner *tuner, ek_case *subject, ek_arena *arena) {
    const ek_plan_summary summary = ek_look_ahead(&tuner->harness, subject, &tuner->values);
    char title[EK_TITLE_CAPACITY] = "";
    if (summary.is_small)
        return EK_OK;
    if (summary.has_plan)
        ek_write_title(subject->problem, true, title);
    ek_bucket **link = &tuner->buckets;
    while (*link && ((*link)->table != summary.table || strcmp((*link)->title, title) != 0))
        link = &(*link)->next;
    if (!*link) {
        EK_TAKE(arena, *link, 1);
        (*link)->table = summary.table;
        (*link)->scope = summary.has_plan || !subject->problem ? EK_FOR_BUCKETS : EK_FOR_TRIANGLES;
        memcpy((*link)->title, title, sizeof title);
        memcpy((*link)->values, tuner->values.of[summary.table], sizeof(*link)->values);
    }
    ek_case **end = &(*link)->cases;
    while (*end)
        end = &(*end)->next_in_bucket;
    *end = subject;
    subject->bucket = *link;
    (*link)->share += weight_of(subject);
    return EK_OK;
}

/* Keeps a bucket's values, or goes back to those of the device. Returns false if there was no time.
 */
static bool review_bucket(ek_tuner *tuner, ek_bucket *bucket) {
    const ek_values fresh = ek_values_in(tuner, bucket);
    const verdict found = review(tuner, bucket, &tuner->values, &fresh);
    for (ek_case *each = bucket->cases; each && found != UNKNOWN; each = each->next_in_bucket)
        each->seconds = each->standard / (found == GAINS ? each->trial.gain : 1);
    if (found < GAINS)
        memcpy(bucket->values, tuner->values.of[bucket->table], sizeof bucket->values);
    return found != UNKNOWN;
}

static void tune_bucket(ek_tuner *tuner, ek_bucket *bucket, double share) {
    ek_harness *const harness = &tuner->harness;
    begin_stage(harness, bucket->cases->name, share);
    const double deadline = harness->deadline;
    double reserve = 0;
    for (const ek_case *each = bucket->cases; each; each = each->next_in_bucket)
        reserve += ek_compare_seconds(harness, each) - harness->overhead;
    harness->deadline = harness->end;
    if (!bucket->is_visited &&
        ek_find_overrides(harness->tables[bucket->table], bucket->title, bucket->values) &&
        !review_bucket(tuner, bucket))
        return;
    bucket->is_visited = true;
    const ek_values old = ek_values_in(tuner, bucket);
    harness->deadline = fmin(deadline, harness->end - reserve - harness->overhead);
    ek_search_bucket(tuner, bucket);
    harness->deadline = harness->end;
    if (memcmp(old.of[bucket->table], bucket->values, sizeof bucket->values) != 0)
        review_bucket(tuner, bucket);
}

/* Each bucket gets its share of the time that is left, so what one does not use goes to the later
 * ones, and in another round to all. If no bucket can try anything within its share, each may take
 * all the time in the next round. */
static void tune_buckets(ek_tuner *tuner) {
    for (int idle = 0; idle < 2;) {
        const int64_t tried = tuner->harness.progress.tried;
        double left = 0;
        for (const ek_bucket *bucket = tuner->buckets; bucket; bucket = bucket->next)
            left += bucket->is_exhausted ? 0 : bucket->share;
        for (ek_bucket *bucket = tuner->buckets; bucket && !tuner->harness.is_stopped;
             bucket = bucket->next)
            if (!bucket->is_exhausted) {
                tune_bucket(tuner, bucket, idle ? 1 : bucket->share / fmax(left, bucket->share));
                left -= bucket->share;
            }
        idle = tuner->harness.progress.tried > tried ? 0 : idle + 1;
    }
}

ek_status ek_run_stages(ek_tuner *tuner, const ek_values *saved, ek_arena *arena) {
    ek_harness *const harness = &tuner->harness;
    begin_stage(harness, "measuring the cases", tuner->workload.count == 1 ? 1 : SURVEY_SHARE);
    EK_TRY(survey(tuner, arena));
    begin_stage(harness, "checking the present sizes", 0.5);
    choose_start(tuner, saved);
    for (int table = 0; table < harness->table_count; table++)
        tune_thresholds(tuner, table);
    for (ek_case *each = tuner->workload.cases; each; each = each->next)
        if (ek_is_measured(each))
            EK_TRY(add_to_bucket(tuner, each, arena));
    tune_buckets(tuner);
    return EK_OK;
}
