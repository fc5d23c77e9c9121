/* An einsum of three or more inputs as a tensor network: tensors, and the indices that join them.
 *
 * bind.c makes one from a spec, order.c chooses which pairs to contract, schedule.c gives the
 * intermediates their layouts and their memory, and compile.c plans the steps. */
#ifndef EK_OPS_NETWORK_NETWORK_H
#define EK_OPS_NETWORK_NETWORK_H

#include "base/poll.h"
#include "ops/einsum_spec.h"
#include "runtime/sequence.h"

#include <einkern/shape.h>

typedef struct {
    int64_t extent;
    int32_t label;
    int32_t axes; /* how many of the inputs' axes it names */
    /* How many tensors run along it, the output too. One that broadcasts does not. */
    int32_t holders;
    bool kept; /* in the output */
} ek_network_index;

typedef struct {
    int rank;
    int32_t indices[EK_MAX_RANK]; /* one for each axis */
    uint64_t held;                /* a bit for the first axis of each index that it runs along */
} ek_network_tensor;

typedef struct {
    int inputs, index_count;
    bool lettered; /* the spec was a text */
    bool empty;    /* an extent is 0, so there is nothing to multiply */
    const ek_view *views;
    ek_network_tensor *tensors; /* the inputs, then the output */
    ek_network_index *indices;  /* by ascending label */
} ek_network;

/* Call ek_network_free() whatever the status. The network points to `inputs`. */
ek_status ek_network_bind(const ek_einsum_spec *spec, const ek_view *inputs, ek_network *network);
void ek_network_free(ek_network *network);

void ek_network_shape(const ek_network *network, ek_shape *result);

/* The inputs' types promoted. */
ek_dtype ek_promote_all(int count, const ek_view *inputs);

/* Two operands to contract. With n inputs, i is input i and n + i is the result of pair i. */
typedef struct {
    int32_t operands[2];
} ek_pair;

/* Gives the n - 1 pairs of `options`' path, or else those that its ordering finds. It avoids, as
 * far as it can, steps that touch more than `room` elements of intermediates. */
ek_status ek_network_order(const ek_network *network, const ek_options *options, double room,
                           ek_poll *poll, ek_pair *pairs);

/* Orders and plans all the steps. `options` has its context and its accumulator resolved. */
ek_status ek_network_compile(const ek_network *network, const ek_view *output,
                             const ek_options *options, ek_sequence **sequence);

/* The public calls, for a spec of three or more inputs. */
ek_status ek_network_einsum(const ek_einsum_spec *spec, const ek_view *inputs,
                            const ek_view *output, const ek_options *options);
ek_status ek_network_einsum_plan(const ek_einsum_spec *spec, const ek_view *inputs,
                                 const ek_view *output, const ek_options *options, ek_plan **plan);
ek_status ek_network_einsum_shape(const ek_einsum_spec *spec, const ek_view *inputs,
                                  ek_shape *result);

#endif
