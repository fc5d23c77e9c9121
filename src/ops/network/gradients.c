/* From a network to the script of its gradients, within its memory limit. */
#include "compile/gradients/environments.h"
#include "ops/network/compilation.h"
#include "problem/layout.h"

#include <einkern/units.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Tensors are numbered as in runtime/plan/gradients.c. */
typedef struct {
    ek_compilation work;
    const ek_network *network;
    const ek_gradient_views *views;
    ek_view cotangent;
    int32_t wanted; /* how many results */
} differentiation;

static const ek_view *tensor_view(const differentiation *all, int32_t tensor) {
    return tensor < all->network->inputs ? &all->network->views[tensor] : &all->cotangent;
}

static int tensor_name(const differentiation *all, int32_t tensor) {
    return tensor < all->network->inputs ? ek_input(tensor) : EK_COTANGENT;
}

static const ek_view *result_view(const differentiation *all, int32_t tensor) {
    return ek_result_view(all->views, all->network->inputs, tensor);
}

static ek_status check_same_shape(const ek_view *view, int name, int rank, const int64_t *shape,
                                  const char *model) {
    if (view->rank != rank)
        return EK_FAIL(EK_ERROR_SHAPE, "%s has rank %d, but %s has rank %d",
                       ek_operand_name(name).text, view->rank, model, rank);
    for (int axis = 0; axis < rank; axis++)
        if (view->shape[axis] != shape[axis])
            return EK_FAIL(EK_ERROR_SHAPE,
                           "axis %d of %s has extent %" PRId64 ", but that of %s has %" PRId64,
                           axis, ek_operand_name(name).text, view->shape[axis], model, shape[axis]);
    return EK_OK;
}

/* Gives the problem that sets all of a result to 0, which also checks its strides. */
static ek_status describe_clearing(const ek_view *view, ek_problem *problem) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view, EK_C, strides));
    ek_problem_begin(problem, 0);
    memset(problem->dtype, (int)view->dtype, sizeof problem->dtype);
    problem->accumulator = (uint8_t)ek_widened(view->dtype);
    problem->empty_sum = true;
    for (int axis = 0; axis < view->rank; axis++)
        ek_problem_add(problem, view->shape[axis], 0, 0, strides[axis]);
    return ek_problem_canonicalize(problem);
}

static ek_status check_views(differentiation *all, const ek_shape *value) {
    static const int64_t broadcast[EK_MAX_RANK];
    all->cotangent = all->views->cotangent
                         ? *all->views->cotangent
                         : ek_strided(NULL, EK_BOOL, value->rank, value->extents, broadcast);
    EK_TRY(check_same_shape(&all->cotangent, EK_COTANGENT, value->rank, value->extents,
                            "the einsum's result"));
    for (int32_t tensor = 0; tensor <= all->network->inputs; tensor++) {
        const ek_view *const result = result_view(all, tensor), *const own =
                                                                    tensor_view(all, tensor);
        const int name = ek_result_name(all->network->inputs, tensor);
        ek_problem clearing;
        if (!result)
            continue;
        all->wanted++;
        EK_TRY(check_same_shape(result, name, own->rank, own->shape,
                                name == EK_C ? "the einsum's result" : "its input"));
        EK_TRY(ek_blame(ek_operand_name(name).text, describe_clearing(result, &clearing)));
    }
    return EK_OK;
}

static bool has_diagonal(const ek_view *view, const ek_operand *operand) {
    int rank = 0;
    for (int axis = 0; axis < view->rank; axis++)
        rank += view->shape[axis] != 1;
    return rank > operand->layout.rank;
}

/* Reads a result, and clears it if no step is going to write all of it. */
static ek_status read_result(const differentiation *all, int32_t tensor, ek_builder *builder,
                             ek_operand *result) {
    const ek_view *const view = result_view(all, tensor);
    const int32_t inputs = all->network->inputs;
    if (!view)
        return EK_OK;
    EK_TRY(ek_read_operand(&all->work.tree, tensor, view, EK_C, inputs + 1 + tensor, result));
    result->is_conjugated = all->views->conjugates && tensor < inputs;
    if (!all->network->empty && !has_diagonal(view, result))
        return EK_OK;
    ek_problem *clearing;
    EK_TAKE(builder->arena, clearing, 1);
    EK_TRY(describe_clearing(view, clearing));
    ek_arena_trim(builder->arena, clearing, ek_problem_size(clearing));
    const ek_step step = ek_product_step(clearing, (ek_buffer_ref[]){[EK_C] = result->ref});
    return ek_add_step(builder, &step);
}

/* Starts the entry afresh, with a script whose steps are yet to be solved. The gradients of the
 * conjugated inputs are the conjugates of those for the conjugated cotangent, which leaves the
 * inputs as they are for the value. */
static ek_status write_script(differentiation *all, double most_kept, ek_environments_cost *cost) {
    ek_compilation *const work = &all->work;
    const int32_t inputs = all->network->inputs;
    ek_environments_request request = {&work->tree, &work->order, .most_kept = most_kept,
                                       .is_guarded = work->is_guarded, .poll = &work->poll};
    work->tree.network = all->network;
    *cost = (ek_environments_cost){0};
    EK_TRY(ek_list_afresh(work));
    ek_builder builder =
        ek_begin_script(work->tree.arena, &((ek_listing *)work->entry->value)->script);
    EK_TAKE(builder.arena, request.tensors, inputs + 1);
    EK_TAKE(builder.arena, request.environments, inputs + 1);
    for (int32_t tensor = 0; tensor <= inputs; tensor++) {
        EK_TRY(ek_read_operand(&work->tree, tensor, tensor_view(all, tensor),
                               tensor_name(all, tensor), tensor, &request.tensors[tensor]));
        EK_TRY(read_result(all, tensor, &builder, &request.environments[tensor]));
    }
    request.tensors[inputs].is_conjugated ^=
        all->views->conjugates && ek_is_complex(all->cotangent.dtype);
    EK_TRY(all->network->empty ? EK_OK : ek_add_environments(&request, &builder, cost));
    return ek_place_intermediates(&builder, &work->poll);
}

static double bytes_of_script(const differentiation *all) {
    return (double)ek_bytes_on_one_thread(&((ek_listing *)all->work.entry->value)->script);
}

/* A script that fits the limit, if its work is finite. */
typedef struct {
    ek_sliced_order order;
    double most_kept;
    ek_environments_cost cost;
} attempt;

/* Keeps less and less for the way down, until the script of the present order fits. Lowers
 * *least_bytes to what any try has needed. */
static ek_status fit_by_checkpoints(differentiation *all, attempt *found, double *least_bytes) {
    const double limit = (double)all->work.limit;
    *found = (attempt){all->work.order, .most_kept = INFINITY};
    for (;;) {
        EK_TRY(write_script(all, found->most_kept, &found->cost));
        *least_bytes = fmin(*least_bytes, bytes_of_script(all));
        if (bytes_of_script(all) <= limit)
            return EK_OK;
        if (found->most_kept == 0) {
            found->cost.work = INFINITY;
            return EK_OK;
        }
        found->most_kept =
            found->most_kept < limit / 32 ? 0 : fmin(found->most_kept / 2, limit * 0.75);
    }
}

static ek_status refuse_for_memory(differentiation *all, double least_bytes) {
    char text[256] = "";
    EK_TRY(ek_list_afresh(&all->work));
    ek_append(text, sizeof text,
              "no slices or checkpoints were found that fit the gradients into the memory limit of "
              "%" PRId64 " bytes",
              all->work.limit);
    if (least_bytes < EK_BEYOND_ANY_MEMORY)
        ek_append(text, sizeof text, ": the least that they needed was %.0f (%s)", least_bytes,
                  ek_format_bytes((int64_t)least_bytes).text);
    return ek_arena_copy_text(&all->work.entry->arena, text,
                              &((ek_listing *)all->work.entry->value)->refusal);
}

/* The order is that of the value alone. Each round slices it until its forward pass needs half as
 * much, which leaves more room to keep things. That goes on for as long as it saves work. */
static ek_status compile_within_limit(differentiation *all) {
    ek_compilation *const work = &all->work;
    attempt best = {.cost.work = INFINITY}, next;
    double least_bytes = INFINITY;
    work->request.has_one_loop = true;
    EK_TRY(ek_find_order(&work->request, &work->order));
    for (;;) {
        EK_TRY(ek_list_afresh(work));
        if (work->costs.peak > work->request.room)
            break;
        ek_listing *const listing = work->entry->value;
        EK_TRY(ek_refuse_if_too_long(work, all->wanted > 1 ? 3 : 1, listing));
        if (listing->refusal && isinf(best.cost.work))
            return EK_OK;
        if (listing->refusal)
            break;
        EK_TRY(fit_by_checkpoints(all, &next, &least_bytes));
        if (isfinite(best.cost.work) && next.cost.work >= best.cost.work)
            break;
        best = next;
        if (isfinite(best.cost.work) && !best.cost.recomputes)
            return EK_OK;
        if (work->costs.peak < 1)
            break;
        work->request.room = work->costs.peak / 2;
        EK_TRY(ek_slice_further(&work->request, &work->order));
    }
    if (isinf(best.cost.work))
        return refuse_for_memory(all, least_bytes);
    work->order = best.order;
    return write_script(all, best.most_kept, &best.cost);
}

static ek_status list_tensors(const differentiation *all, ek_arena *arena, ek_listing *listing) {
    listing->written = all->network->inputs + 1;
    listing->inputs = 2 * listing->written;
    listing->has_unit_cotangent = !all->views->cotangent;
    EK_TAKE(arena, listing->tensors, listing->inputs + 1);
    ek_slot *const output = &listing->tensors[listing->inputs].slot;
    output->residence = EK_DEVICE_MEMORY;
    for (int32_t tensor = 0; tensor < listing->written; tensor++) {
        const ek_view *const result = result_view(all, tensor);
        ek_listed_tensor *const listed = &listing->tensors[listing->written + tensor];
        EK_TRY(ek_list_tensor(tensor_view(all, tensor), tensor_name(all, tensor),
                              !all->network->empty && (!result || all->wanted > 1),
                              &listing->tensors[tensor]));
        if (!result)
            continue;
        EK_TRY(ek_list_tensor(result, ek_result_name(all->network->inputs, tensor),
                              !ek_is_empty(result), listed));
        output->residence =
            listed->slot.residence == EK_HOST_MEMORY ? EK_HOST_MEMORY : output->residence;
    }
    return EK_OK;
}

static ek_status compile(differentiation *all) {
    ek_compilation *const work = &all->work;
    if (all->network->inputs > 2 && !all->network->empty) {
        EK_TRY(compile_within_limit(all));
    } else { /* there is no order to choose, and nothing to slice */
        for (int32_t i = 0; i < all->network->inputs - 1; i++)
            work->order.pairs[i] = (ek_pair){{i ? all->network->inputs + i - 1 : 0, i + 1}};
        work->order.cut_count = 0;
        EK_TRY(write_script(all, INFINITY, &(ek_environments_cost){0}));
    }
    ek_listing *const listing = work->entry->value;
    work->entry->steps = ek_max(listing->script.step_count, listing->step_count);
    if (listing->refusal)
        return EK_OK;
    const ek_device *device;
    EK_TRY(list_tensors(all, &work->entry->arena, listing));
    EK_TRY(ek_prepare_listing(work->plan, work->limit, work->entry, &device));
    ek_list_network_totals(work->plan->context, device, "gradients", listing);
    return EK_OK;
}

ek_status ek_network_compile_gradients(const ek_network *network, const ek_gradient_views *views,
                                       const ek_plan *plan, double runs, ek_cached *entry) {
    differentiation all = {.network = network, .views = views};
    ek_shape value;
    ek_network_shape(network, &value);
    EK_TRY(check_views(&all, &value));
    ek_status status =
        ek_begin_compilation(network, plan, plan->problem->accumulator, runs, entry, &all.work);
    status = status == EK_OK ? compile(&all) : status;
    ek_arena_free(&all.work.arena);
    return status;
}
