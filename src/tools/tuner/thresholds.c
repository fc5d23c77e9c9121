/* Tuning thresholds for a whole device. The cases compare certain quantities with a threshold, and
 * all its values between two of those quantities give the same plans. So the search walks away from
 * the present value one quantity at a time, each way, and measures only the cases that a step
 * changes. The first case that is slower ends the walk. */
#include "base/os/clock.h"
#include "tools/tuner/search.h"

#include <math.h>

typedef struct {
    int table, index;
} threshold;

/* The nearest value, up or down, at which some comparison comes out the other way; or 0. */
static int64_t next_separator(ek_tuner *tuner, const ek_values *values, threshold at,
                              bool goes_up) {
    const ek_sizes *const sizes = tuner->harness.tables[at.table];
    int64_t nearest = 0;
    for (const ek_case *each = tuner->workload.cases; each; each = each->next) {
        const ek_trace trace = ek_look_ahead(&tuner->harness, each, values).trace;
        for (const ek_comparison *made = trace.comparisons; made < trace.comparisons + trace.count;
             made++) {
            const int64_t value = ek_saturating_add(made->quantity, goes_up);
            if (made->threshold_name == sizes->declared[at.index].name &&
                made->reached == goes_up && value != made->threshold &&
                (!nearest || (goes_up ? value < nearest : value > nearest)))
                nearest = value;
        }
    }
    return nearest <= sizes->maxima[at.index] ? nearest : 0;
}

static const ek_comparison *find_comparison(const ek_trace *trace, const ek_size *size) {
    for (const ek_comparison *made = trace->comparisons; made < trace->comparisons + trace->count;
         made++)
        if (made->threshold_name == size->name)
            return made;
    return NULL;
}

/* A child is a threshold that is consulted only after another, its parent. If moving the parent
 * sends a case to a child whose comparison leads back to the old plan, the child is moved too.
 * Otherwise the plan that needs both moves would never be tried. */
static void bring_children(ek_tuner *tuner, ek_values *candidate, threshold at) {
    const ek_sizes *const sizes = tuner->harness.tables[at.table];
    for (int index = 0; index < sizes->count; index++) {
        const ek_size *const child = &sizes->declared[index];
        for (const ek_case *each = tuner->workload.cases;
             each && child->parent == &sizes->declared[at.index]; each = each->next) {
            const ek_plan_summary now = ek_look_ahead(&tuner->harness, each, candidate),
                                  before = ek_look_ahead(&tuner->harness, each, &tuner->values);
            const ek_comparison *const made = find_comparison(&now.trace, child);
            if (made && now.digest == before.digest && !find_comparison(&before.trace, child))
                candidate->of[at.table][index] =
                    ek_max(ek_saturating_add(made->quantity, made->reached), 1);
        }
    }
}

/* The seconds that a candidate saves if it clearly gains somewhere, else 0; or -1 if it loses
 * anywhere. Changing the plan of a case that could not be measured counts as a loss. */
static double assess(ek_tuner *tuner, const ek_values *candidate) {
    double saving = 0;
    bool has_gained = false;
    for (ek_case *each = tuner->workload.cases; each; each = each->next) {
        const uint64_t digest = ek_look_ahead(&tuner->harness, each, candidate).digest;
        if (digest == each->digest)
            each->trial.gain = 1;
        else if (digest != each->trial.digest)
            each->trial.gain =
                ek_is_measured(each)
                    ? ek_compare(&tuner->harness, each, &tuner->values, candidate, EK_NO_LOSS)
                    : 0;
        each->trial.digest = digest;
        if (each->trial.gain < EK_NO_LOSS)
            return -1;
        saving += (double)each->calls * each->seconds * (1 - 1 / each->trial.gain);
        has_gained |= each->trial.gain >= EK_CLEAR_GAIN;
    }
    return has_gained ? fmax(saving, 0) : 0;
}

/* Returns whether it has changed the threshold. */
static bool walk(ek_tuner *tuner, threshold at, bool goes_up) {
    ek_values candidate = tuner->values, best = candidate;
    int64_t *const value = &candidate.of[at.table][at.index];
    double most = 0;
    for (ek_case *each = tuner->workload.cases; each; each = each->next)
        each->trial.digest = each->digest;
    for (double saving = 0; saving >= 0 && ek_has_time(&tuner->harness, 0) &&
                            (*value = next_separator(tuner, &candidate, at, goes_up)) > 0;) {
        bring_children(tuner, &candidate, at);
        if ((saving = assess(tuner, &candidate)) <= most)
            continue;
        most = saving;
        best = candidate;
        for (ek_case *each = tuner->workload.cases; each; each = each->next)
            each->trial.best_gain = each->trial.gain;
    }
    if (most == 0)
        return false;
    tuner->values = best;
    for (ek_case *each = tuner->workload.cases; each; each = each->next) {
        each->digest = ek_look_ahead(&tuner->harness, each, &tuner->values).digest;
        each->seconds /= each->trial.best_gain;
    }
    return true;
}

static int depth_of(const ek_size *size) {
    return size->parent ? 1 + depth_of(size->parent) : 0;
}

/* Child thresholds are tuned first, so that a parent chooses between branches that are at their
 * best. A changed parent sends other cases to its children, so the search repeats until nothing
 * changes. */
void ek_search_thresholds(ek_tuner *tuner, int table) {
    ek_harness *const harness = &tuner->harness;
    const ek_sizes *const sizes = harness->tables[table];
    const double deadline = harness->deadline;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int depth = EK_MAX_THRESHOLD_PATH; depth >= 0; depth--)
            for (int index = 0; index < sizes->count; index++) {
                const ek_size *const size = &sizes->declared[index];
                if (size->size_class != EK_THRESHOLD || size->scope == EK_NOT_TUNED ||
                    depth_of(size) != depth)
                    continue;
                harness->progress.stage = size->name;
                harness->deadline = (ek_now() + deadline) / 2; /* leaves time for the others */
                has_changed |= walk(tuner, (threshold){table, index}, true) ||
                               walk(tuner, (threshold){table, index}, false);
            }
    }
    harness->deadline = deadline;
}
