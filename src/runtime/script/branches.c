/* Choosing the branches. A wave is all the largest subtrees whose work is at most some grain. Of
 * the grains that are tried, it has the one that saves the most cycles:
 *
 *     saving = (the sum over its steps of work / the step's own threads)
 *              - longest branch - (all other branches) / threads
 *
 * The second line is Graham's bound on list scheduling. What is left is tried for the next wave. */
#include "runtime/script/branches.h"

#include "runtime/script/solve.h"

#include <math.h>

enum {
    MOST_ROUNDS = 8,
    CYCLES_OF_A_STEP = 200,          /* beside its arithmetic */
    LEAST_SAVING = 20000,            /* in cycles; it must repay waking the threads */
    BYTES_FOR_A_THREAD = 2 << 20,    /* the most memory that the branches add */
    CYCLES_BETWEEN_REPORTS = 1 << 25 /* a wave is split, so that a run can be stopped meanwhile */
};

/* The steps are a tree, in which a child comes before its parent. */
typedef struct node {
    ek_step *step;
    struct node *parent;
    /* The cycles of the subtree, but for what earlier waves have: on one thread, and with each step
     * on its own threads. They are infinite if it has a step that suits no branch. */
    double cycles, shared_cycles;
    int64_t offset; /* of its result, before it was in a branch */
    int32_t branch; /* in the wave that is being made, or -1 */
} node;

typedef struct {
    ek_script *script;
    const ek_finishing *how;
    node *nodes, *end;
    int64_t most_bytes; /* that the script's intermediates may grow to */
    ek_wave **next_wave;
} forest;

/* A step that keeps over half of the threads busy gains little from company. Under a bound on
 * scratch memory, steps that need any have been planned to take all of it. */
static bool suits_branch(const forest *all, const ek_step *step) {
    return step->kind == EK_STEP_PRODUCT && step->solution && !step->map &&
           step->operands[EK_C].buffer->slot == EK_INTERMEDIATE &&
           step->is_guarded == all->script->steps->is_guarded &&
           step->solution->script.threads <= all->how->threads / 2 &&
           (step->solution->script.scratch_bytes == 0 ||
            ek_scratch_bound(all->how->device) == INT64_MAX);
}

static void link_nodes(const forest *all) {
    node *at = all->nodes;
    for (ek_step *step = all->script->steps; step; step = step->next, at++) {
        const ek_buffer *const result = step->operands[EK_C].buffer;
        const bool is_read =
            result->slot == EK_INTERMEDIATE && result->last_step > at - all->nodes + 1;
        *at = (node){step, is_read ? &all->nodes[result->last_step - 1] : NULL,
                     .offset = result->offset};
    }
}

/* Returns the cycles of all that may go into a branch. */
static double weigh(const forest *all) {
    const ek_device *const device = all->how->device;
    double total = 0;
    for (node *at = all->nodes; at < all->end; at++)
        at->cycles = at->shared_cycles = 0;
    for (node *at = all->nodes; at < all->end; at++) {
        const ek_step *const step = at->step;
        if (step->is_in_branch)
            continue;
        const double own = suits_branch(all, step)
                               ? CYCLES_OF_A_STEP + (double)device->backend->host.estimate_work(
                                                        device, step->problem)
                               : INFINITY;
        at->cycles += own;
        at->shared_cycles += isinf(own) ? own : own / step->solution->script.threads;
        total += isinf(at->cycles) ? 0 : own;
        if (at->parent) {
            at->parent->cycles += at->cycles;
            at->parent->shared_cycles += at->shared_cycles;
        }
    }
    return total;
}

static bool is_root_of_branch(const node *at, double grain) {
    return !at->step->is_in_branch && at->cycles <= grain &&
           (!at->parent || at->parent->cycles > grain);
}

/* A saving of under a fifth counts as none, since results then cross between cores. */
static double saving_with(const forest *all, double grain) {
    double shared = 0, sum = 0, longest = 0;
    for (const node *at = all->nodes; at < all->end; at++)
        if (is_root_of_branch(at, grain)) {
            shared += at->shared_cycles;
            sum += at->cycles;
            longest = fmax(longest, at->cycles);
        }
    const double saving = shared - longest - (sum - longest) / all->how->threads;
    return saving > shared / 5 ? saving : 0;
}

/* Returns 0 if no wave is worth it. */
static double choose_grain(const forest *all) {
    const double total = weigh(all);
    double best = 0, most = LEAST_SAVING;
    for (int64_t share = 1; share <= 16 * (int64_t)all->how->threads; share *= 2) {
        const double grain = fmin(total / (double)share, CYCLES_BETWEEN_REPORTS);
        const double saving = saving_with(all, grain);
        best = saving > most ? grain : best;
        most = fmax(saving, most);
    }
    return best;
}

/* Returns how many branches there are. */
static int32_t number_branches(const forest *all, double grain) {
    int32_t count = 0;
    for (node *at = all->end; at-- > all->nodes;)
        at->branch = is_root_of_branch(at, grain)                     ? count++
                     : !at->step->is_in_branch && at->cycles <= grain ? at->parent->branch
                                                                      : -1;
    return count;
}

/* Places each branch's results in a region of its own, above all other intermediates. Sets *top to
 * where the last region ends. */
static ek_status place_branches(const forest *all, int32_t count, ek_arena *arena, int64_t *top) {
    struct {
        ek_buffer *results;
        int64_t begin;
    } * regions;
    EK_TAKE(arena, regions, count);
    for (const node *at = all->end; at-- > all->nodes;)
        if (at->branch >= 0) {
            ek_buffer *const result = at->step->operands[EK_C].buffer;
            result->next = regions[at->branch].results;
            regions[at->branch].results = result;
        }
    *top = all->script->intermediate_bytes;
    for (int32_t branch = 0; branch < count; branch++) {
        ek_script placed;
        EK_TRY(ek_place_intermediates(
            &(ek_builder){.script = &placed, .intermediates = regions[branch].results}, NULL));
        regions[branch].begin = ek_round_up(*top, EK_CACHE_LINE);
        *top = regions[branch].begin + placed.intermediate_bytes;
    }
    for (const node *at = all->nodes; at < all->end; at++)
        if (at->branch >= 0) {
            ek_buffer *const result = at->step->operands[EK_C].buffer;
            result->offset =
                *top <= all->most_bytes ? regions[at->branch].begin + result->offset : at->offset;
        }
    return EK_OK;
}

/* The range of a guarded step is watched by the thread that runs the wave. A branch's script claims
 * all of the run's scratch memory, so that its steps take their thread's own. */
static ek_status copy_steps(const forest *all, ek_script *branches, double *cycles) {
    const ek_finishing *const how = all->how;
    for (const node *at = all->end; at-- > all->nodes;) {
        if (at->branch < 0)
            continue;
        ek_script *const branch = &branches[at->branch];
        ek_step *copy;
        EK_TAKE(how->arena, copy, 1);
        *copy = *at->step;
        copy->is_guarded = false;
        if (copy->solution->script.threads > 1)
            EK_TRY(ek_solve(how->device, copy->problem, 1, how->arena, &copy->solution));
        copy->next = branch->steps;
        branch->steps = copy;
        branch->work += copy->work;
        branch->intermediate_bytes = INT64_MAX / 2;
        cycles[at->branch] = fmax(cycles[at->branch], at->cycles);
        at->step->is_in_branch = true;
    }
    return EK_OK;
}

static ek_status list_waves(forest *all, ek_script *branches, const double *cycles, int32_t count) {
    const ek_finishing *const how = all->how;
    for (int32_t first = 0; first < count;) {
        ek_wave *wave;
        EK_TAKE(how->arena, wave, 1);
        wave->branches = &branches[first];
        double sum = 0;
        for (; first < count && sum < 4.0 * CYCLES_BETWEEN_REPORTS * how->threads; first++) {
            sum += cycles[first];
            wave->work += wave->branches[wave->count++].work;
        }
        const int32_t deserved =
            how->device->backend->host.count_threads(how->device, (int64_t)sum);
        wave->threads = (int32_t)ek_min(ek_min(deserved, how->threads), wave->count);
        all->script->threads = (int32_t)ek_max(all->script->threads, wave->threads);
        *all->next_wave = wave;
        all->next_wave = &wave->next;
    }
    return EK_OK;
}

/* `arena` is for what the script does not keep. */
static ek_status add_waves(forest *all, ek_arena *arena) {
    ek_script *const script = all->script;
    EK_TAKE(arena, all->nodes, script->step_count);
    all->end = all->nodes + script->step_count;
    link_nodes(all);
    double grain;
    for (int round = 0; round < MOST_ROUNDS && (grain = choose_grain(all)) > 0; round++) {
        const int32_t count = number_branches(all, grain);
        int64_t top;
        EK_TRY(place_branches(all, count, arena, &top));
        if (top > all->most_bytes)
            break;
        script->scratch_bytes += top - script->intermediate_bytes;
        script->least_scratch_bytes += top - script->intermediate_bytes;
        script->intermediate_bytes = top;
        ek_script *branches;
        double *cycles;
        EK_TAKE(all->how->arena, branches, count);
        EK_TAKE(arena, cycles, count);
        EK_TRY(copy_steps(all, branches, cycles));
        EK_TRY(list_waves(all, branches, cycles, count));
    }
    return EK_OK;
}

ek_status ek_find_branches(ek_script *script, const ek_finishing *how) {
    if (how->device->space || how->threads < 2 || script->step_count < 3)
        return EK_OK;
    forest all = {script, how,
                  .most_bytes = ek_min(how->room - script->nested_bytes,
                                       script->intermediate_bytes +
                                           how->threads * (int64_t)BYTES_FOR_A_THREAD),
                  .next_wave = &script->waves};
    ek_arena arena = {0};
    const ek_status status = add_waves(&all, &arena);
    ek_arena_free(&arena);
    return status;
}
