/* Drawn block-sparse tensors, each beside a dense twin that the library had no part in. */
#ifndef TESTS_SUPPORT_BLOCKS_H
#define TESTS_SUPPORT_BLOCKS_H

#include "support/check.h"
#include "support/tensor.h"

enum { MOST_AXES = 4, MOST_SECTIONS = 3, MOST_BLOCKS = 81 };

typedef struct {
    int32_t count;
    int64_t extents[MOST_SECTIONS];
} axis_cut;

/* Some of the sections are empty. */
axis_cut draw_cut(generator *random);

typedef enum {
    WRAPPED, /* blocks of any strides, each between guard pages, given in any order */
    COPIED,  /* out of the twin */
    VIEWED,  /* the transposed conjugate of a copy, which is itself destroyed */
    DENSE,   /* the twin itself */
    FORMS
} block_form;

typedef struct {
    ek_sparse *sparse;
    tensor twin; /* of small whole numbers, with 0 where there is no block */
    ek_sections sections[MOST_AXES];
    bool has_block[MOST_BLOCKS]; /* by block_slot() */
    int32_t block_count;
    int32_t coordinates[MOST_BLOCKS * MOST_AXES];
    tensor blocks[MOST_BLOCKS]; /* if they are WRAPPED */
} block_tensor;

/* The axes have `labels`, and cuts[0] is that of 'a'. The cuts must outlast the tensor. */
block_tensor *block_tensor_draw(generator *random, const char *labels, const axis_cut *cuts,
                                ek_dtype dtype, block_form form);

void block_tensor_destroy(block_tensor *t);

/* A tensor like `model`, with any strides, whose pages are full of canaries. */
tensor blank_like(generator *random, const tensor *model, ek_dtype dtype);

/* A number below MOST_BLOCKS for each coordinate. */
int block_slot(int32_t rank, const int32_t *coordinate);

/* Whether a tensor in host memory has the type and shape of a dense one, and its blocks have that
 * one's elements. With `zeros_too`, the dense one must be 0 elsewhere. Prints what is wrong. */
bool has_elements_of(const ek_sparse *sparse, const tensor *dense, bool zeros_too);

/* Whether it has just these blocks, by block_slot(), and lists them in order. */
bool has_blocks(const ek_sparse *sparse, const bool expected[MOST_BLOCKS]);

#endif
