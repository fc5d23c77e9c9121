/* A product of three or more factors is a network. It gets the order that an einsum of them would
 * have, and the compiler of trees makes steps of all its pairs but the last. */
#include "compile/lower/passes.h"
#include "compile/order/order.h"
#include "compile/tree/steps.h"

#include <math.h>
#include <string.h>

/* A search, which needs the heap, takes longer than this many multiply-adds. */
#define LEAST_PRODUCTS_TO_SEARCH 4096

/* A longer chain is searched whatever its size, since even adding up its products takes a while. */
enum { MOST_FACTORS_UNSEARCHED = 12 };

struct ek_choice {
    ek_choice *next;
    int factor_count;
    ek_pair *pairs;
};

static bool moves(const ek_pending *value, const ek_window *factor, int index) {
    return value->extents[index] > 1 && factor->strides[index] != 0;
}

static double products_from_left(const ek_pending *value) {
    double total = 0;
    for (int joined = 1; joined < value->factor_count && total < LEAST_PRODUCTS_TO_SEARCH;
         joined++) {
        double products = 1;
        for (int index = 0; index < value->index_count; index++) {
            bool has_begun = false, goes_on = index < value->rank;
            for (int i = 0; i < value->factor_count; i++) {
                has_begun |= i <= joined && moves(value, &value->factors[i], index);
                goes_on |= i >= joined && moves(value, &value->factors[i], index);
            }
            products *= has_begun && goes_on ? (double)value->extents[index] : 1;
        }
        total += products;
    }
    return total;
}

/* Gives a factor its tensor in the network, and its operand in the tree. */
static ek_status add_factor(const ek_pending *value, int number, ek_network *network,
                            ek_compiled_tree *tree) {
    const ek_window *const factor = &value->factors[number];
    ek_network_tensor *const tensor = &network->tensors[number];
    for (int index = 0; index < value->index_count; index++) {
        if (!moves(value, factor, index))
            continue;
        if (tensor->rank == EK_MAX_RANK)
            return EK_FAIL(EK_ERROR_OVERFLOW, "the extents multiply to more than 2^61");
        tensor->held |= UINT64_C(1) << tensor->rank;
        tensor->indices[tensor->rank++] = index;
        network->indices[index].holders++;
    }
    ek_operand *const operand = &tree->operands[number];
    *operand = (ek_operand){.layout.rank = tensor->rank,
                            .dtype = factor->dtype,
                            .is_conjugated = factor->is_conjugated};
    EK_TAKE(tree->arena, operand->layout.axes, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        operand->layout.axes[axis] =
            (ek_layout_axis){tensor->indices[axis], factor->strides[tensor->indices[axis]]};
    return EK_OK;
}

static ek_status describe(const ek_pending *value, ek_window target, ek_network *network,
                          ek_compiled_tree *tree) {
    *network = (ek_network){.inputs = value->factor_count, .index_count = value->index_count};
    EK_TAKE(tree->arena, network->tensors, value->factor_count);
    EK_TAKE(tree->arena, network->indices, value->index_count);
    EK_TAKE(tree->arena, tree->operands, ek_root_of(tree) + 1);
    ek_layout *const output = &tree->operands[ek_root_of(tree)].layout;
    EK_TAKE(tree->arena, output->axes, value->rank);
    for (int index = 0; index < value->index_count; index++) {
        const bool is_kept = index < value->rank;
        network->indices[index] = (ek_network_index){
            .extent = value->extents[index], .holders = is_kept, .kept = is_kept};
        if (is_kept && moves(value, &target, index))
            output->axes[output->rank++] = (ek_layout_axis){index, target.strides[index]};
    }
    for (int number = 0; number < value->factor_count; number++)
        EK_TRY(add_factor(value, number, network, tree));
    return EK_OK;
}

typedef struct {
    const ek_network *network;
    const ek_setting *setting;
    ek_dtype dtype;
} wanted_order;

static ek_status find_order(const void *argument, ek_cached *entry) {
    const wanted_order *const wanted = argument;
    ek_pair *pairs;
    EK_TAKE(&entry->arena, pairs, wanted->network->inputs);
    entry->value = pairs;
    entry->steps = wanted->network->inputs;
    const ek_setting *const setting = wanted->setting;
    return ek_find_order(&(ek_order_request){wanted->network,
                                             &(ek_options){.ordering = setting->ordering},
                                             wanted->dtype, 1, &setting->context->host.device,
                                             setting->poll, .room = INFINITY},
                         &(ek_sliced_order){.pairs = pairs});
}

/* All that an order depends on: the extents, which of them are kept, and each tensor's indices. */
static ek_status write_key(ek_arena *arena, const ek_network *network, ek_cache_key *key) {
    int64_t *words, length = 1 + network->index_count;
    for (int i = 0; i < network->inputs; i++)
        length += 1 + network->tensors[i].rank;
    EK_TAKE(arena, words, length);
    key->bytes = words;
    key->size = (size_t)length * sizeof *words;
    *words++ = network->index_count;
    for (int i = 0; i < network->index_count; i++)
        *words++ =
            network->indices[i].kept ? -network->indices[i].extent : network->indices[i].extent;
    for (const ek_network_tensor *tensor = network->tensors;
         tensor < network->tensors + network->inputs; tensor++) {
        *words++ = tensor->rank;
        for (int axis = 0; axis < tensor->rank; axis++)
            *words++ = tensor->indices[axis];
    }
    return EK_OK;
}

static ek_status search(ek_lowering *lowering, const ek_pending *value, const ek_network *network,
                        ek_pair *pairs) {
    const ek_setting *const setting = lowering->setting;
    const int count = value->factor_count;
    if (setting->ordering == EK_ORDER_WRITTEN ||
        (count <= MOST_FACTORS_UNSEARCHED &&
         products_from_left(value) < LEAST_PRODUCTS_TO_SEARCH)) {
        for (int i = 0; i + 1 < count; i++)
            pairs[i] = (ek_pair){{i ? count + i - 1 : 0, i + 1}};
        return EK_OK;
    }
    const ek_dtype dtype = ek_widened(value->product_dtype);
    ek_cache_key key = {EK_ORDERS, (int32_t)(setting->ordering * EK_DTYPES + dtype), NULL, 0};
    ek_cached *entry;
    EK_TRY(write_key(lowering->arena, network, &key));
    EK_TRY(ek_cache_acquire(&setting->context->cache, key, find_order,
                            &(wanted_order){network, setting, dtype}, &entry));
    memcpy(pairs, entry->value, (size_t)(count - 1) * sizeof *pairs);
    ek_cache_release(entry);
    return EK_OK;
}

/* Follows the next choice if it is for as many factors, since any order of those is right. */
static ek_status choose(ek_lowering *lowering, const ek_pending *value, const ek_network *network,
                        ek_pair **pairs) {
    ek_choice **const next = lowering->next_choice;
    if (next && lowering->setting->is_dry_run) {
        EK_TAKE(lowering->setting->choice_arena, *next, 1);
        EK_TAKE(lowering->setting->choice_arena, (*next)->pairs, value->factor_count);
        EK_TRY(search(lowering, value, network, (*next)->pairs));
        (*next)->factor_count = value->factor_count;
    }
    if (next && *next && (*next)->factor_count == value->factor_count) {
        *pairs = (*next)->pairs;
        lowering->next_choice = &(*next)->next;
        return EK_OK;
    }
    EK_TAKE(lowering->arena, *pairs, value->factor_count);
    return search(lowering, value, network, *pairs);
}

/* An operand of the tree as a window. That of an intermediate has no strides. */
static ek_window window_of(const ek_pending *chain, const ek_compiled_tree *tree, int32_t number) {
    const ek_operand *const operand = &tree->operands[number];
    return number < chain->factor_count
               ? chain->factors[number]
               : (ek_window){.buffer = operand->ref.buffer, .dtype = operand->dtype};
}

static bool is_guarded(const ek_lowering *lowering, const ek_pending *chain) {
    return lowering->setting->ordering != EK_ORDER_WRITTEN &&
           ek_kind_of(chain->product_dtype) >= EK_KIND_FLOAT;
}

/* Only B can be read as it is packed, so packed weights take that side. */
static ek_status add_pair(ek_lowering *lowering, const ek_pending *chain, ek_compiled_tree *tree,
                          int32_t result) {
    int32_t *const sources = tree->operands[result].sources;
    if (window_of(chain, tree, sources[0]).packed) {
        const int32_t weights = sources[0];
        sources[0] = sources[1];
        sources[1] = weights;
    }
    ek_pass made = {.windows = {[EK_MAP_OUTPUT] = window_of(chain, tree, result),
                                [EK_FIRST_FACTOR] = window_of(chain, tree, sources[0]),
                                [EK_FIRST_FACTOR + 1] = window_of(chain, tree, sources[1])}};
    ek_problem *problem;
    EK_TRY(ek_problem_of_pair(tree, result, &problem));
    EK_TRY(ek_unpack_factors(lowering, problem, &made.windows[EK_FIRST_FACTOR]));
    ek_step *const *const added = lowering->builder.next_step;
    EK_TRY(ek_add_pass(lowering, &made, problem, NULL));
    (*added)->is_guarded = is_guarded(lowering, chain);
    return EK_OK;
}

/* The last pair is left pending, with the chain's program. An index that an earlier pair has summed
 * gets an extent of 1. */
static ek_status leave_last_pair(const ek_pending *chain, const ek_compiled_tree *tree,
                                 const ek_pending **value) {
    ek_pending *last;
    EK_TAKE(tree->arena, last, 1);
    *last = *chain;
    last->factor_count = 2;
    EK_TAKE(tree->arena, last->factors, 2);
    EK_TAKE(tree->arena, last->extents, chain->index_count);
    const ek_operand *const root = &tree->operands[ek_root_of(tree)];
    for (int index = 0; index < chain->index_count; index++) {
        const ek_network_index *const at = &tree->network->indices[index];
        last->extents[index] =
            at->holders > at->kept && !ek_has_index(&root->layout, index) ? 1 : at->extent;
    }
    for (int side = 0; side < 2; side++) {
        const ek_layout *const layout = &tree->operands[root->sources[side]].layout;
        ek_window *const factor = &last->factors[side];
        *factor = window_of(chain, tree, root->sources[side]);
        EK_TAKE(tree->arena, factor->strides, chain->index_count);
        for (const ek_layout_axis *axis = layout->axes; axis < layout->axes + layout->rank;
             axis++) {
            factor->strides[axis->index] = axis->stride;
            last->extents[axis->index] = chain->extents[axis->index];
        }
    }
    *value = last;
    return EK_OK;
}

/* All the pairs go in a loop that rescales them, and what is left pending only reads their result.
 */
static ek_status rescale_chain(ek_lowering *lowering, ek_window target, ek_compiled_tree *tree,
                               ek_network *network, const ek_pending **value) {
    ek_pending *chain;
    ek_window sums;
    ek_pair *pairs;
    EK_TAKE(lowering->arena, chain, 1);
    *chain = **value;
    EK_TRY(ek_new_window(lowering, chain, target.strides, tree->accumulator, &sums));
    EK_TRY(describe(chain, sums, network, tree));
    EK_TRY(choose(lowering, chain, network, &pairs));
    for (int number = 0; number <= chain->factor_count; number++) {
        const bool is_result = number == chain->factor_count;
        ek_window window = is_result ? sums : chain->factors[number];
        ek_operand *const operand = &tree->operands[is_result ? ek_root_of(tree) : number];
        EK_TRY(ek_unpack(lowering, &window));
        operand->ref = (ek_buffer_ref){window.buffer, window.offset * ek_size_of(window.dtype)};
        operand->dtype = window.dtype;
    }
    EK_TRY(ek_add_tree(&(ek_tree_request){tree, &(ek_sliced_order){.pairs = pairs},
                                          .is_rescaled = true, .poll = lowering->setting->poll},
                       &lowering->builder));
    chain->index_count = chain->rank;
    *value = chain;
    return ek_give_factor(lowering, chain, sums);
}

ek_status ek_shorten_chain(ek_lowering *lowering, ek_window target, const ek_pending **value) {
    const ek_pending *const chain = *value;
    if (chain->factor_count <= 2)
        return EK_OK;
    const ek_dtype accumulator = ek_widened(chain->product_dtype);
    ek_network network;
    ek_compiled_tree tree = {&network, lowering->arena,         accumulator, accumulator,
                             NULL,     !lowering->device->space};
    if (lowering->setting->is_rescaled && is_guarded(lowering, chain))
        return rescale_chain(lowering, target, &tree, &network, value);
    ek_pair *pairs;
    EK_TRY(describe(chain, target, &network, &tree));
    EK_TRY(choose(lowering, chain, &network, &pairs));
    EK_TRY(ek_compile_tree(&tree, pairs));
    for (int32_t number = network.inputs; number < ek_root_of(&tree); number++)
        EK_TRY(add_pair(lowering, chain, &tree, number));
    return leave_last_pair(chain, &tree, value);
}
