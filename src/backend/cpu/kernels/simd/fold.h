/* Adding up the lanes of vectors. */
#ifndef EK_BACKEND_CPU_KERNELS_SIMD_FOLD_H
#define EK_BACKEND_CPU_KERNELS_SIMD_FOLD_H

#include "backend/cpu/kernels/simd/simd.h"

/* A lane128 is 16 bytes of a vector, and most shuffles stay within one. These are the lane128s in a
 * vector, and the elements in a lane128. */
enum { LANES128 = VECTOR_BYTES / 16, IN_LANE128 = 16 / sizeof(element) };

/* Zipping two vectors and adding the low result to the high gives one vector, with half as many
 * partial sums for each of the two. This repeats that until `group` vectors have become one. Only
 * the first `count` of them, a constant, exist. */
INLINE vector merge_sums(const vector *sums, int count, int group) {
    vector level[LANES];
    UNROLLED_FOR (int i = 0; i < group; i++)
        level[i] = sums[i < count ? i : 0];
    UNROLLED_FOR (int round = 0; round < __builtin_ctz((unsigned)group); round++)
        UNROLLED_FOR (int i = 0; i < group >> (round + 1); i++) {
            const int size = (int)sizeof(element) << round;
            const bool has_second = (2 * i + 1) << round < count;
            const raw_vector x = (raw_vector)level[2 * i],
                             y = (raw_vector)level[2 * i + has_second];
            level[i] = size < 16
                           ? (vector)zip(x, y, size, false) + (vector)zip(x, y, size, true)
                           : (vector)deal_lanes128(x, y, false) + (vector)deal_lanes128(x, y, true);
        }
    return level[0];
}

/* Element i of the result is the total of sums[i]'s lanes, for up to LANES sums. Every total is
 * added up in the same order, whatever its place. */
INLINE vector add_lanes(const vector *sums, int count) {
    return merge_sums(sums, count, LANES);
}

/* The same for up to IN_LANE128 sums. They are merged within each lane128, and the lane128s are
 * then added in order. */
INLINE vector add_lanes_of_few(const vector *sums, int count) {
    typedef part lane128 __attribute__((vector_size(16)));
    const union {
        vector whole;
        lane128 lanes128[LANES128];
    } all = {merge_sums(sums, count, IN_LANE128)};
    lane128 total = all.lanes128[0];
    UNROLLED_FOR (int p = 1; p < LANES128; p++)
        total += all.lanes128[p];
    return (vector)load_lane128(&total);
}

/* c[places[i]] = alpha * (the total of sums[i]'s lanes) + beta * c[places[i]], for each i below a
 * constant `count`. */
INLINE void finish_sums(element *c, const int64_t *places, const vector *sums, int count,
                        const ek_scaling *scaling) {
    UNROLLED_FOR (int first = 0; first < count; first += IN_LANE128) {
        const int group = count - first < IN_LANE128 ? count - first : IN_LANE128;
        vector result = scale(&scaling->alpha, add_lanes_of_few(sums + first, group), NULL);
        if (scaling->reads_c) {
            vector old = {0};
            UNROLLED_FOR (int i = 0; i < group * PARTS; i++)
                old[i] = c[places[first + i / PARTS]].parts[i % PARTS];
            result = scale(&scaling->beta, old, &result);
        }

        UNROLLED_FOR (int i = 0; i < group * PARTS; i++)
            c[places[first + i / PARTS]].parts[i % PARTS] = result[i];
    }
}

#endif
