/* Dealing a group out to threads.
 *
 * The members are sorted by the address of their output. Those whose outputs meet make a cluster,
 * which one thread runs in the caller's order. A cluster that is a large share of the whole, and
 * whose members are large enough to be split, runs by itself on all threads. The others are joined
 * in chunks of about equal cost, which are dealt out. */
#include "runtime/script/group.h"

#include "runtime/script/solve.h"

#include <stdlib.h>

enum {
    /* Listing and sorting a member takes up to some hundred cycles, so it must take many more. */
    LEAST_MEAN_CYCLES = 400,
    /* A cluster is large if it has over 1 / (this * threads) of the work. */
    LARGE_DIVISOR = 4,
    CHUNKS_PER_THREAD = 16
};

typedef struct {
    uintptr_t begin, end;
} stretch;

typedef struct {
    stretch output; /* once clusters are found, its cluster's */
    ek_family_key family;
    int64_t index; /* family.first + index is its place in the caller's order */
    int64_t work;
    int64_t chunk_end; /* in member c of the list: the member after the last of chunk c */
    bool is_large;
} member;

typedef struct {
    ek_engine *engine;
    const ek_group *group;
    ek_member_fn run_member;
    int64_t count, work;
    bool needs_scratch; /* some member may */
    member *members;
    int64_t chunks;
} dealer;

static void run_one(const dealer *deal, ek_family *family, int64_t index, const ek_cached *entry) {
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        family->call.data[operand] = (void *)family->data[operand][index];
    deal->run_member(deal->engine, &family->problem, entry ? entry->value : NULL, &family->call);
}

static void run_in_order(const dealer *deal) {
    const ek_group *const group = deal->group;
    ek_family family;
    for (int64_t number = 0, first = 0; number < group->family_count; number++) {
        first += group->describe(group->source, (ek_family_key){number, first, false}, &family);
        for (int64_t index = 0; index < family.count; index++)
            run_one(deal, &family, index, NULL);
    }
}

static void run_large_members(const dealer *deal) {
    ek_family family;
    for (const member *at = deal->members; at < deal->members + deal->count; at++)
        if (at->is_large) {
            deal->group->describe(deal->group->source, at->family, &family);
            run_one(deal, &family, at->index, NULL);
        }
}

/* The family that a thread is in. It holds on to the solution, since all threads would queue for
 * the cache's lock if they asked for it at each member. */
typedef struct {
    int64_t number;
    ek_family family;
    ek_cached *entry; /* NULL if the problem is small, or there was no memory */
} held_family;

static void let_go(held_family *held) {
    if (held->entry)
        ek_cache_release(held->entry);
    held->entry = NULL;
}

static void hold(const dealer *deal, ek_family_key key, int32_t thread, held_family *held) {
    const ek_device *const device = &deal->engine->device;
    const ek_problem *const problem = &held->family.problem;
    let_go(held);
    held->number = key.number;
    deal->group->describe(deal->group->source, key, &held->family);
    held->family.call.is_on_one_thread = true;
    held->family.call.thread = (int16_t)thread;
    if (!device->backend->host.is_small(device, problem, NULL) &&
        ek_find_solution(deal->engine, problem, true, &held->entry) != EK_OK)
        held->entry = NULL;
}

static void run_chunks(void *argument, ek_hand *hand) {
    const dealer *const deal = argument;
    const member *const all = deal->members;
    held_family held;
    bool holds = false;
    held.entry = NULL;
    for (int64_t chunk; ek_take_task(hand, &chunk);)
        for (int64_t i = chunk ? all[chunk - 1].chunk_end : 0; i < all[chunk].chunk_end; i++) {
            if (all[i].is_large)
                continue;
            if (!holds || all[i].family.number != held.number)
                hold(deal, all[i].family, hand->thread, &held);
            holds = true;
            run_one(deal, &held.family, all[i].index, held.entry);
        }
    let_go(&held);
}

static stretch stretch_of(const ek_family *family, const ek_span *spans, int operand,
                          int64_t index) {
    const uintptr_t base = (uintptr_t)family->data[operand][index];
    return (stretch){base + (uintptr_t)spans[operand].begin, base + (uintptr_t)spans[operand].end};
}

/* Counts the members and their work, and lists them if there is a list. */
static void survey(dealer *deal) {
    const ek_device *const device = &deal->engine->device;
    const ek_group *const group = deal->group;
    ek_family family;
    deal->count = deal->work = 0;
    for (int64_t number = 0, first = 0, entries; number < group->family_count;
         number++, first += entries) {
        entries = group->describe(group->source, (ek_family_key){number, first, false}, &family);
        if (family.count == 0)
            continue;
        const int64_t work = device->backend->host.estimate_work(device, &family.problem);
        deal->needs_scratch |= !device->backend->host.is_small(device, &family.problem, NULL);
        ek_span spans[EK_OPERANDS];
        ek_problem_spans(&family.problem, spans);
        for (int64_t index = 0; index < family.count && deal->members; index++)
            deal->members[deal->count + index] = (member){stretch_of(&family, spans, EK_C, index),
                                                          {number, first, family.count > 1},
                                                          index,
                                                          .work = work};
        deal->count += family.count;
        deal->work = ek_saturating_add(deal->work, ek_saturating_multiply(work, family.count));
    }
}

static int by_output(const void *left, const void *right) {
    const member *const a = left, *const b = right;
    if (a->output.begin != b->output.begin)
        return a->output.begin < b->output.begin ? -1 : 1;
    return (a->family.first + a->index > b->family.first + b->index) -
           (a->family.first + a->index < b->family.first + b->index);
}

/* Sorts the members into clusters, and chunks those. */
static void find_clusters(dealer *deal, int32_t threads) {
    const ek_device *const device = &deal->engine->device;
    member *const all = deal->members;
    bool is_sorted = true;
    for (int64_t i = 1; i < deal->count; i++)
        is_sorted &= by_output(&all[i - 1], &all[i]) < 0;
    if (!is_sorted)
        qsort(all, (size_t)deal->count, sizeof *all, by_output);
    int64_t chunk_work = 0;
    for (int64_t begin = 0, end; begin < deal->count; begin = end) {
        stretch output = all[begin].output;
        int64_t work = all[begin].work;
        for (end = begin + 1; end < deal->count && all[end].output.begin < output.end; end++) {
            output.end = all[end].output.end > output.end ? all[end].output.end : output.end;
            work = ek_saturating_add(work, all[end].work);
        }
        const bool is_large = work > deal->work / LARGE_DIVISOR / threads &&
                              device->backend->host.count_threads(device, work / (end - begin)) > 1;
        for (int64_t i = begin; i < end; i++) {
            all[i].output = output;
            all[i].is_large = is_large;
        }
        if (end - begin > 1)
            qsort(all + begin, (size_t)(end - begin), sizeof *all, by_output);
        all[deal->chunks].chunk_end = end;
        chunk_work = ek_saturating_add(chunk_work, is_large ? 0 : work);
        if (chunk_work >= deal->work / CHUNKS_PER_THREAD / threads || end == deal->count)
            deal->chunks++, chunk_work = 0;
    }
}

static bool meets_an_output(const dealer *deal, stretch input) {
    int64_t low = 0, high = deal->count; /* to find the first output that ends after it begins */
    if (input.end <= deal->members->output.begin ||
        input.begin >= deal->members[high - 1].output.end)
        return false;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (deal->members[middle].output.end > input.begin)
            high = middle;
        else
            low = middle + 1;
    }
    return deal->members[low].output.begin < input.end;
}

static bool reads_an_output(const dealer *deal) {
    const ek_group *const group = deal->group;
    ek_family family;
    for (int64_t number = 0, first = 0; number < group->family_count; number++) {
        first += group->describe(group->source, (ek_family_key){number, first, false}, &family);
        if (family.count == 0)
            continue;
        ek_span spans[EK_OPERANDS];
        ek_problem_spans(&family.problem, spans);
        for (int64_t index = 0; index < family.count; index++)
            for (int input = 0; input < family.problem.inputs; input++)
                if (meets_an_output(deal, stretch_of(&family, spans, input, index)))
                    return true;
    }
    return false;
}

/* Returns false, having run nothing, if the members have to run in order or might as well. Under
 * a bound on scratch memory, each member's plan may take all of it. */
static bool share_out(dealer *deal) {
    const ek_device *const device = &deal->engine->device;
    if (device->threads == 1)
        return false;
    survey(deal);
    const int32_t threads = device->backend->host.count_threads(device, deal->work);
    if (threads == 1 || deal->count < 2 || deal->work / deal->count < LEAST_MEAN_CYCLES ||
        (deal->needs_scratch && ek_scratch_bound(device) < INT64_MAX) ||
        !(deal->members = calloc((size_t)deal->count, sizeof *deal->members)))
        return false;
    survey(deal);
    find_clusters(deal, threads);
    if (reads_an_output(deal))
        return false;
    run_large_members(deal);
    device->backend->host.deal(device, (ek_dealing){deal->chunks, threads, 0}, run_chunks, deal);
    return true;
}

ek_status ek_run_group(ek_engine *engine, const ek_group *group, ek_member_fn run_member) {
    dealer deal = {.engine = engine, .group = group, .run_member = run_member};
    if (!share_out(&deal))
        run_in_order(&deal);
    free(deal.members);
    return EK_OK;
}
