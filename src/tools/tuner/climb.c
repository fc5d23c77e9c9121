/* Tuning the sizes of one bucket by hill climbing: one size at a time (coordinate descent), first
 * in large steps and then in small ones, and at last several at once, at random. A candidate is
 * timed only if it gives the lead case, the bucket's heaviest, a plan that has not been seen. Most
 * values of most sizes do not. */
#include "base/hash.h"
#include "tools/tuner/search.h"

#include <math.h>

/* Each step is measured on the bucket's first WITNESSES cases. stages.c measures the result on
 * all. */
enum { WITNESSES = 4, MOST_DOUBLINGS = 8, MOST_IDLE_DRAWS = 300 };

typedef struct {
    ek_tuner *tuner;
    ek_bucket *bucket;
    ek_values best;
    int count, order[EK_MAX_SIZES]; /* the sizes to change, the most promising first */
} climb;

ek_values ek_values_in(const ek_tuner *tuner, const ek_bucket *bucket) {
    ek_values values = tuner->values;
    if (bucket)
        memcpy(values.of[bucket->table], bucket->values, sizeof bucket->values);
    return values;
}

static ek_plan_summary look_at_lead(const climb *state, const ek_values *values) {
    return ek_look_ahead(&state->tuner->harness, state->bucket->cases, values);
}

/* Notes that a plan has been tried. Returns false if it had been already. */
static bool remember(ek_bucket *bucket, uint64_t digest) {
    for (int i = 0; i < EK_REMEMBERED_PLANS; i++)
        if (bucket->tried[i] == digest)
            return false;
    bucket->tried[bucket->tried_count++ % EK_REMEMBERED_PLANS] = digest;
    return true;
}

/* The nearest value of a threshold, up or down, that reverses a comparison in the trace; else
 * `value`. */
static int64_t flipped(const ek_trace *trace, const ek_size *size, int64_t value, bool goes_up) {
    for (const ek_comparison *made = trace->comparisons; made < trace->comparisons + trace->count;
         made++)
        if (made->threshold_name == size->name && made->reached == goes_up)
            return ek_saturating_add(made->quantity, goes_up);
    return value;
}

/* Multiplies a size by `factor` until the lead's plan changes, within the size's range. A threshold
 * instead goes just across the quantity that it is compared with. Returns false, with the size as
 * it was, if the plan does not change. */
static bool move(const climb *state, ek_values *values, int index, double factor) {
    const ek_sizes *const sizes = state->tuner->harness.tables[state->bucket->table];
    const ek_size *const size = &sizes->declared[index];
    const ek_plan_summary from = look_at_lead(state, values);
    int64_t *const value = &values->of[state->bucket->table][index];
    const int64_t original = *value;
    for (int step = 0; step < MOST_DOUBLINGS; step++) {
        const int64_t before = *value;
        const double scaled = fmin((factor > 1 ? ceil : floor)((double)before * factor), 0x1p62);
        const int64_t next = size->size_class == EK_THRESHOLD
                                 ? flipped(&from.trace, size, before, factor > 1)
                                 : (int64_t)scaled;
        if ((*value = ek_max(size->minimum, ek_min(next, sizes->maxima[index]))) == before)
            break;
        if (look_at_lead(state, values).digest != from.digest)
            return true;
    }
    *value = original;
    return false;
}

static bool has_time(const climb *state) {
    return ek_has_time(&state->tuner->harness,
                       ek_compare_seconds(&state->tuner->harness, state->bucket->cases));
}

/* Makes a candidate the best, if the lead case gains `lead_gain` and no other witness loses. */
static bool challenge(climb *state, const ek_values *candidate, double lead_gain) {
    ek_harness *const harness = &state->tuner->harness;
    ek_case *each = state->bucket->cases;
    double gains[WITNESSES] = {0};
    if (!has_time(state) || !remember(state->bucket, look_at_lead(state, candidate).digest))
        return false;
    for (int i = 0; each && i < WITNESSES; each = each->next_in_bucket, i++) {
        const double needed = i == 0 ? lead_gain : EK_NO_LOSS;
        const bool is_alike = ek_look_ahead(harness, each, candidate).digest ==
                              ek_look_ahead(harness, each, &state->best).digest;
        if ((gains[i] = is_alike ? 1 : ek_compare(harness, each, &state->best, candidate, needed)) <
            needed)
            return false;
    }
    each = state->bucket->cases;
    for (int i = 0; each && i < WITNESSES; each = each->next_in_bucket, i++)
        each->seconds /= gains[i];
    state->best = *candidate;
    return true;
}

/* Moves each size down and up by `factor`, for as long as that gains. Returns whether any move
 * did. */
static bool sweep(climb *state, double factor) {
    bool has_won = false;
    for (int i = 0; i < 2 * state->count && has_time(state); i++)
        for (const int index = state->order[i / 2];;) {
            ek_values candidate = state->best;
            if (!move(state, &candidate, index, i % 2 ? factor : 1 / factor) ||
                !challenge(state, &candidate, EK_CLEAR_GAIN))
                break;
            state->tuner->wins[state->bucket->table][index]++;
            has_won = true;
        }
    return has_won;
}

/* Takes back each change since `before` that the gain does not depend on. */
static void drop_passengers(climb *state, const ek_values *before) {
    const int table = state->bucket->table;
    for (int i = 0; i < state->count; i++) {
        const int index = state->order[i];
        ek_values fewer = state->best;
        fewer.of[table][index] = before->of[table][index];
        if (fewer.of[table][index] != state->best.of[table][index])
            challenge(state, &fewer, EK_NO_LOSS);
    }
}

/* Moves two or three sizes at random, since some only gain together, as a tile's rows and its
 * columns may. */
static bool leap(climb *state) {
    static const double factors[] = {0.25, 0.5, 0.7, 1.4, 2, 4};
    const ek_values before = state->best;
    ek_values candidate = before;
    for (int moved = 0, draws = 0;
         moved < 2 + (int)(state->tuner->draws % 2) && draws < 2 * state->count; draws++) {
        const uint64_t bits = ek_scramble(++state->tuner->draws);
        moved += move(state, &candidate, state->order[bits % (uint64_t)state->count],
                      factors[(bits >> 32) % EK_COUNT_OF(factors)]);
    }
    if (!challenge(state, &candidate, EK_CLEAR_GAIN))
        return false;
    drop_passengers(state, &before);
    return true;
}

/* Orders the sizes to try: by how often changing each has gained so far, and then by its class. */
static void order_sizes(climb *state) {
    static const int promise[] = {
        [EK_REGISTER_TILE] = 5, [EK_TILE] = 4, [EK_THRESHOLD] = 3, [EK_CACHE] = 2,
        [EK_THREAD_BLOCK] = 1,  [EK_GRID] = 1, [EK_BESPOKE] = 0};
    const ek_sizes *const sizes = state->tuner->harness.tables[state->bucket->table];
    int merits[EK_MAX_SIZES];
    for (int index = 0; index < sizes->count; index++) {
        if (sizes->declared[index].scope != state->bucket->scope)
            continue;
        merits[index] = 8 * state->tuner->wins[state->bucket->table][index] +
                        promise[sizes->declared[index].size_class];
        int place = state->count++;
        for (; place > 0 && merits[index] > merits[state->order[place - 1]]; place--)
            state->order[place] = state->order[place - 1];
        state->order[place] = index;
    }
}

/* Takes back the changes that make no difference to any case. */
static void simplify(climb *state) {
    const int table = state->bucket->table;
    for (int i = 0; i < state->count; i++) {
        const int index = state->order[i];
        ek_values simpler = state->best;
        simpler.of[table][index] = state->tuner->values.of[table][index];
        bool is_alike = simpler.of[table][index] != state->best.of[table][index];
        for (const ek_case *each = state->bucket->cases; each && is_alike;
             each = each->next_in_bucket)
            is_alike = ek_look_ahead(&state->tuner->harness, each, &simpler).digest ==
                       ek_look_ahead(&state->tuner->harness, each, &state->best).digest;
        if (is_alike)
            state->best = simpler;
    }
}

void ek_search_bucket(ek_tuner *tuner, ek_bucket *bucket) {
    climb state = {.tuner = tuner, .bucket = bucket, .best = ek_values_in(tuner, bucket)};
    order_sizes(&state);
    remember(bucket, bucket->cases->digest);
    remember(bucket, look_at_lead(&state, &state.best).digest);
    for (int idle = 0; state.count > 0 && has_time(&state) && !bucket->is_exhausted;) {
        const uint64_t tried = bucket->tried_count;
        while (idle == 0 && (sweep(&state, 2) || sweep(&state, 1.3)))
            continue;
        idle = leap(&state) ? 0 : bucket->tried_count > tried ? 1 : idle + 1;
        bucket->is_exhausted = idle == MOST_IDLE_DRAWS;
    }
    simplify(&state);
    memcpy(bucket->values, state.best.of[bucket->table], sizeof bucket->values);
}
