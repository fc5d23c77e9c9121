/* What each instruction set provides: kernels for every compute type, and movers for every storage
 * type. They are written once, over the primitives in simd/. */
#ifndef EK_BACKEND_CPU_KERNELS_INTERFACE_H
#define EK_BACKEND_CPU_KERNELS_INTERFACE_H

#include "backend/loops.h"
#include "backend/product.h"
#include "problem/map.h"
#include "problem/operands.h"

typedef struct {
    uintptr_t begin, end;
} ek_run_of_bytes;

/* A list of memory to prefetch, a few cache lines at a time: `now` is what is left of one run, and
 * the runs [next, last) follow. */
typedef struct {
    ek_run_of_bytes now;
    ek_run_of_bytes *next, *last;
    int64_t pace; /* the steps of k that a large tile takes for each vector that it prefetches */
} ek_prefetch;

/* A kernel's work: c(i, j) from the sum over t < k of a(i, t) * b(t, j), for i < m and j < n.
 * Offsets and steps count elements of the compute type. Which index runs along the vectors' lanes,
 * with unit stride, is what tells the kernels apart:
 *
 *   kernel  a(i, t)                       b(t, j)                          c(i, j)
 *   outer   a_rows[i] + t * a_step        t * b_step + j                   c_rows[i] + j
 *   dot     a_rows[i] + t                 b_columns[j] + t                 c_rows[i] + c_columns[j]
 *   lanes   a_rows[i] + t * a_step + l    b_columns[j] + t * b_step + l    the same + l
 * where l < lanes is a batch index. With b_strip, outer's b(t, j) is at j / w * b_strip + j % w +
 * t * b_step, where w is ek_strip_width(). The fields on prefetching and stores are only hints. */
typedef struct {
    const void *a, *b;
    void *c;
    const int64_t *a_rows, *b_columns, *c_rows, *c_columns;
    int64_t a_step, b_step;
    int64_t m, n, k, lanes;
    /* For `outer`. Columns go in strips of `vectors` vectors. If b_strip is not 0, each strip of b
     * starts that far from the one before, instead of right beside it. If c_strip is not 0, the
     * same goes for c, and there are `strips` strips, each n columns wide. */
    int64_t b_strip, c_strip, strips;
    int vectors;
    bool prefetches_c;
    int64_t c_ahead; /* prefetch c this far beyond each tile, if the sum is too short to wait */
    /* c is not read, and its rows start on cache lines, so whole lines may bypass the caches. */
    bool is_non_temporal;
    ek_prefetch *ahead; /* may be NULL */
    /* For `batched_small` and `short_dots`: the products, and how far each operand moves from one
     * to the next. */
    int64_t items, item_steps[EK_OPERANDS];
    /* For `small_k`: offsets in place of t * a_step and t * b_step. Its `items` are lines of n
     * columns, which start at b_columns[item] and c_columns[item]. */
    const int64_t *a_steps, *b_steps;
    uint8_t weights;  /* for the widening kernels: the type of the operand that they widen */
    bool a_is_signed; /* for int8_dot */
    ek_coding coding; /* of quantised weights, for which b_strip counts bytes */
    ek_scaling scaling;
} ek_block;

typedef void (*ek_kernel)(const ek_block *block);

enum { EK_MAX_TILE_ROWS = 8, EK_MAX_TILE_VECTORS = 4, EK_MAX_BATCHED_SMALL_ROWS = 4 };
enum { EK_MAX_WIDENING_ROWS = 4, EK_MAX_DECODING_ROWS = 6 };
enum { EK_SMALL_K_DEPTH = 64, EK_SMALL_K_BYTES = 8 << 10 }; /* limits of k, and of a's size */
enum { EK_SHORT_SUM_VECTORS = 8 }; /* the most vectors along k in a "short" dot product */

/* The kernels of one instruction set and one compute type. Within one kernel, an element's bits do
 * not depend on which tile it falls in. */
typedef struct {
    ek_kernel outer, dot, lanes;
    /* `outer` for a batch of products of a few rows by one vector. */
    ek_kernel batched_small;
    /* `outer` for a small a and many columns. NULL for integers. */
    ek_kernel small_k;
    /* `dot` and `lanes` for a list of m separate sums: only c(i, i), which is at c_rows[i]. If b is
     * NULL, it counts as all ones. */
    ek_kernel dot_list, lanes_list;
    /* For each of the `items` and each i < m, c[i] from the dot product of the rows at a + i *
     * a_step and b + i * b_step. */
    ek_kernel short_dots;
    /* Finds the kernel for a whole small product, whose b_column must be 1. */
    ek_product_fn (*product_for)(const ek_product *product);
    /* Does `rounds` rounds of multiply-adds on registers alone, and returns how many multiply-adds
     * of elements those amount to. */
    int64_t (*peak)(int64_t rounds);
    int lane_count;
    int tile_vectors;                       /* the width of `outer`'s fastest tile, in vectors */
    int tile_rows[EK_MAX_TILE_VECTORS + 1]; /* a tile's height (MR), for each width */
} ek_kernels;

/* For f32 against weights of f16, bf16 or i8, whose offsets and steps count their own elements. */
typedef struct {
    ek_kernel outer; /* the weights are b, and may be f32 too */
    ek_kernel dot;   /* the weights are a; n is at most EK_MAX_WIDENING_ROWS */
} ek_widening_kernels;

/* For products of bytes, with b in strips of the fastest width. a_rows and b_strip count bytes. */
typedef struct {
    const char *name;
    ek_kernel outer;
    bool (*wants_signed_b)(bool a_is_signed);
    /* These rearrange packed bytes in place, as pictured in solvers/int8_dot.c. A row of a has k
     * bytes and room for 8 * ceil(k / 4) + 4; `factor` times the row's sum is stored with it, and
     * is added to each of the row's results. A strip of b has k rows; with `flips`, the top bit of
     * each byte is inverted. */
    void (*finish_row)(uint8_t *row, int64_t k, bool is_signed, int32_t factor);
    void (*finish_strip)(uint8_t *strip, int64_t k, bool flips);
} ek_int8_dot_kernels;

/* For f32 against quantised weights, which are b, in strips of the fastest width. */
typedef struct {
    ek_kernel one_row, few_rows;
    /* Writes k terms of a strip as a panel for `outer`. */
    void (*decode)(float *panel, const void *strip, ek_coding coding, int64_t k);
} ek_decoding_kernels;

/* The same with integer dot products. Each row of a must have been through `round_row`, which works
 * in place. `groups` are those in a run of the weights. */
typedef struct {
    const char *name;
    ek_kernel outer;
    void (*round_row)(float *row, int64_t k, int groups);
} ek_code_dot_kernels;

/* A rectangle of values in rows. Each row is contiguous, or else is one element that repeats. */
typedef struct {
    char *data;
    int64_t row_bytes;
    bool repeats;
} ek_sheet;

typedef struct {
    int code; /* of an ek_instruction; a cast only copies */
    bool is_signed;
    int64_t rows, columns;
    ek_sheet result, arguments[4];
    /* If not 0, the operation that makes the first argument from the first two, in the same loop.
     * The other arguments follow them. ek_pairs_with() says which there are. */
    int inner;
} ek_sheet_task;

typedef struct {
    /* The rows are done in order, and the result may be an argument. */
    void (*apply)(const ek_sheet_task *task);
    /* `apply` for a comparison whose results are bytes. */
    void (*compare)(const ek_sheet_task *task);
    /* Reduces each row of the first argument, into one row of results. */
    void (*fold)(const ek_sheet_task *task);
    /* The first of `count` values that is `wanted`, where a NaN is any other. There must be one. */
    int64_t (*find)(const void *values, int64_t count, const void *wanted);
    /* Writes to each row i of the result: first + i * row_step + column * column_step. */
    void (*count)(const ek_sheet_task *task, int64_t first, int64_t row_step, int64_t column_step);
} ek_elementwise;

/* A tile on the diagonal of a lower triangle t, with at most the rows of a register tile, and the
 * contiguous rows of x that it applies to. An upper triangle is given as a lower one, from its last
 * element and with negated strides. */
typedef struct {
    const void *t;
    void *x;
    int64_t t_row, t_column, x_row, columns;
    int rows;
    bool has_unit_diagonal, conjugates;
} ek_corner;

/* c = sums + beta * c, in the part of a rectangle that lies on one side of a diagonal. */
typedef struct {
    const void *sums; /* with contiguous rows, or NULL for zeros */
    void *c;
    int64_t sums_row, c_row, c_column, rows, columns;
    int64_t diagonal; /* the diagonal's column in row 0 */
    bool is_upper, has_real_diagonal, reads_c;
    ek_value beta;
} ek_trapezoid;

/* The kernels of one type that only the BLAS routines need. */
typedef struct {
    ek_loops loops;
    void (*solve_corner)(const ek_corner *tile);    /* x = inverse(t) x */
    void (*multiply_corner)(const ek_corner *tile); /* x = t x */
    void (*merge_trapezoid)(const ek_trapezoid *shape);
} ek_algebra;

/* A rectangle of elements in two places, with strides in elements. */
typedef struct {
    int64_t rows, columns;
    int64_t from_row, from_column, to_row, to_column;
} ek_plane;

enum { EK_MAX_TERMS = 4 };

/* Several planes of one operand, at these offsets, that go with one packed plane. */
typedef struct {
    int count;    /* 1, 2 or 4 */
    bool is_real; /* the packed plane is, though the operand is complex */
    int64_t offsets[EK_MAX_TERMS];
    ek_scaling scalings[EK_MAX_TERMS];
} ek_mixture;

/* These are fast if both column strides are 1. */
typedef struct {
    /* Packs the sum of the terms. The real part of each is multiplied by that of its alpha, and the
     * imaginary part likewise. If the mix `is_real`, the two parts are then added. It
     * prefetches the elements that are `ahead` of those that it reads. */
    void (*gather)(void *to, const void *from, const ek_plane *plane, const ek_mixture *mix,
                   int64_t ahead);
    /* Each term = its alpha * the packed plane + its beta * the term. */
    void (*scatter)(void *to, const void *from, const ek_plane *plane, const ek_mixture *mix);
} ek_mixers;

typedef struct {
    const char *name;
    int vector_bytes;
    const ek_kernels *kernels[EK_DTYPES];         /* for each widened type */
    const ek_algebra *algebra[EK_DTYPES];         /* for f32, f64, c64 and c128 */
    const ek_mixers *mixers[EK_DTYPES];           /* likewise */
    const ek_elementwise *elementwise[EK_DTYPES]; /* for each type but f16 and bf16 */
    const ek_widening_kernels *widening;
    const ek_int8_dot_kernels *int8_dot, *int8_dot_extended; /* see ek_int8_dot_of() */
    const ek_decoding_kernels *decoding;
    const ek_code_dot_kernels *code_dots, *code_dots_extended; /* likewise */
    /* Copies elements of `size` bytes. It is fast if both column strides are 1, or if the copy is a
     * transpose. */
    void (*move)(void *to, const void *from, const ek_plane *plane, int64_t size);
    /* Copies and converts. Both column strides must be 1. The types must differ, and f16 and bf16
     * go only to and from widened types. */
    void (*convert)(void *to, ek_dtype to_dtype, const void *from, ek_dtype from_dtype,
                    const ek_plane *plane);
} ek_isa;

/* Makes a scaling add to what earlier blocks of K have left in c. */
static inline void ek_continue_sum(ek_scaling *scaling, ek_dtype accumulator) {
    scaling->beta = ek_one(accumulator);
    scaling->reads_c = true;
}

static inline int ek_count_arguments(int inner, int code) {
    return ek_arity(code) + (inner != 0);
}

#endif
