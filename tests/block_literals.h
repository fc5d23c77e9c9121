/* Small block-sparse tensors and their expected values, written in place. */
#ifndef TESTS_BLOCK_LITERALS_H
#define TESTS_BLOCK_LITERALS_H

#include "literals.h"

#define AT(...) ((const int32_t[]){__VA_ARGS__})
#define CUT(...) ((ek_sections){SHAPE(__VA_ARGS__)})
#define SECTIONS(...) ((const ek_sections[]){__VA_ARGS__})

/* Expands to a count and an array of tensors. */
#define TENSORS(...)                                                                               \
    (int32_t)(sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *)),                             \
        ((const ek_sparse *[]){__VA_ARGS__})

static inline ek_sparse_info sparse_info(const ek_sparse *sparse) {
    ek_sparse_info info;
    assert_ok(ek_sparse_get_info(sparse, &info));
    return info;
}

static inline ek_view block_view(const ek_sparse *sparse, int32_t position) {
    ek_sparse_block block;
    assert_ok(ek_sparse_get_block(sparse, position, &block));
    return block.view;
}

/* A tensor of doubles has these elements, zeros included. */
#define assert_dense(sparse, ...)                                                                  \
    do {                                                                                           \
        const double expected[] = {__VA_ARGS__};                                                   \
        double found[COUNT_OF(expected)];                                                          \
        const ek_sparse_info whole = sparse_info(sparse);                                          \
        assert_ok(ek_sparse_to_dense(                                                              \
            sparse, VIEW(ek_dense(found, EK_F64, whole.rank, whole.shape)), NULL));                \
        for (int at = 0; at < COUNT_OF(expected); at++)                                            \
            assert_true(found[at] == expected[at]);                                                \
    } while (0)

/*  . | 1 2
 *  --+----
 *  3 | . .
 *  4 | . .   */
static inline ek_sparse *off_diagonal(void) {
    ek_sparse *matrix = NULL;
    assert_ok(ek_sparse_from_dense(VIEW(TENSOR(VALUES(0, 1, 2, 3, 0, 0, 4, 0, 0), 3, 3)),
                                   SECTIONS(CUT(1, 2), CUT(1, 2)), -1, NULL, NULL, &matrix));
    return matrix;
}

#endif
