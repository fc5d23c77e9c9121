/* The searches: for thresholds that suit a whole workload, and for the sizes of one bucket. */
#ifndef EK_TOOLS_TUNER_SEARCH_H
#define EK_TOOLS_TUNER_SEARCH_H

#include "problem/notation.h"
#include "tools/tuner/harness.h"

enum { EK_REMEMBERED_PLANS = 256 };

/* Cases that share their sizes: those of a bucket, a device's triangles, or an application's work.
 */
typedef struct ek_bucket {
    struct ek_bucket *next;
    int table;
    ek_size_scope scope;
    char title[EK_TITLE_CAPACITY]; /* "" if its sizes are for the whole device */
    ek_case *cases;                /* the lead, which takes the most time, comes first */
    double share;
    int64_t values[EK_MAX_SIZES];
    bool is_visited, is_exhausted;
    uint64_t tried_count, tried[EK_REMEMBERED_PLANS]; /* the lead's digests */
} ek_bucket;

typedef struct {
    ek_harness harness;
    ek_workload workload; /* by descending time */
    ek_values defaults, values;
    ek_bucket *buckets;                    /* by descending time too */
    int wins[EK_MAX_TABLES][EK_MAX_SIZES]; /* how often changing each size has paid */
    uint64_t draws;
} ek_tuner;

static inline bool ek_is_measured(const ek_case *subject) {
    return !subject->obstacle;
}

/* The tuner's values, with those of a bucket, which may be NULL. */
ek_values ek_values_in(const ek_tuner *tuner, const ek_bucket *bucket);

/* Changes the thresholds of a table among the tuner's values. */
void ek_search_thresholds(ek_tuner *tuner, int table);

/* Changes a bucket's values, and its cases' seconds. Both searches end by the harness's
 * deadline. */
void ek_search_bucket(ek_tuner *tuner, ek_bucket *bucket);

#endif
