/* The best index to cut is one that the large intermediates have, and that the costly steps run
 * along, since all other steps are repeated. One pass over the order estimates both for every
 * index, and only the most promising are then tried. */
#include "compile/order/slices/cuts.h"

enum { MOST_TRIED = 6, MOST_SLICE_BITS = 60 };

/* A cut that adds no cost is scored as if it added this many bits, so that its gain still counts.
 */
#define LEAST_LOSS 0.01

ek_status ek_reassess(ek_slicer *slicer) {
    slicer->costs =
        (ek_assessment){.counts_flops = slicer->request->options->minimize != EK_MINIMIZE_TIME};
    return ek_assess(slicer->trial, slicer->request, &slicer->order, &slicer->costs);
}

void ek_remove_cut(ek_sliced_order *order, int place) {
    order->cut_count--;
    memmove(&order->cuts[place], &order->cuts[place + 1],
            (size_t)(order->cut_count - place) * sizeof(ek_cut));
}

/* The place of an index among the cuts, or their count. */
static int find_cut(const ek_sliced_order *order, int32_t index) {
    int place = 0;
    while (place < order->cut_count && order->cuts[place].index != index)
        place++;
    return place;
}

static bool may_be_ragged(const ek_slicer *slicer, int32_t index) {
    const ek_sliced_order *const order = &slicer->order;
    int ragged = 0;
    for (const ek_cut *cut = order->cuts; cut < order->cuts + order->cut_count; cut++)
        ragged += cut->index != index &&
                  slicer->request->network->indices[cut->index].extent % cut->width != 0;
    return ragged < EK_MAX_RAGGED_CUTS;
}

/* A width for about so many ranges of an index: one that divides its extent, if that takes at most
 * half as many again. */
static int64_t width_for(const ek_slicer *slicer, int32_t index, int64_t ranges) {
    enum { MOST_TRIES = 64 };
    const int64_t extent = slicer->request->network->indices[index].extent;
    const bool is_free = may_be_ragged(slicer, index);
    const int64_t most = ek_min(ranges + MOST_TRIES, is_free ? ranges + ranges / 2 : extent);
    for (int64_t count = ranges; count <= most; count++)
        if (extent % count == 0)
            return extent / count;
    return is_free ? ek_divide_up(extent, ranges) : 1;
}

typedef struct {
    ek_cut cut;
    double gain, score;
} candidate;

/* Returns false if the index cannot be narrowed. */
static bool estimate(const ek_slicer *slicer, int32_t index, ek_tally tally, candidate *found) {
    const ek_sliced_order *const order = &slicer->order;
    const int place = find_cut(order, index);
    const int64_t extent = slicer->request->network->indices[index].extent;
    const int64_t width = place < order->cut_count ? order->cuts[place].width : extent;
    if (width <= 1 || place == EK_MAX_SLICED_LABELS)
        return false;
    found->cut = (ek_cut){
        index, width_for(slicer, index, ek_saturating_multiply(ek_divide_up(extent, width), 2))};
    const double factor = (double)width / (double)found->cut.width, total = slicer->costs.cost;
    found->gain =
        tally.excess * fmin(log2(factor), 1) * (1 + slicer->noise * ek_draw(slicer->trial));
    found->score =
        found->gain / (LEAST_LOSS + log2(1 + (factor - 1) * fmax(total - tally.cost, 0) / total));
    return true;
}

/* Lists the best first, and sets how many there are. */
static ek_status find_candidates(ek_slicer *slicer, double room, candidate *best, int *count) {
    ek_trial *const trial = slicer->trial;
    const ek_arena before = *trial->arena;
    /* A step has three tensors. But many smaller ones may be what fills the room. */
    slicer->costs.cap = ek_min(ek_bits_of(fmax(room / 3, 1)), slicer->costs.largest - EK_BIT);
    EK_TAKE(trial->arena, slicer->costs.tallies, trial->graph->index_count);
    EK_TRY(ek_assess(trial, slicer->request, &slicer->order, &slicer->costs));
    *count = 0;
    for (int32_t index = 0; index < trial->graph->index_count; index++) {
        const ek_tally tally = slicer->costs.tallies[index];
        candidate next;
        if (tally.excess == 0 || !estimate(slicer, index, tally, &next))
            continue;
        int place = *count;
        for (; place > 0 && next.score > best[place - 1].score; place--)
            best[place] = best[place - 1];
        best[place] = next;
        *count += *count < MOST_TRIED;
        trial->ticks += 100;
    }
    slicer->costs.tallies = NULL;
    ek_arena_rewind(trial->arena, before);
    return EK_OK;
}

static bool has_too_many_slices(const ek_slicer *slicer) {
    int64_t slices = 1;
    for (int i = 0; i < slicer->order.cut_count; i++)
        slices = ek_saturating_multiply(
            slices, ek_ranges_of(slicer->request->network, slicer->order.cuts[i]));
    return slices > INT64_C(1) << MOST_SLICE_BITS;
}

ek_status ek_cut_once(ek_slicer *slicer, double room, bool *is_done) {
    candidate candidates[MOST_TRIED + 1];
    int count;
    EK_TRY(find_candidates(slicer, room, candidates, &count));
    ek_slicer best = *slicer;
    double highest = 0;
    for (const candidate *at = candidates; at < candidates + count; at++) {
        ek_slicer other = *slicer;
        const int place = find_cut(&other.order, at->cut.index);
        other.order.cuts[place] = at->cut;
        other.order.cut_count += place == other.order.cut_count;
        if (has_too_many_slices(&other))
            continue;
        EK_TRY(ek_reassess(&other));
        const double loss = log2(other.costs.cost / slicer->costs.cost);
        const double score =
            loss > 0 ? at->gain / (LEAST_LOSS + loss) : at->gain * (1 - loss) / LEAST_LOSS;
        if (score > highest) {
            highest = score;
            best = other;
        }
    }
    *slicer = best;
    *is_done = highest == 0;
    return EK_OK;
}

ek_status ek_prune_cuts(ek_slicer *slicer) {
    for (int place = slicer->order.cut_count - 1; place >= slicer->given;) {
        ek_slicer other = *slicer;
        ek_cut *const cut = &other.order.cuts[place];
        const int64_t fewer = ek_ranges_of(slicer->request->network, *cut) / 2;
        if (fewer > 1)
            cut->width = width_for(slicer, cut->index, fewer);
        else
            ek_remove_cut(&other.order, place);
        EK_TRY(ek_reassess(&other));
        const bool is_better =
            other.costs.peak <= slicer->request->room && other.costs.cost < slicer->costs.cost;
        if (is_better)
            *slicer = other;
        place -= !is_better || fewer <= 1;
    }
    return EK_OK;
}
