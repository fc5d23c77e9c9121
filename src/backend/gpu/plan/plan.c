/* Making a plan: from a problem to its passes. */
#include "backend/gpu/plan/route.h"

#include "base/error.h"
#include "base/hash.h"
#include "problem/derived.h"
#include "problem/routine.h"
#include "tuning/file.h"

#include <einkern/units.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ek_gpu_planner planner;
    ek_gpu_plan *plan;
    ek_gpu_pass **next; /* where the next pass is linked */
} plan_builder;

static ek_gpu_source reserve(plan_builder *builder, int64_t bytes) {
    enum { ALIGNMENT = 256 };
    const ek_gpu_source source = {true, builder->plan->scratch_bytes};
    builder->plan->scratch_bytes += ek_round_up(bytes, ALIGNMENT);
    builder->planner.scratch_bytes -= bytes;
    return source;
}

static ek_status append_pass(plan_builder *builder, const ek_gpu_source sources[EK_OPERANDS],
                             ek_gpu_pass **added) {
    ek_gpu_pass *const pass = *added = calloc(1, sizeof *pass);
    EK_REQUIRE_MEMORY(pass, "a plan");
    *builder->next = pass;
    builder->next = &pass->next;
    memcpy(pass->sources, sources, sizeof pass->sources);
    return EK_OK;
}

static int64_t count_parts(const ek_gpu_pass *pass) {
    return pass->arguments.walks[EK_WALK_SUM].partitions;
}

/* Adds the passes of a problem: one, or for a split sum a second that adds up the parts. */
static ek_status add_passes(plan_builder *builder, const ek_problem *problem,
                            const ek_gpu_source sources[EK_OPERANDS], ek_gpu_pass **first) {
    EK_TRY(append_pass(builder, sources, first));
    ek_gpu_pass *pass = *first;
    ek_gpu_arrange(&builder->planner, problem, pass);
    if (count_parts(pass) == 1)
        return EK_OK;

    /* The parts go to the scratch buffer, whose layout is not the output's. */
    ek_gpu_planner quiet = builder->planner;
    quiet.trace = NULL;
    ek_problem partial, total;
    const int64_t bytes = ek_derive_partial(problem, &partial) * ek_size_of(problem->accumulator);
    memcpy(pass->sources, sources, sizeof pass->sources);
    ek_gpu_arrange(&quiet, &partial, pass);
    const ek_gpu_source parts = pass->sources[EK_C] = reserve(builder, count_parts(pass) * bytes);
    EK_TRY(ek_derive_total(problem, &partial, count_parts(pass), &total));
    quiet.scratch_bytes = 0;
    EK_TRY(append_pass(builder, (ek_gpu_source[]){parts, parts, sources[EK_C]}, &pass));
    ek_gpu_arrange(&quiet, &total, pass);
    return EK_OK;
}

/* If an early sum is worth it and fits, adds the passes for it, and has `problem` read their result
 * in place of the input. */
static ek_status sum_input_first(plan_builder *builder, ek_problem *problem, int input,
                                 ek_gpu_source *source) {
    ek_gpu_planner *const planner = &builder->planner;
    ek_early_sum early;
    EK_TRY(ek_derive_early_sum(problem, input, &early));
    const int64_t size = ek_size_of(problem->accumulator);
    if (early.elements == 0 || early.elements > planner->scratch_bytes / size ||
        !ek_gpu_reaches(planner, GPU_PRESUM_MIN_REUSE, early.reuse))
        return EK_OK;
    const ek_gpu_source original = *source;
    *source = reserve(builder, early.elements * size);
    *problem = early.rest;
    ek_trace *const trace = planner->trace;
    planner->trace = NULL;
    EK_TRY(add_passes(builder, &early.sum, (ek_gpu_source[]){original, original, *source},
                      &(ek_gpu_pass *){NULL}));
    planner->trace = trace;
    return EK_OK;
}

static const ek_gpu_source callers[EK_OPERANDS] = {{false, EK_A}, {false, EK_B}, {false, EK_C}};

static ek_status add_reduction(plan_builder *builder, const ek_problem *problem) {
    ek_gpu_pass *first, *second;
    EK_TRY(append_pass(builder, callers, &first));
    ek_gpu_arrange_reduction(&builder->planner, problem, 0, first);
    const int64_t count = first->blocks.blocks;
    if (count == 1)
        return EK_OK;
    const ek_gpu_source tallies = first->sources[EK_C] =
        reserve(builder, count * EK_GPU_TALLY_BYTES);
    EK_TRY(append_pass(builder, (ek_gpu_source[]){tallies, tallies, callers[EK_C]}, &second));
    ek_gpu_arrange_reduction(&builder->planner, problem, count, second);
    return EK_OK;
}

/* An operand with a structure has a general stand-in in the scratch buffer. That is a pass over its
 * n^2 elements, beside a product of n^3 that then needs no kernel of its own. */
static ek_status add_structured_product(plan_builder *builder, const ek_problem *problem) {
    const int operand = problem->structure.operand;
    ek_problem general = *problem;
    general.structure = (ek_structure){0};
    const int64_t bytes =
        ek_problem_make_dense(&general, operand) * ek_size_of(problem->accumulator);
    const ek_gpu_source stand_in = reserve(builder, problem->inputs ? bytes : 0);
    ek_gpu_pass *pass;
    if (operand != EK_C) {
        EK_TRY(
            append_pass(builder, (ek_gpu_source[]){callers[operand], stand_in, stand_in}, &pass));
        ek_gpu_arrange_structure(&builder->planner, problem, &general, pass);
    }
    if (problem->inputs > 0) {
        ek_problem product = general;
        ek_gpu_source sources[EK_OPERANDS] = {callers[EK_A], callers[EK_B], callers[EK_C]};
        sources[operand] = stand_in;
        EK_TRY(ek_problem_settle(&product));
        EK_TRY(add_passes(builder, &product, sources, &pass));
        const bool is_transposed = pass->sources[EK_A].index == EK_B;
        pass->variant.skips_tiles = operand == EK_C && pass->variant.family == EK_GPU_TILED &&
                                    product.extent[EK_M] == problem->extent[EK_M] &&
                                    product.extent[EK_N] == problem->extent[EK_N];
        pass->arguments.is_upper = problem->structure.is_upper != is_transposed;
    }
    if (operand == EK_C) {
        EK_TRY(append_pass(builder, (ek_gpu_source[]){stand_in, stand_in, callers[EK_C]}, &pass));
        ek_gpu_arrange_structure(&builder->planner, problem, &general, pass);
    }
    return EK_OK;
}

static ek_status add_routine(plan_builder *builder, const ek_problem *problem) {
    builder->plan->base.strategy = builder->plan->base.solver = "routine";
    if (problem->work >= EK_ABSOLUTE_SUM)
        return add_reduction(builder, problem);
    if (problem->work == EK_CONTRACT && problem->structure.kind != EK_BANDED)
        return add_structured_product(builder, problem);
    ek_gpu_pass *pass;
    EK_TRY(append_pass(builder, callers, &pass));
    ek_gpu_arrange_routine(&builder->planner, problem, pass);
    return EK_OK;
}

static const char *strategy_of(const ek_gpu_pass *pass) {
    const ek_gpu_variant *const variant = &pass->variant;
    if (variant->inputs < 2)
        return variant->family == EK_GPU_TRANSPOSE ? "transpose" : "map-reduce";
    return count_parts(pass) > 1             ? "split-k"
           : variant->on_tensor_cores        ? "tiled-mma"
           : variant->family == EK_GPU_TILED ? "tiled"
           : variant->cooperates             ? "dot"
                                             : "batched";
}

static void describe_route(ek_gpu_plan *plan) {
    const ek_gpu_route *const route = plan->route;
    const ek_gpu_gemm *const gemm = &route->gemm;
    char *const text = plan->base.details;
    const size_t capacity = sizeof plan->base.details;
    plan->base.strategy = route->scratch_bytes > 0 ? plan->gpu->driver->permuting_strategy
                                                   : plan->gpu->driver->vendor_strategy;
    plan->base.solver = plan->gpu->driver->vendor_strategy;
    if (route->slabs.turns > 1)
        ek_append(text, capacity, "%" PRId64 " slabs of ", route->slabs.turns);
    if (route->calls.turns > 1)
        ek_append(text, capacity, "%" PRId64 " calls of ", route->calls.turns);
    if (gemm->batch > 1)
        ek_append(text, capacity, "%" PRId64 " products of ", gemm->batch);
    ek_append(text, capacity, "%" PRId64 "x%" PRId64 "x%" PRId64 " %c%c", gemm->m, gemm->n, gemm->k,
              "NT"[gemm->matrices[EK_A].is_transposed], "NT"[gemm->matrices[EK_B].is_transposed]);
    if (route->scratch_bytes > 0)
        ek_append(text, capacity, ", permutes %s%s%sin %s", route->permutes[EK_A] ? "A " : "",
                  route->permutes[EK_B] ? "B " : "", route->permutes[EK_C] ? "C " : "",
                  ek_format_bytes(route->scratch_bytes).text);
    ek_append(text, capacity, "%s", plan->settings->allows_tf32 ? ", TF32 allowed" : "");
}

static void describe_passes(ek_gpu_plan *plan, const ek_gpu_pass *pass) {
    static const char *const kernels[] = {[EK_GPU_MAP] = "map",
                                          [EK_GPU_TRANSPOSE] = "transpose",
                                          [EK_GPU_SUM] = "sum",
                                          [EK_GPU_TILED] = "tile_fma"};
    const ek_gpu_variant *const variant = &pass->variant;
    char *const text = plan->base.details;
    const size_t capacity = sizeof plan->base.details;
    plan->base.strategy = strategy_of(pass);
    plan->base.solver = variant->on_tensor_cores ? "tile_mma" : kernels[variant->family];
    ek_append(text, capacity, "%" PRId64 " blocks of %d threads", pass->blocks.blocks,
              variant->threads);
    if (variant->family == EK_GPU_TILED)
        ek_append(text, capacity, ", tile %dx%dx%d, %dx%d in %s, reads %s along k", variant->tile_m,
                  variant->tile_n, variant->tile_k, variant->register_m, variant->register_n,
                  variant->on_tensor_cores ? "a warp's tensor cores" : "registers",
                  variant->a_along_k && variant->b_along_k   ? "both inputs"
                  : variant->a_along_k || variant->b_along_k ? "one input"
                                                             : "neither input");
    if (variant->a_vector * variant->b_vector * variant->c_vector > 1)
        ek_append(text, capacity, ", vectors of %d, %d and %d", variant->a_vector,
                  variant->b_vector, variant->c_vector);
    if (variant->cooperates)
        ek_append(text, capacity, ", %d to a sum", pass->arguments.lanes);
    if (variant->wide_index)
        ek_append(text, capacity, ", 64-bit indices");
    if (pass != plan->passes)
        ek_append(text, capacity, ", after summing an input");
    if (count_parts(pass) > 1)
        ek_append(text, capacity, ", %" PRId64 " parts", count_parts(pass));
    if (plan->scratch_bytes > 0)
        ek_append(text, capacity, ", %s of scratch", ek_format_bytes(plan->scratch_bytes).text);
}

bool ek_gpu_prefers_vendor(const ek_device *device, const ek_problem *problem) {
    ek_backend_plan *plan;
    if (!((ek_gpu *)device->space)->driver->vendor_takes ||
        ek_gpu_make_plan(device, problem, &plan) != EK_OK)
        return false;
    const bool has_route = ((ek_gpu_plan *)plan)->route != NULL;
    ek_gpu_destroy_plan(plan);
    return has_route;
}

static ek_status build(plan_builder *builder) {
    ek_gpu_plan *const plan = builder->plan;
    if (ek_is_routine(&plan->problem))
        return add_routine(builder, &plan->problem);
    ek_problem problem = plan->problem;
    ek_gpu_source sources[EK_OPERANDS] = {callers[EK_A], callers[EK_B], callers[EK_C]};
    for (int input = EK_A; input <= EK_B && problem.inputs == 2; input++)
        EK_TRY(sum_input_first(builder, &problem, input, &sources[input]));
    ek_gpu_pass *main_pass;
    EK_TRY(add_passes(builder, &problem, sources, &main_pass));
    EK_TRY(ek_gpu_find_route(&builder->planner, &plan->problem, main_pass,
                             plan->settings->allows_tf32, &plan->route));
    plan->base.threads = 1;
    plan->base.is_recordable = !plan->route && !main_pass->next && plan->scratch_bytes == 0 &&
                               main_pass->blocks.blocks <= plan->pace.most_blocks.blocks;
    if (plan->route)
        describe_route(plan);
    else
        describe_passes(plan, main_pass);
    return EK_OK;
}

ek_status ek_gpu_make_plan(const ek_device *device, const ek_problem *problem,
                           ek_backend_plan **plan) {
    ek_gpu_plan *const made = calloc(1, sizeof *made);
    EK_REQUIRE_MEMORY(made, "a plan");
    made->gpu = (ek_gpu *)device->space;
    made->settings = device->state;
    ek_sizes room;
    const ek_sizes *const sizes = ek_sizes_for(&device->sizes, problem, &room);
    made->most_fused_kernels = ek_size_value(sizes, GPU_FUSED_KERNELS);
    made->pace = ek_gpu_pace_of(sizes, ek_problem_flops(problem));
    memcpy(&made->problem, problem, ek_problem_size(problem));
    plan_builder builder = {
        {sizes, &made->base.trace, ek_size_value(sizes, GPU_SCRATCH_BYTES), made->gpu},
        made,
        &made->passes};
    const ek_status status = build(&builder);
    if (status == EK_OK)
        *plan = &made->base;
    else
        ek_gpu_destroy_plan(&made->base);
    return status;
}

void ek_gpu_destroy_plan(ek_backend_plan *plan) {
    for (ek_gpu_pass *pass = ((ek_gpu_plan *)plan)->passes, *next; pass; pass = next) {
        next = pass->next;
        free(pass);
    }
    free(((ek_gpu_plan *)plan)->route);
    free(plan);
}

static uint64_t mix_pass(uint64_t hash, const ek_gpu_plan *plan, const ek_gpu_pass *pass) {
    hash = ek_mix_bytes(hash, &pass->variant, sizeof pass->variant);
    hash = ek_mix_bytes(hash, &pass->arguments, sizeof pass->arguments);
    return ek_mix(hash, (uint64_t)ek_min(pass->blocks.blocks, plan->pace.most_blocks.blocks));
}

/* The copies tell a route from the others of its problem. */
uint64_t ek_gpu_digest(const ek_backend_plan *plan) {
    const ek_gpu_plan *const own = (const ek_gpu_plan *)plan;
    uint64_t hash = 1;
    for (int operand = 0; own->route && operand < EK_OPERANDS; operand++)
        hash = mix_pass(hash, own, &own->route->copies[operand]);
    for (const ek_gpu_pass *pass = own->route ? NULL : own->passes; pass; pass = pass->next)
        hash = mix_pass(hash, own, pass);
    return hash;
}
