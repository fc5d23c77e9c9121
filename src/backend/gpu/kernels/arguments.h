/* All that a kernel is told at run time. The host includes this file, and every kernel's text
 * begins with it. A long has 64 bits on both sides. */
#ifndef EK_BACKEND_GPU_KERNELS_ARGUMENTS_H
#define EK_BACKEND_GPU_KERNELS_ARGUMENTS_H

/* No axis has an extent of 1, so there are no more than a problem's points have bits, and one for
 * each walk that has holes. */
#define EK_GPU_AXES 68

/* Every kernel divides its work along some of these. */
enum { EK_WALK_ROWS, EK_WALK_COLUMNS, EK_WALK_BATCH, EK_WALK_SUM, EK_WALKS };

/* What reduce.cl makes, and the most bytes of a tally. */
enum { EK_GPU_ABSOLUTE_SUM = 1, EK_GPU_NORM, EK_GPU_LARGEST, EK_GPU_TALLY_BYTES = 32 };

/* A reciprocal and a shift let a kernel divide by multiplying: see index_quotient() in walk.cl. */
typedef struct {
    long extent;
    long stride[3];        /* in A, B and C */
    unsigned short weight; /* how far a step goes along the dimension that has holes, else 0 */
    unsigned short extent_shift;
    unsigned extent_reciprocal;
} ek_gpu_axis;

/* A walk numbers the points of some axes, the first axis fastest. A dimension may be split in two
 * axes, so that another can come between them. If they overshoot it, the positions whose weights
 * add up to `limit` or more are holes. */
typedef struct {
    long length; /* its positions, holes too */
    long limit;
    int first, rank; /* in the list of axes */
    /* Block number b takes partition b / step % partitions of it. */
    long partitions, step;
    unsigned partitions_reciprocal, partitions_shift, step_reciprocal, step_shift;
} ek_gpu_walk;

/* An ek_map, and the bytes from the start of each buffer that it loads. */
enum { EK_GPU_LOADS = 6, EK_GPU_CONSTANTS = 12, EK_GPU_MAP_AXES = 8 };

typedef struct {
    long extent;
    long stride[EK_GPU_LOADS + 1]; /* the output's is last */
} ek_gpu_map_axis;

typedef struct {
    long offset[EK_GPU_LOADS];
    long constants[EK_GPU_CONSTANTS][2];
    int rank;
    ek_gpu_map_axis axes[EK_GPU_MAP_AXES];
} ek_gpu_map;

typedef struct {
    long first_block; /* a launch may be one of several */
    long offset[3];   /* in bytes; strides are in elements */
    long alpha[2], beta[2];
    int conjugates[2], reads_output;
    /* Numbers in the device's memory that multiply alpha and beta: their parts, or 0 for none. */
    int factor_parts[2];
    long factor_offset[2];

    /* For routines, whose dimensions are the first axes. */
    long above;
    int is_upper, is_hermitian, is_transposed, has_unit_diagonal, solves, mirrors;

    /* A split sum: each partition covers so many positions, and has an output of its own. */
    long part_depth, part_stride;

    /* For sum.cl: at each position of the sum's walk, a run of terms along one more axis. */
    ek_gpu_axis run;
    int lanes;        /* the threads that share one output */
    int run_lanes;    /* those of them that share one run */
    int lanes_adjoin; /* whether neighbouring threads share an output, or take neighbouring ones */

    ek_gpu_walk walks[EK_WALKS];
    int rank;
    ek_gpu_axis axes[EK_GPU_AXES];

    ek_gpu_map map;
} ek_gpu_arguments;

#endif
