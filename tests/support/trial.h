/* Random contractions, each with the context's threads and sizes, all drawn from one seed. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "support/contraction.h"

/* Consecutive seeds take turns: one for each type, and then some that mix types. */
enum { MIXED_TYPES = EK_DTYPE_AUTO, SEEDS_PER_ROUND = 21 };

/* The type of all of a seed's operands, or MIXED_TYPES. */
ek_dtype trial_type(uint64_t seed);

/* Draws a contraction, and sets the context's threads and sizes for it. Most are small, with sizes
 * that cut them into many blocks; some have extents of hundreds and the default sizes. */
contraction trial_draw(uint64_t seed, ek_context *context);

/* Fails the test unless the trial passes. If it fails or crashes, it is printed in full. */
void run_trial(ek_context *context, uint64_t seed, bool (*passes)(contraction *trial));

/* Runs scaled(count) trials. If EINKERN_TEST_SEED is set, it runs that alone and returns false. */
bool run_trials(ek_context *context, uint64_t first_seed, int64_t count,
                bool (*passes)(contraction *trial));

#endif
