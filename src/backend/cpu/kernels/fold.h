/* Adding up the lanes of vectors. */
#ifndef EK_BACKEND_CPU_KERNELS_FOLD_H
#define EK_BACKEND_CPU_KERNELS_FOLD_H

#include "backend/cpu/kernels/vector.h"

/* A vector is made of pieces of 16 bytes, and most shuffles stay within those. */
enum { PIECES = VECTOR_BYTES / 16, IN_PIECE = 16 / sizeof(element) };

/* Element i becomes the total of sums[i]'s lanes, for each i below a constant count of at most
 * LANES. Zipping two vectors and adding the halves leaves one with half as many lanes for each.
 * Every total takes the same steps, whatever its place. */
INLINE vector add_lanes(const vector *sums, int count) {
    vector level[LANES];
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        level[i] = sums[i < count ? i : 0];
    UNROLLED_FOR (int round = 0; round < __builtin_ctz(LANES); round++)
        UNROLLED_FOR (int i = 0; i < LANES >> (round + 1); i++) {
            const int size = (int)sizeof(element) << round;
            const bool has_second = (2 * i + 1) << round < count;
            const raw_vector x = (raw_vector)level[2 * i],
                             y = (raw_vector)level[2 * i + has_second];
            level[i] = size < 16
                           ? (vector)zip(x, y, size, false) + (vector)zip(x, y, size, true)
                           : (vector)deal_pieces(x, y, false) + (vector)deal_pieces(x, y, true);
        }
    return level[0];
}

/* Finishes c[places[i]] with the lanes of sums[i], for each i below a constant count. */
INLINE void finish_sums(element *c, const int64_t *places, const vector *sums, int count,
                        const ek_epilogue *epilogue) {
    UNROLLED_FOR (int first = 0; first < count; first += LANES) {
        const int group = count - first < LANES ? count - first : LANES;
        vector result = scale(&epilogue->alpha, add_lanes(sums + first, group), NULL);
        if (epilogue->reads_c) {
            vector old = {0};
            UNROLLED_FOR (int i = 0; i < group * PARTS; i++)
                old[i] = c[places[first + i / PARTS]].parts[i % PARTS];
            result = scale(&epilogue->beta, old, &result);
        }

        UNROLLED_FOR (int i = 0; i < group * PARTS; i++)
            c[places[first + i / PARTS]].parts[i % PARTS] = result[i];
    }
}

#endif
