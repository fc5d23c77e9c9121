/* Variable elimination, as in graphical models: choose an index, join all the tensors that hold it,
 * and repeat. It suits indices that many tensors share.
 *
 * The classic choice is the index with the least fill: the fewest pairs of indices that meet in its
 * result and did not meet before. With s the bits of the result, and s_k those of holder k without
 * the index, that is about (s^2 - sum of s_k^2) / 2. */
#include "compile/order/forest.h"
#include "compile/order/heap.h"

/* After a step, the scores of its result's legs are brought up to date only if it has at most so
 * many. Those of others are checked when they come up. */
enum { MOST_LEGS_RESCORED = 96, MOST_HOLDERS_SCORED = 256, MOST_HOLDERS_PAIRED = 24 };

typedef struct {
    ek_forest forest;
    ek_heap indices;
    int32_t *versions; /* by index: a candidate counts only if it has the latest */
    int32_t *bucket;   /* the tensors that are being joined */
    /* The weights of all the holders' old pairs and of the largest holder's, and the most bits that
     * are added to a result at random. */
    double credit, largest_credit, noise;
    bool has_stale_scores;
} elimination;

static double score_of(elimination *search, int32_t index) {
    ek_forest *const forest = &search->forest;
    const ek_edge_info *const indices = forest->graph->indices;
    const int32_t count = ek_roots_holding(forest, index);
    if (count > MOST_HOLDERS_SCORED)
        return 0x1p60 * count;
    const int32_t *const holders = ek_list_holders(forest, index), stamp = ++forest->stamp;
    ek_bits result = -indices[index].bits;
    double old_pairs = 0, largest = 0;
    for (const int32_t *holder = holders; holder < holders + count; holder++) {
        const int32_t *const legs = ek_root_legs(forest, *holder),
                             rank = forest->nodes[*holder].rank;
        const ek_bits own = forest->nodes[*holder].size - indices[index].bits;
        for (const int32_t *leg = legs; leg < legs + rank; leg++) {
            const bool is_new = forest->index_marks[*leg] != stamp;
            const bool is_summed_too = !is_new && *leg != index && forest->holder_counts[*leg] == 2;
            result += is_new ? indices[*leg].bits : is_summed_too ? -indices[*leg].bits : 0;
            forest->index_marks[*leg] = stamp;
        }
        old_pairs += (double)own * (double)own;
        largest = fmax(largest, (double)own * (double)own);
        forest->trial->ticks += 10 + 2 * (int64_t)rank;
    }
    const double bits = (double)result + search->noise * EK_BIT * ek_draw(forest->trial);
    return bits * bits - search->credit * fmin(old_pairs, bits * bits) -
           search->largest_credit * largest;
}

static bool is_left(const ek_forest *forest, int32_t index) {
    return forest->holder_counts[index] > 1 && !forest->graph->indices[index].is_open;
}

static ek_status offer(elimination *search, int32_t index) {
    if (!is_left(&search->forest, index))
        return EK_OK;
    return ek_heap_push(search->forest.trial, &search->indices,
                        (ek_candidate){score_of(search, index), index, ++search->versions[index]});
}

/* The place in the bucket of the tensor that shares most with the last one, and so adds least to
 * it.
 */
static int32_t best_partner(elimination *search, int32_t count) {
    ek_forest *const forest = &search->forest;
    const int32_t own = search->bucket[count - 1], stamp = ++forest->stamp;
    for (int32_t i = 0; i < forest->nodes[own].rank; i++)
        forest->index_marks[ek_root_legs(forest, own)[i]] = stamp;
    int32_t best = count - 2;
    ek_bits least = INT64_MAX;
    for (int32_t place = count - 2; place >= ek_max(count - 1 - MOST_HOLDERS_PAIRED, 0); place--) {
        const int32_t other = search->bucket[place], *const legs = ek_root_legs(forest, other);
        ek_bits added = 0;
        for (const int32_t *leg = legs; leg < legs + forest->nodes[other].rank; leg++)
            added += forest->index_marks[*leg] != stamp ? forest->graph->indices[*leg].bits
                     : forest->holder_counts[*leg] == 2 ? -forest->graph->indices[*leg].bits
                                                        : 0;
        if (added < least)
            least = added, best = place;
        forest->trial->ticks += 5 + 2 * (int64_t)forest->nodes[other].rank;
    }
    return best;
}

/* Joins the holders of an index: each time the smallest, with its best partner. Returns the result.
 */
static int32_t eliminate(elimination *search, int32_t index) {
    ek_forest *const forest = &search->forest;
    int32_t *const bucket = search->bucket, count = ek_roots_holding(forest, index);
    memcpy(bucket, ek_list_holders(forest, index), (size_t)count * sizeof *bucket);
    for (; count > 1; count--) {
        for (int32_t place = (int32_t)ek_max(count - MOST_HOLDERS_PAIRED, 0); place < count - 1;
             place++)
            if (forest->nodes[bucket[place]].size < forest->nodes[bucket[count - 1]].size) {
                const int32_t smaller = bucket[place];
                bucket[place] = bucket[count - 1];
                bucket[count - 1] = smaller;
            }
        const int32_t partner = count > 2 ? best_partner(search, count) : 0;
        bucket[partner] = ek_join(forest, bucket[partner], bucket[count - 1]);
    }
    return bucket[0];
}

static ek_status take_next(elimination *search) {
    ek_forest *const forest = &search->forest;
    ek_heap *const heap = &search->indices;
    const ek_candidate next = ek_heap_pop(forest->trial, heap);
    if (next.second != search->versions[next.first] || !is_left(forest, next.first))
        return EK_OK;
    if (search->has_stale_scores && heap->count > 0) {
        const double score = score_of(search, next.first);
        if (score > next.score && score > heap->items->score)
            return ek_heap_push(forest->trial, heap,
                                (ek_candidate){score, next.first, next.second});
    }
    const int32_t result = eliminate(search, next.first), rank = forest->nodes[result].rank;
    search->has_stale_scores |= rank > MOST_LEGS_RESCORED;
    for (int32_t i = 0; i < rank && rank <= MOST_LEGS_RESCORED; i++)
        EK_TRY(offer(search, ek_root_legs(forest, result)[i]));
    return EK_OK;
}

ek_status ek_order_by_elimination(ek_trial *trial, bool is_plain, ek_order *order) {
    const ek_hypergraph *const graph = trial->graph;
    elimination search = {.credit = 0.5, .largest_credit = 0.45};
    if (!is_plain) {
        const double whole = 1 - pow(ek_draw(trial), 3), share = ek_draw(trial);
        search.credit = whole * share;
        search.largest_credit = whole * (1 - share);
        search.noise = exp2(5 * ek_draw(trial) - 5);
    }
    EK_TRY(ek_plant_forest(trial, order, &search.forest));
    EK_TAKE(trial->arena, search.versions, graph->index_count);
    EK_TAKE(trial->arena, search.bucket, graph->tensor_count);
    for (int32_t index = 0; index < graph->index_count; index++)
        EK_TRY(offer(&search, index));
    while (search.indices.count > 0 && !ek_is_over(&search.forest)) {
        EK_TRY(ek_check_in(trial));
        EK_TRY(take_next(&search));
    }
    return ek_join_the_rest(&search.forest);
}
