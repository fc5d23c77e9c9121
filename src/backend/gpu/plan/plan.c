/* Answering a request: with one pass or a few, and perhaps with a route that is to be preferred. */
#include "backend/gpu/plan/route.h"

#include "problem/routine.h"
#include "tuning/file.h"

typedef struct {
    const ek_request *request;
    ek_gpu_planner planner;
    ek_answer *answer;
} responder;

static ek_status begin_plan(const ek_request *request, const ek_problem *problem,
                            ek_gpu_plan **plan) {
    EK_TAKE(request->arena, *plan, 1);
    **plan = (ek_gpu_plan){.base = {"routine", "routine", .threads = 1},
                           .gpu = (ek_gpu *)request->device->space,
                           .settings = request->device->state,
                           .problem = problem,
                           .most_fused_kernels = ek_size_value(request->sizes, GPU_FUSED_KERNELS),
                           .pace = ek_gpu_pace_of(request->sizes, ek_problem_flops(problem))};
    return EK_OK;
}

static void use_own_operands(ek_gpu_pass *pass) {
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        pass->sources[operand] = (ek_gpu_source){false, operand};
}

/* Gives a plan whose pass is yet to be arranged. */
static ek_status begin_pass(const ek_request *request, const ek_problem *problem,
                            ek_gpu_plan **plan) {
    EK_TRY(begin_plan(request, problem, plan));
    EK_TAKE(request->arena, (*plan)->pass, 1);
    use_own_operands((*plan)->pass);
    return EK_OK;
}

/* The same, as the next stage of the answer. */
static ek_status add_pass(const responder *to, ek_sources sources, ek_gpu_pass **pass) {
    ek_gpu_plan *plan;
    EK_TRY(begin_pass(to->request, to->request->problem, &plan));
    ek_add_stage(to->answer, plan->problem, &plan->base, sources);
    *pass = plan->pass;
    return EK_OK;
}

/* Adds one stage, or the two of a split sum, and gives the pass that multiplies. */
static ek_status add_contraction(const responder *to, const ek_problem *problem, ek_sources sources,
                                 ek_gpu_pass **pass) {
    ek_gpu_plan *plan;
    EK_TRY(begin_pass(to->request, problem, &plan));
    *pass = plan->pass;
    ek_gpu_arrange(&to->planner, problem, *pass);
    if (ek_gpu_parts_of(*pass) == 1) {
        ek_add_stage(to->answer, problem, &plan->base, sources);
    } else {
        /* The parts go to dense arrays, whose layout is not the output's. */
        ek_gpu_planner quiet = to->planner;
        quiet.trace = NULL;
        ek_split split;
        EK_TRY(ek_begin_split(to->request->arena, problem, &split));
        use_own_operands(*pass);
        ek_gpu_arrange(&quiet, split.partial, *pass);
        EK_TRY(ek_add_split(to->request->arena, &split, &plan->base, ek_gpu_parts_of(*pass), NULL,
                            sources, to->answer));
    }
    plan->base.is_recordable = (*pass)->blocks.blocks <= plan->pace.most_blocks.blocks;
    ek_gpu_describe(plan);
    return EK_OK;
}

/* Each block tallies a stretch of the vector. If there are several, one more joins the tallies. */
static ek_status add_reduction(const responder *to) {
    const ek_problem *const problem = to->request->problem;
    ek_gpu_pass *first, *second;
    EK_TRY(add_pass(to, EK_OWN_OPERANDS, &first));
    ek_gpu_arrange_reduction(&to->planner, problem, 0, first);
    const int64_t count = first->blocks.blocks;
    if (count == 1)
        return EK_OK;
    const int tallies = to->answer->stages[0].sources.of[EK_C] =
        ek_add_temporary(to->answer, count * EK_GPU_TALLY_BYTES);
    EK_TRY(add_pass(to, (ek_sources){{tallies, tallies, EK_C}}, &second));
    ek_gpu_arrange_reduction(&to->planner, problem, count, second);
    return EK_OK;
}

/* Adds the product of a problem that has a structure, with `general`'s layout. */
static ek_status add_general_product(const responder *to, const ek_problem *general,
                                     ek_sources sources) {
    const ek_problem *const problem = to->request->problem;
    ek_problem *product;
    ek_gpu_pass *pass;
    EK_TAKE(to->request->arena, product, 1);
    *product = *general;
    EK_TRY(ek_problem_settle(product));
    EK_TRY(add_contraction(to, product, sources, &pass));
    const bool is_transposed = pass->sources[EK_A].index == EK_B;
    pass->variant.skips_tiles = ek_has_structure(problem, EK_C) &&
                                pass->variant.family == EK_GPU_TILED &&
                                product->extent[EK_M] == problem->extent[EK_M] &&
                                product->extent[EK_N] == problem->extent[EK_N];
    pass->arguments.is_upper = problem->structure.is_upper != is_transposed;
    return EK_OK;
}

/* A general matrix stands in for the operand that has a structure. That takes a pass over its n^2
 * elements, beside a product of n^3 that then needs no kernel of its own. */
static ek_status add_structured_product(responder *to) {
    const ek_problem *const problem = to->request->problem;
    const int operand = problem->structure.operand;
    ek_problem general = *problem;
    general.structure = (ek_structure){0};
    const int64_t elements = ek_problem_make_dense(&general, operand);
    const int64_t bytes = problem->inputs ? elements * ek_size_of(problem->accumulator) : 0;
    const int stand_in = ek_add_temporary(to->answer, bytes);
    to->planner.scratch_bytes -= bytes;
    ek_gpu_pass *pass;
    if (operand != EK_C) {
        EK_TRY(add_pass(to, (ek_sources){{operand, stand_in, stand_in}}, &pass));
        ek_gpu_arrange_structure(&to->planner, problem, &general, pass);
    }
    ek_sources sources = EK_OWN_OPERANDS;
    sources.of[operand] = stand_in;
    if (problem->inputs > 0)
        EK_TRY(add_general_product(to, &general, sources));
    if (operand == EK_C) {
        EK_TRY(add_pass(to, (ek_sources){{stand_in, stand_in, EK_C}}, &pass));
        ek_gpu_arrange_structure(&to->planner, problem, &general, pass);
    }
    return EK_OK;
}

static ek_status add_routine(responder *to) {
    const ek_problem *const problem = to->request->problem;
    if (problem->work >= EK_ABSOLUTE_SUM)
        return add_reduction(to);
    if (problem->work == EK_CONTRACT && problem->structure.kind != EK_BANDED)
        return add_structured_product(to);
    ek_gpu_pass *pass;
    EK_TRY(add_pass(to, EK_OWN_OPERANDS, &pass));
    ek_gpu_arrange_routine(&to->planner, problem, pass);
    return EK_OK;
}

ek_status ek_gpu_make_plan(const ek_request *request, ek_answer *answer) {
    const ek_gpu_settings *const settings = request->device->state;
    responder to = {
        request,
        {request->sizes, request->trace, request->room, (const ek_gpu *)request->device->space},
        answer};
    if (ek_is_routine(request->problem))
        return add_routine(&to);
    ek_gpu_pass *in_place;
    ek_gpu_route *route;
    EK_TRY(add_contraction(&to, request->problem, EK_OWN_OPERANDS, &in_place));
    EK_TRY(ek_gpu_find_route(&to.planner, request->problem, in_place, settings->allows_tf32,
                             request->arena, &route));
    if (!route)
        return EK_OK;
    ek_gpu_plan *plan;
    EK_TRY(begin_plan(request, request->problem, &plan));
    plan->route = route;
    ek_gpu_describe(plan);
    answer->preferred = &plan->base;
    return EK_OK;
}

bool ek_gpu_prefers_vendor(const ek_device *device, const ek_problem *problem) {
    if (!((ek_gpu *)device->space)->driver->vendor_takes)
        return false;
    ek_sizes overridden;
    ek_arena arena = {0};
    const ek_request request = {device, problem, ek_sizes_for(&device->sizes, problem, &overridden),
                                .room = ek_size_value(&device->sizes, GPU_SCRATCH_BYTES),
                                .arena = &arena};
    ek_answer answer = {0};
    const bool has_route = ek_gpu_make_plan(&request, &answer) == EK_OK && answer.preferred;
    ek_arena_free(&arena);
    return has_route;
}
