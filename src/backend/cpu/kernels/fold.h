/* Adding up the lanes of vectors. */
#ifndef EK_BACKEND_CPU_KERNELS_FOLD_H
#define EK_BACKEND_CPU_KERNELS_FOLD_H

#include "backend/cpu/kernels/vector.h"

/* A vector is made of pieces of 16 bytes, and most shuffles stay within those. */
enum { PIECES = VECTOR_BYTES / 16, IN_PIECE = 16 / sizeof(element) };

/* Zipping two vectors and adding the halves leaves one with half as many lanes for each. This does
 * that until `group` vectors, of which a constant `count` are real, have become one. */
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
                           : (vector)deal_pieces(x, y, false) + (vector)deal_pieces(x, y, true);
        }
    return level[0];
}

/* Element i becomes the total of sums[i]'s lanes, for up to LANES sums. Every total takes the same
 * steps, whatever its place. */
INLINE vector add_lanes(const vector *sums, int count) {
    return merge_sums(sums, count, LANES);
}

/* The same for up to IN_PIECE sums, whose pieces are then added in order. */
INLINE vector add_lanes_of_few(const vector *sums, int count) {
    typedef part piece __attribute__((vector_size(16)));
    const union {
        vector whole;
        piece pieces[PIECES];
    } all = {merge_sums(sums, count, IN_PIECE)};
    piece total = all.pieces[0];
    UNROLLED_FOR (int p = 1; p < PIECES; p++)
        total += all.pieces[p];
    return (vector)load_piece(&total);
}

/* Finishes c[places[i]] with the lanes of sums[i], for each i below a constant count. */
INLINE void finish_sums(element *c, const int64_t *places, const vector *sums, int count,
                        const ek_epilogue *epilogue) {
    UNROLLED_FOR (int first = 0; first < count; first += IN_PIECE) {
        const int group = count - first < IN_PIECE ? count - first : IN_PIECE;
        vector result = scale(&epilogue->alpha, add_lanes_of_few(sums + first, group), NULL);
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
