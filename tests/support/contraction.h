/* An einsum together with its operands: made, run, and checked against a naive loop. */
#ifndef TESTS_SUPPORT_CONTRACTION_H
#define TESTS_SUPPORT_CONTRACTION_H

#include "support/check.h"
#include "support/tensor.h"

enum { LEFT, RIGHT, OUTPUT, OPERANDS };

typedef struct {
    int inputs; /* with one, RIGHT is unused */
    char labels[OPERANDS][EK_MAX_RANK + 1];
    tensor operands[OPERANDS];
    ek_options options;
    uint64_t seed;      /* of the operands' values */
    bool whole_numbers; /* small ones, whose sums are exact in any order */

    /* Set by contraction_fill(). */
    char spec[OPERANDS * (EK_MAX_RANK + 2)];
    char *old_output; /* a copy of the output's pages */
} contraction;

/* Describes row-major operands of one type, and gives them no memory yet. The spec needs its "->".
 * There is an extent for each label, in order of first appearance. */
contraction contraction_of(const char *spec, ek_dtype dtype, const int64_t *extents);

#define EXTENTS(...) ((const int64_t[]){__VA_ARGS__})

/* Maps the operands afresh and fills them from the seed. The gaps between an input's elements hold
 * NaN, those of the output hold canaries, and with beta = 0 the output itself is NaN. */
void contraction_fill(contraction *c);

void contraction_free(contraction *c);

ek_status contraction_run(const contraction *c);

/* Fails the test if there is no plan. The operands need not be filled. */
ek_plan *contraction_plan(const contraction *c);

ek_status contraction_run_plan(const contraction *c, const ek_plan *plan,
                               const ek_options *options);

/* What its plan says, but for the details. On the CPU the strategy is one of strategy_names, or
 * "none". */
ek_plan_info contraction_info(const contraction *c);

/* Whether the details of its plan have these words. */
bool contraction_plan_says(const contraction *c, const char *words);

enum { DIRECT, BLOCKED, DOT, BATCHED, SPLIT_K, MAP_REDUCE, STRATEGIES };
extern const char *const strategy_names[STRATEGIES];

/* A contraction that takes `strategy` at the default sizes and, unless that is DIRECT, has work for
 * several threads. */
contraction strategy_example(int strategy, ek_dtype dtype, ek_context *context);

/* STRATEGIES for "none". */
int strategy_named(const char *name);

/* Whether one run since contraction_fill() gave what the naive loop does, and left the canaries.
 * Integer sums and sums of small whole numbers must be exact, and others within the worst case of
 * rounding. Prints the first thing that is wrong. */
bool contraction_is_right(const contraction *c);

/* The same for about `samples` elements, spread evenly, when the naive loop is too slow for all. */
bool contraction_sample_is_right(const contraction *c, int64_t samples);

/* Fills, runs, checks and frees. */
void assert_contracts_rightly(contraction *c);

#endif
