/* Which loops each step of a sliced network runs in. There are at most two, one inside the other:
 *
 *     steps that depend on no slice
 *     for each slice of the open indices:
 *         steps that depend only on those
 *         for each slice of the summed indices:
 *             steps that depend on those, of which the last adds its results up
 *         the steps after that sum, of which the last writes a part of the output
 *
 * The sum ends at the first step that has taken in all the holders of its indices. If that does not
 * depend on an open index, the inner loop comes before the outer one instead. */
#ifndef EK_COMPILE_SCOPES_H
#define EK_COMPILE_SCOPES_H

#include "compile/network.h"

/* A scope is a set of these. */
enum { EK_IN_OPEN_LOOP = 1, EK_IN_SUM_LOOP = 2, EK_SCOPES = 4 };

/* `scopes` has an entry for each operand, and those of the inputs say which kinds of sliced index
 * they hold. Sets the others, and returns the last operand of the sum's loop, or -1. */
static inline int32_t ek_find_scopes(int32_t inputs, const ek_pair *pairs, uint8_t *scopes) {
    int32_t sum = -1;
    for (int32_t made = inputs; made < 2 * inputs - 1; made++) {
        const int32_t *const from = pairs[made - inputs].operands;
        scopes[made] = scopes[from[0]] | scopes[from[1]];
        sum = scopes[from[0]] & scopes[from[1]] & EK_IN_SUM_LOOP ? made : sum;
    }
    for (int32_t made = inputs; made < 2 * inputs - 1 && sum >= 0; made++)
        if (made > sum)
            scopes[made] &= EK_IN_OPEN_LOOP;
        else if (scopes[made] & EK_IN_SUM_LOOP)
            scopes[made] = scopes[sum];
    return sum;
}

/* The scope whose memory has the result of a step. */
static inline int ek_home_of(const uint8_t *scopes, int32_t sum, int32_t made) {
    return made == sum ? scopes[made] & EK_IN_OPEN_LOOP : scopes[made];
}

#endif
