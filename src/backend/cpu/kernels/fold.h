/* Adding up the lanes of vectors. */
#ifndef EK_BACKEND_CPU_KERNELS_FOLD_H
#define EK_BACKEND_CPU_KERNELS_FOLD_H

#include "backend/cpu/kernels/vector.h"

/* The elements in 16 bytes: so many sums have their lanes added up at once. */
enum { FOLDED = 16 / sizeof(element) };

/* Element i becomes the total of sums[i]'s lanes. Zipping two vectors and adding the halves leaves
 * one with half as many lanes for each. Every total takes the same steps, whatever its place. */
INLINE vector add_lanes(const vector *sums, int count) {
    vector level[FOLDED];
    UNROLLED_FOR (int i = 0; i < FOLDED; i++)
        level[i] = sums[i < count ? i : 0];
    UNROLLED_FOR (int round = 0; round < __builtin_ctz(FOLDED); round++)
        UNROLLED_FOR (int i = 0; i < FOLDED >> (round + 1); i++) {
            const raw_vector x = (raw_vector)level[2 * i], y = (raw_vector)level[2 * i + 1];
            const int size = (int)sizeof(element) << round;
            level[i] = (vector)zip(x, y, size, false) + (vector)zip(x, y, size, true);
        }
    typedef part piece __attribute__((vector_size(16)));
    union {
        vector whole;
        piece pieces[VECTOR_BYTES / 16];
    } all = {level[0]};
    piece total = all.pieces[0];
    UNROLLED_FOR (int p = 1; p < VECTOR_BYTES / 16; p++)
        total += all.pieces[p];
    vector padded = {0};
    UNROLLED_FOR (size_t i = 0; i < 16 / sizeof(part); i++)
        padded[i] = total[i];
    return padded;
}

/* Finishes c[places[i]] with the lanes of sums[i], for each i below a constant count. */
INLINE void finish_sums(element *c, const int64_t *places, const vector *sums, int count,
                        const ek_epilogue *epilogue) {
    UNROLLED_FOR (int first = 0; first < count; first += FOLDED) {
        const int group = count - first < FOLDED ? count - first : FOLDED;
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
