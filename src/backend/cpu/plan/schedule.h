/* A schedule: the blocked loop nest of a problem, which every strategy but the direct one runs.
 *
 * Each dimension is cut into blocks, so a block is a box, not a range of some flattened index. A
 * block can then be long along the unit strides of all three operands at once, whichever roles they
 * have. For each block, an operand is either read in place or packed into a buffer, and a solver
 * (solvers/solver.h) multiplies.
 *
 * A task is a box of whole blocks of the output, taken through K by one thread. Only the blocks of
 * K decide how a sum is rounded, and they do not depend on the number of threads.
 *
 * The words of the CPU back end, with those of BLIS:
 *
 *     role    batch, M, N or K; each may have several dimensions, or none
 *     form    which role runs along the lanes of a vector: see strategy.h
 *     term    one step of k; the depth of a block is its number of terms (KC)
 *     tile    the part of C that stays in registers (MR x NR)
 *     strip   as many columns of B and C as a tile has; packed, a micro-panel of B
 *     line    of N: the columns along N's first dimension, for one index of its others
 *     sweep   the rows and columns of a block that one call of the kernel takes
 *     run     a contiguous range of memory
 *     stream  a long run that is read in order, so that the hardware prefetches it
 */
#ifndef EK_BACKEND_CPU_PLAN_SCHEDULE_H
#define EK_BACKEND_CPU_PLAN_SCHEDULE_H

#include "backend/cpu/plan/strategy.h"
#include "backend/cpu/run/copy.h"

typedef struct ek_solver ek_solver;

/* What a solver asks of the planner. A field that is 0 asks for nothing. */
typedef struct {
    bool in_place[2];        /* an input is never packed, whatever its type and strides */
    bool packs[EK_OPERANDS]; /* even an operand that could be used in place */

    /* A task goes through K so many times, with the mixtures that the solver lists
     * for each. Those apply alpha and beta, so the kernel does not. */
    int passes;

    /* Limits of a block, in place of those that blocking.c derives from the caches: the most steps
     * of k, and the most elements of each operand. */
    int64_t depth, elements[EK_OPERANDS];
    bool takes_whole_depth; /* blocks grow along K first, as far as they may */
    int64_t depth_granule;  /* blocks at least this deep are cut at multiples of it */
    /* The tile has the fastest width, and N is cut only between strips and is never flattened. Only
     * a solver of the stage EK_BY_TYPES can ask in time. */
    bool has_whole_strips;

    int64_t sweep_rows; /* in place of those that tasks.c derives from L1 */
    bool sets_streams;  /* the solver has set the schedule's `streams` itself */
    bool prefetches;    /* the kernel prefetches what ek_block's `ahead` lists */
    bool has_non_temporal_stores;
    bool finishes_rows; /* the solver calls ek_sweep(), which runs the epilogue on finished rows */

    /* What the kernel steps through by strides, and so needs no table of offsets for: this many of
     * the batch's first dimensions, and the rows of M. */
    int stepped_batch_rank;
    bool steps_through_rows;
    bool lists_depths; /* the solver lists the offsets along K, so they may be unevenly spaced */
} ek_needs;

enum { EK_MAX_LEVELS = 2 };

/* How solvers/bilinear.c has taken a problem apart. */
typedef struct {
    int levels; /* of Strassen's algorithm */
    bool is_3m;
    int64_t halves[EK_MAX_LEVELS][EK_ROLES][EK_OPERANDS]; /* the offsets of the second ones */
} ek_bilinear;

typedef struct {
    /* Dimensions keep their roles but are reordered within them, fastest first. */
    ek_problem problem;
    const ek_isa *isa;
    const ek_kernels *kernels;
    const ek_solver *solver;
    ek_needs needs;
    ek_bilinear bilinear;

    /* How blocks meet the kernel: see arrange.c and access.c. */
    ek_form form;
    bool swapped;      /* A and B, and so M and N, have changed places */
    bool is_large;     /* outer form: the operands do not stay in L2 */
    bool keeps_strips; /* outer form, in L2: a strip of B stays in L1 while all of A passes */
    bool packed[EK_OPERANDS];
    ek_format formats[EK_OPERANDS]; /* of those that are packed; a strip's width is the tile's */
    bool flat;                      /* the vectors' role is flattened into one index, by packing */
    int64_t streams;      /* if not 0, a large input is read this many rows of k at a time */
    bool is_non_temporal; /* C is too large to cache, and is written once, in whole cache lines */
    int tile_vectors;
    int64_t c_ahead; /* if not 0, the sum is short and C is prefetched this many elements ahead */
    int64_t prefetch_runs;  /* the most runs in a prefetch list; 0 for no list */
    int64_t slowest_pace;   /* the limit of ek_prefetch's `pace` */
    int64_t epilogue_bytes; /* the room for the registers of the epilogue's map */

    /* How the problem is cut: see blocking.c and tasks.c. */
    int64_t block[EK_MAX_DIMENSIONS], task[EK_MAX_DIMENSIONS]; /* extents */
    uint8_t task_order[EK_MAX_DIMENSIONS];                     /* C's dimensions, fastest first */
    int64_t sweep_rows, sweep_columns; /* how much of a block one call of `outer` takes */
    bool prefetches_rows; /* prefetch the next sweep's A, not the next block's inputs */
    int64_t depth_blocks;
    int64_t
        parts; /* of a split sum: part p goes to an output of its own, p * part_stride further */
    int64_t part_stride;
    int64_t tasks; /* in each part */
    int32_t threads;
    int32_t teams;        /* that share the blocks of A, or 0: see run/team.h */
    int32_t sharers;      /* the members of a team that need one such block */
    int32_t l2_sharers;   /* if not 0, a block has only this thread's part of L2 */
    int64_t thread_bytes; /* of scratch memory */
} ek_schedule;

static inline ek_role ek_vector_role(const ek_schedule *schedule) {
    return schedule->form == EK_FORM_OUTER ? EK_N : schedule->form == EK_FORM_DOT ? EK_K : EK_BATCH;
}

/* Whether a role is one of an operand's, even if the operand only broadcasts along it. */
static inline bool ek_operand_has(const ek_problem *problem, int operand, ek_role role) {
    static const ek_role foreign[EK_OPERANDS] = {[EK_A] = EK_N, [EK_B] = EK_M, [EK_C] = EK_K};
    return role != foreign[operand] && (operand != EK_B || problem->inputs == 2);
}

/* The bytes in an element of an operand as the kernel sees it, packed or in place. */
static inline int64_t ek_kernel_size(const ek_schedule *schedule, int operand) {
    return ek_size_of(schedule->packed[operand] ? schedule->formats[operand].dtype
                                                : schedule->problem.dtype[operand]);
}

/* The columns in a strip of the outer form (NR): for the schedule's tile, and for the fastest
 * tile. */
static inline int64_t ek_strip_width(const ek_schedule *schedule) {
    return (int64_t)schedule->tile_vectors * schedule->kernels->lane_count;
}

static inline int64_t ek_fastest_strip(const ek_kernels *kernels) {
    return (int64_t)kernels->tile_vectors * kernels->lane_count;
}

/* The product of a role's entries in a list of extents. */
static inline int64_t ek_role_product(const ek_problem *problem, const int64_t *extents,
                                      ek_role role) {
    int64_t product = 1;
    for (int d = ek_role_begin(problem, role); d < problem->role_end[role]; d++)
        product *= extents[d];
    return product;
}

/* Starts a schedule: fills in all that does not depend on its blocks. */
void ek_arrange(const ek_planner *planner, const ek_problem *problem, ek_form form,
                ek_schedule *schedule);

/* Makes the problem a single block. Returns false if that block exceeds the limits of the caches or
 * needs more than `bytes` of scratch. */
bool ek_try_one_block(const ek_planner *planner, ek_schedule *schedule, int64_t bytes);

/* Chooses blocks that need at most `bytes` of scratch, or else the smallest ones. With
 * `keeps_depth`, the blocks of K stay as they are, and so does the rounding. */
void ek_choose_blocks(const ek_planner *planner, ek_schedule *schedule, int64_t bytes,
                      bool keeps_depth);

/* The multiple that a dimension's blocks should be, to fill whole tiles and cache lines. */
int64_t ek_granule(const ek_schedule *schedule, int dimension);

/* The size of the fewest chunks of `extent`, as even as the granule allows and at most `most`. */
int64_t ek_even_chunk(int64_t extent, int64_t most, int64_t granule);

/* What a schedule may use. */
typedef struct {
    const ek_device_info *machine;
    int32_t threads;
    int64_t bytes; /* of scratch, for all threads together */
} ek_allowance;

/* Ends a schedule that has blocks and parts, by sharing it among threads. */
void ek_choose_tasks(const ek_planner *planner, ek_schedule *schedule, ek_allowance most);

/* The call's workspace is aligned to a cache line. It has the teams' shelves, and thread_bytes for
 * the calling thread. If the call has no store, it has as much for each of the others, and only as
 * many run as fit. `work` paces the progress callback. Returns false if it was cancelled. */
bool ek_run_schedule(const ek_device *device, const ek_schedule *schedule, const ek_call *call,
                     int64_t work);

#endif
