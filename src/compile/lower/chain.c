/* Contracting three or more factors in pairs, in the order that an einsum of them would have. */
#include "compile/lower/lowering.h"
#include "ops/network/network.h"

#include <math.h>
#include <string.h>

/* A search, which needs the heap, takes longer than this many multiply-adds. */
#define LEAST_PRODUCTS_TO_SEARCH 4096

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

static ek_status describe(ek_arena *arena, const ek_pending *value, ek_network *network) {
    *network = (ek_network){.inputs = value->factor_count, .index_count = value->index_count};
    EK_TAKE(arena, network->tensors, value->factor_count + 1);
    EK_TAKE(arena, network->indices, value->index_count);
    for (int index = 0; index < value->index_count; index++) {
        const bool is_kept = index < value->rank;
        network->indices[index] = (ek_network_index){
            .extent = value->extents[index], .holders = is_kept, .kept = is_kept};
        for (int i = 0; i < value->factor_count; i++) {
            ek_network_tensor *const tensor = &network->tensors[i];
            if (!moves(value, &value->factors[i], index) || tensor->rank == EK_MAX_RANK)
                continue;
            tensor->held |= UINT64_C(1) << tensor->rank;
            tensor->indices[tensor->rank++] = index;
            network->indices[index].holders++;
        }
    }
    return EK_OK;
}

static ek_status search(ek_lowering *lowering, const ek_pending *value, ek_pair *pairs) {
    const int count = value->factor_count;
    const ek_options options = {.ordering = lowering->setting->ordering};
    if (options.ordering == EK_ORDER_WRITTEN ||
        products_from_left(value) < LEAST_PRODUCTS_TO_SEARCH) {
        for (int i = 0; i + 1 < count; i++)
            pairs[i] = (ek_pair){{i ? count + i - 1 : 0, i + 1}};
        return EK_OK;
    }
    ek_network network;
    EK_TRY(describe(lowering->arena, value, &network));
    return ek_network_order(&network, &options, INFINITY, lowering->setting->poll, pairs);
}

/* Follows the next choice if it is for as many factors, since any order of those is right. */
static ek_status choose(ek_lowering *lowering, const ek_pending *value, ek_pair **pairs) {
    ek_choice **const next = lowering->next_choice;
    if (next && lowering->setting->is_dry_run) {
        EK_TAKE(lowering->setting->choice_arena, *next, 1);
        EK_TAKE(lowering->setting->choice_arena, (*next)->pairs, value->factor_count);
        EK_TRY(search(lowering, value, (*next)->pairs));
        (*next)->factor_count = value->factor_count;
    }
    if (next && *next && (*next)->factor_count == value->factor_count) {
        *pairs = (*next)->pairs;
        lowering->next_choice = &(*next)->next;
        return EK_OK;
    }
    EK_TAKE(lowering->arena, *pairs, value->factor_count);
    return search(lowering, value, *pairs);
}

/* Stores the product of the two factors of `pair`, all of whose indices are axes, and counts in
 * `holders` what still moves along each. An index that it sums is left with an extent of 1. */
static ek_status store_pair(ek_lowering *lowering, ek_pending *pair, int32_t *holders,
                            ek_window *product) {
    for (int index = 0; index < pair->index_count; index++) {
        const int inside =
            moves(pair, &pair->factors[0], index) + moves(pair, &pair->factors[1], index);
        holders[index] -= inside;
        pair->order[index] = inside && holders[index] > 0 ? pair->index_count - index : 0;
        holders[index] += pair->order[index] != 0;
    }
    EK_TRY(ek_new_window(lowering, pair, pair->order, pair->dtype, product));
    EK_TRY(ek_emit(lowering, pair, *product));
    for (int index = 0; index < pair->index_count; index++)
        if (holders[index] == 0 &&
            (moves(pair, &pair->factors[0], index) || moves(pair, &pair->factors[1], index)))
            pair->extents[index] = 1;
    return EK_OK;
}

ek_status ek_shorten_chain(ek_lowering *lowering, const ek_pending **value) {
    const ek_pending *const chain = *value;
    const int count = chain->factor_count, indices = chain->index_count;
    if (count <= 2)
        return EK_OK;
    ek_pair *pairs;
    ek_window *windows;
    int32_t *holders;
    ek_pending *last;
    EK_TRY(choose(lowering, chain, &pairs));
    EK_TAKE(lowering->arena, windows, 2 * count);
    EK_TAKE(lowering->arena, holders, indices);
    EK_TAKE(lowering->arena, last, 1);
    *last = *chain;
    last->factor_count = 2;
    EK_TAKE(lowering->arena, last->factors, 2);
    EK_TAKE(lowering->arena, last->extents, 2 * indices);
    memcpy(last->extents, chain->extents, (size_t)indices * sizeof *last->extents);
    memcpy(windows, chain->factors, (size_t)count * sizeof *windows);
    for (int index = 0; index < indices; index++) {
        holders[index] = index < chain->rank;
        for (int i = 0; i < count; i++)
            holders[index] += moves(chain, &windows[i], index);
    }
    const ek_dtype accumulator = ek_widened(chain->product_dtype);
    ek_pending pair = {
        accumulator, indices,       indices,     last->extents, last->extents + indices,
        2,           last->factors, accumulator, NULL};
    for (int i = 0; i < count - 1; i++) {
        for (int side = 0; side < 2; side++)
            last->factors[side] = windows[pairs[i].operands[side]];
        if (i < count - 2)
            EK_TRY(store_pair(lowering, &pair, holders, &windows[count + i]));
    }
    *value = last;
    return EK_OK;
}
