/* A schedule: one loop nest over a problem, and every strategy but the direct one.
 *
 * Each dimension is cut into blocks, so a block is a box, not a range of some flattened index. It
 * can then be long along the unit strides of all three operands at once, whichever roles they have.
 * For each block, an operand is either read where it is or copied into a buffer, and a solver
 * does the rest.
 *
 * A task is a box of whole blocks of the output, taken through K by one thread. Only the blocks of
 * K decide how a sum is rounded, and they do not depend on the number of threads. */
#ifndef EK_BACKEND_CPU_PLAN_SCHEDULE_H
#define EK_BACKEND_CPU_PLAN_SCHEDULE_H

#include "backend/cpu/plan/strategy.h"
#include "backend/cpu/run/copy.h"

typedef struct ek_solver ek_solver;

/* What a solver asks of the planner. All 0 asks for nothing. */
typedef struct {
    bool in_place[2]; /* an input is never packed, whatever its type and strides */

    /* Limits of a block, in place of those that the caches would set: the steps of k, and the
     * elements of each operand. */
    int64_t depth, elements[EK_OPERANDS];
    bool takes_whole_depth; /* blocks have all the depth that is allowed, before anything else */
    int64_t depth_granule;  /* what a block's depth must be a multiple of */
    bool has_whole_strips;  /* N is cut only between strips of the fastest width */

    bool sets_streams; /* it has set the schedule's `streams` */
    bool prefetches;   /* its kernel takes a list of memory to prefetch */
    bool has_non_temporal_stores;
    bool finishes_rows; /* it runs the epilogue as it goes, if ek_finishes_by_rows() allows */

    /* What its kernel steps through by strides, and so needs no table of offsets for: so many of
     * the first dimensions of the batch, and the rows. */
    int stepped_batch_rank;
    bool steps_through_rows;
    bool lists_depths; /* it has its own table along K, whose strides may therefore be uneven */
} ek_needs;

typedef struct {
    /* Dimensions keep their roles but are reordered within them, fastest first. */
    ek_problem problem;
    const ek_isa *isa;
    const ek_kernels *kernels;
    const ek_solver *solver;
    ek_needs needs;

    /* How blocks meet the kernel: see arrange.c and access.c. */
    ek_form form;
    bool swapped;      /* A and B, and so M and N, have changed places */
    bool is_large;     /* outer products, of operands that do not stay in L2 */
    bool keeps_strips; /* they do, and a strip of B stays in L1 while all of A passes */
    bool packed[EK_OPERANDS];
    ek_format formats[EK_OPERANDS]; /* of those that are packed; a strip's width is the tile's */
    bool flat;       /* vectors run on from one dimension of their role into the next */
    int64_t streams; /* if not 0, a large operand is read in place, so many long rows at a time */
    bool is_non_temporal; /* C is too large for it, and is written once, in whole lines */
    int tile_vectors;
    int64_t c_ahead; /* if not 0, the sum is short and C is prefetched this many elements ahead */
    int64_t prefetch_runs;  /* how many may be listed; 0 if the operands stay in cache anyway */
    int64_t slowest_pace;   /* see ek_prefetch */
    int64_t epilogue_bytes; /* for its registers */

    /* How it is cut: see blocking.c and tasks.c. */
    int64_t block[EK_MAX_DIMENSIONS], task[EK_MAX_DIMENSIONS]; /* extents */
    uint8_t task_order[EK_MAX_DIMENSIONS];                     /* the output's, fastest first */
    int64_t sweep_rows, sweep_columns; /* how much of a block one call of `outer` takes */
    bool prefetches_rows; /* prefetch the next sweep's A, not the next block's inputs */
    int64_t depth_blocks;
    int64_t
        parts; /* of a split sum: part p goes to an output of its own, p * part_stride further */
    int64_t part_stride;
    int64_t tasks; /* in each part */
    int32_t threads;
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

/* The unit of an operand's offsets, as the kernel sees it. */
static inline int64_t ek_kernel_size(const ek_schedule *schedule, int operand) {
    return ek_size_of(schedule->packed[operand] ? schedule->formats[operand].dtype
                                                : schedule->problem.dtype[operand]);
}

/* The columns in a strip of the outer form: the schedule's, and those of the fastest tile. */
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

/* Makes the problem a single block, if it is small enough for that and for `bytes` of scratch. */
bool ek_try_one_block(const ek_planner *planner, ek_schedule *schedule, int64_t bytes);

/* Chooses blocks that need at most `bytes` of scratch, if any do. With `keeps_depth`, it leaves
 * those of K as they are. */
void ek_choose_blocks(const ek_planner *planner, ek_schedule *schedule, int64_t bytes,
                      bool keeps_depth);

/* The multiple that a dimension's blocks should be, to fill whole tiles and cache lines. */
int64_t ek_granule(const ek_schedule *schedule, int dimension);

/* The size of the fewest chunks of `extent`, as even as the granule allows and at most `most`. */
int64_t ek_even_chunk(int64_t extent, int64_t most, int64_t granule);

/* Ends a schedule that has blocks and parts: shares it among at most `threads` threads, whose
 * scratch adds up to at most `bytes`. */
void ek_choose_tasks(const ek_planner *planner, ek_schedule *schedule, int32_t threads,
                     int64_t bytes);

/* Each thread needs thread_bytes of the call's workspace, which is aligned to a cache line, and as
 * many run as it has room for. `work` paces the progress callback. False if it was cancelled. */
bool ek_run_schedule(const ek_device *device, const ek_schedule *schedule, const ek_call *call,
                     int64_t work);

#endif
