/* An order made concrete: the steps, each intermediate's layout, and its place in the workspace. */
#ifndef EK_OPS_NETWORK_SCHEDULE_H
#define EK_OPS_NETWORK_SCHEDULE_H

#include "ops/network/network.h"

/* The indices that a tensor runs along, each once, and its strides along them. */
typedef struct {
    int rank;
    int32_t indices[EK_MAX_RANK];
    int64_t strides[EK_MAX_RANK];
} ek_layout;

/* An input, or the result of a step. */
typedef struct {
    ek_layout layout; /* an intermediate's is dense, with its axes outermost first */
    int32_t operand_count, operands[2]; /* what it is made from */
    int32_t consumer;                   /* what is made from it */
    int64_t bytes, offset;              /* an intermediate's place in the workspace */
} ek_operand;

typedef struct {
    const ek_network *network;
    ek_poll *poll;
    ek_dtype dtype; /* of the intermediates */
    int32_t count;
    /* The inputs, then each step's result, of which the last is the output. There is room for three
     * times the inputs. */
    ek_operand *operands;
    int64_t bytes; /* of workspace, for all the intermediates */
} ek_tree_schedule;

/* The place of an index in a layout, or the rank if it is not there. */
int ek_layout_find(const ek_layout *layout, int32_t index);

/* A tensor's stride along an index, or 0 if it does not run along it. */
int64_t ek_stride_along(const ek_layout *layout, int32_t index);

/* Sets the steps for these pairs, with the intermediates' indices and places. With `sums_first`, an
 * input's own sums get a step before its pair wherever that saves arithmetic. */
ek_status ek_schedule_pairs(ek_tree_schedule *schedule, const ek_pair *pairs, bool sums_first);

/* Sets every operand's strides. */
ek_status ek_schedule_lay_out(ek_tree_schedule *schedule, const ek_view *output);

/* Gives the spec of the step that makes an operand, as ek_plan_step has it, for free(). */
ek_status ek_step_text(const ek_tree_schedule *schedule, int32_t result, char **text);

#endif
