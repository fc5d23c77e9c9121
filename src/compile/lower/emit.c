/* From a pending value to the steps that write it. */
#include "compile/lower/lowering.h"

#include <string.h>

/* The windows of one step: as a map numbers them, and then the factors. */
enum { FACTORS = EK_MAP_OPERANDS, SIDES = FACTORS + 2 };

typedef struct {
    int64_t extent, stride[SIDES];
} dimension;

typedef struct {
    ek_window windows[SIDES]; /* those that it lacks have no buffer */
    int rank, output_rank;
    dimension *dimensions; /* as in a map */
} pass;

static uint64_t sort_key(const dimension *of) {
    const int64_t *const stride = of->stride;
    return stride[EK_MAP_OUTPUT]
               ? (uint64_t)stride[EK_MAP_OUTPUT]
               : (UINT64_C(1) << 63) + (uint64_t)(ek_abs(stride[0] ? stride[0] : INT64_MAX));
}

static void insert(pass *made, dimension added) {
    for (int side = 0, turns = added.stride[EK_MAP_OUTPUT] < 0; side < SIDES && turns; side++) {
        made->windows[side].offset += added.stride[side] * (added.extent - 1);
        added.stride[side] = -added.stride[side];
    }
    int place = made->rank++;
    for (; place > 0 && sort_key(&added) < sort_key(&made->dimensions[place - 1]); place--)
        made->dimensions[place] = made->dimensions[place - 1];
    made->dimensions[place] = added;
}

static void fold(pass *made) {
    int rank = 0;
    for (const dimension *next = made->dimensions; next < made->dimensions + made->rank; next++) {
        dimension *const inner = &made->dimensions[ek_max(rank - 1, 0)];
        bool continues = rank > 0;
        for (int side = 0; side < SIDES && continues; side++)
            continues = next->stride[side] == inner->stride[side] * inner->extent;
        if (continues && inner->extent <= INT64_MAX / next->extent) {
            inner->extent *= next->extent;
        } else {
            made->output_rank += next->stride[EK_MAP_OUTPUT] != 0;
            made->dimensions[rank++] = *next;
        }
    }
    made->rank = rank;
}

static ek_status lay_out(ek_lowering *lowering, const ek_pending *value, ek_window target,
                         pass *made) {
    *made = (pass){.windows[EK_MAP_OUTPUT] = target};
    for (int load = 0; value->fusion && load < value->fusion->program.loads; load++) {
        made->windows[load] = value->fusion->loads[load];
        EK_TRY(ek_unpack(lowering, &made->windows[load]));
    }
    const bool swaps = value->factor_count == 2 && value->factors[0].buffer->packed;
    for (int i = 0; i < value->factor_count; i++)
        made->windows[FACTORS + i] = value->factors[i ^ swaps];
    EK_TAKE(lowering->arena, made->dimensions, value->index_count);
    for (int index = 0; index < value->index_count; index++) {
        dimension added = {value->extents[index], {0}};
        bool counts = index >= value->rank;
        for (int side = 0; side < SIDES; side++) {
            const bool has_it =
                made->windows[side].buffer && (side != EK_MAP_OUTPUT || index < value->rank);
            added.stride[side] = has_it ? made->windows[side].strides[index] : 0;
            counts |= added.stride[side] != 0;
        }
        if (counts && added.extent > 1)
            insert(made, added);
    }
    fold(made);
    return EK_OK;
}

static ek_buffer_ref ref_of(ek_lowering *lowering, const ek_window *window) {
    if (window->buffer)
        window->buffer->last_step = lowering->script->info.passes;
    return (ek_buffer_ref){window->buffer, window->offset * ek_size_of(window->dtype)};
}

/* Problems that are alike, as in the layers of a model, share a plan. */
static ek_status give_plan(ek_lowering *lowering, ek_script_step *step) {
    const ek_backend *const backend = lowering->device->backend;
    const int kept = (int)ek_min(lowering->planned_count, EK_COUNT_OF(lowering->planned));
    for (int i = 0; i < kept; i++)
        if (memcmp(lowering->planned[i]->problem, step->problem, ek_problem_size(step->problem)) ==
            0) {
            step->plan = lowering->planned[i]->plan;
            return EK_OK;
        }
    size_t bytes = backend->plan_bytes;
    ek_backend_plan *const plan = ek_arena_take(lowering->arena, bytes);
    EK_REQUIRE_MEMORY(plan, "a plan");
    EK_TRY(backend->plan_in(lowering->device, step->problem, plan, &bytes));
    ek_arena_trim(lowering->arena, plan, bytes);
    step->plan = plan;
    lowering->planned[lowering->planned_count++ % EK_COUNT_OF(lowering->planned)] = step;
    if (plan->workspace_bytes > lowering->script->workspace_bytes)
        lowering->script->workspace_bytes = plan->workspace_bytes;
    return EK_OK;
}

static ek_status add_step(ek_lowering *lowering, const pass *made, const ek_problem *problem,
                          const ek_map *map) {
    ek_script_step *step;
    EK_TAKE(lowering->arena, step, 1);
    *step = (ek_script_step){.problem = problem,
                             .map = map,
                             .operands = {ref_of(lowering, &made->windows[FACTORS]),
                                          ref_of(lowering, &made->windows[FACTORS + 1]),
                                          ref_of(lowering, &made->windows[EK_MAP_OUTPUT])}};
    for (int load = 0; load < EK_MAP_LOADS; load++)
        step->loads[load] = ref_of(lowering, &made->windows[load]);
    const bool computes = problem && (problem->inputs == 2 || problem->extent[EK_K] > 1);
    step->flops =
        ek_saturating_add(computes ? ek_problem_flops(problem) : 0, map ? ek_map_flops(map) : 0);
    ek_expr_info *const info = &lowering->script->info;
    info->flops = ek_saturating_add(info->flops, step->flops);
    info->passes++;
    *lowering->next_step = step;
    lowering->next_step = &step->next;
    return problem && lowering->setting->has_own_plans && lowering->device->backend->plan_in
               ? give_plan(lowering, step)
               : EK_OK;
}

/* A last cast is left to the store, if that converts in the same way. */
static ek_program trim(const ek_fusion *fusion, ek_dtype output) {
    ek_program program = fusion->program;
    ek_instruction *const last = &program.instructions[program.length - 1];
    program.output_dtype = (uint8_t)output;
    if (last->code == EK_OP_CAST && last->dtype == output && !program.reduction &&
        (!ek_is_complex(last[-1].dtype) || ek_is_complex(output))) {
        *last = (ek_instruction){0};
        program.length--;
    }
    return program;
}

/* An epilogue has only the dimensions of the output. */
static ek_status make_map(ek_lowering *lowering, const ek_fusion *fusion, const pass *made,
                          int rank, ek_map **map) {
    ek_map *own;
    EK_TAKE(lowering->arena, own, 1);
    own->program = trim(fusion, made->windows[EK_MAP_OUTPUT].dtype);
    memcpy(own->constants, fusion->constants, sizeof own->constants);
    own->parts = 1;
    own->rank = rank;
    own->output_rank = made->output_rank;
    own->program.reduction = rank > made->output_rank ? own->program.reduction : 0;
    for (int d = 0; d < rank; d++) {
        own->dimensions[d].extent = made->dimensions[d].extent;
        memcpy(own->dimensions[d].stride, made->dimensions[d].stride,
               sizeof own->dimensions[d].stride);
    }
    if (ek_map_volume(own, 0, rank) >> 61)
        return EK_FAIL(EK_ERROR_OVERFLOW, "the extents multiply to more than 2^61");
    ek_allocate_registers(own);
    *map = own;
    return EK_OK;
}

static ek_status new_buffer(ek_lowering *lowering, int64_t elements, ek_window *window) {
    EK_TAKE(lowering->arena, window->buffer, 1);
    window->buffer->slot = EK_IN_SCRATCH;
    window->buffer->bytes = ek_saturating_multiply(elements, ek_size_of(window->dtype));
    return window->buffer->bytes >> 57
               ? EK_FAIL(EK_ERROR_MEMORY, "an intermediate result is larger than any memory")
               : EK_OK;
}

ek_status ek_new_window(ek_lowering *lowering, const ek_pending *value, const int64_t *order,
                        ek_dtype dtype, ek_window *window) {
    *window = (ek_window){.dtype = dtype};
    EK_TAKE(lowering->arena, window->strides, value->index_count);
    for (int64_t elements = 1;;) {
        int next = -1;
        for (int axis = value->rank - 1; axis >= 0; axis--)
            if (order[axis] && value->extents[axis] > 1 && !window->strides[axis] &&
                (next < 0 || ek_abs(order[axis]) < ek_abs(order[next])))
                next = axis;
        if (next < 0)
            return new_buffer(lowering, elements, window);
        window->strides[next] = elements;
        elements = ek_saturating_multiply(elements, value->extents[next]);
    }
}

static ek_status emit_copy(ek_lowering *lowering, const ek_pending *model, int rank, ek_window from,
                           ek_window to) {
    return ek_emit(lowering,
                   &(ek_pending){from.dtype, rank, rank, model->extents, model->order, 1, &from,
                                 from.dtype, NULL},
                   to);
}

/* The parts of a reduction go to memory of their own, and a second map reduces them. */
static ek_status emit_in_parts(ek_lowering *lowering, pass *made, ek_map *first) {
    pass total = {.windows = {{.dtype = ek_result_dtype(&first->program)}},
                  .rank = made->output_rank + 1,
                  .output_rank = made->output_rank,
                  .dimensions = made->dimensions};
    total.windows[EK_MAP_OUTPUT] = made->windows[EK_MAP_OUTPUT];
    first->program.output_dtype = (uint8_t)total.windows[0].dtype;
    first->part_stride = 1;
    for (int d = 0; d < total.rank; d++) {
        dimension *const at = &total.dimensions[d];
        *at = (dimension){d < total.output_rank ? at->extent : first->parts,
                          {first->part_stride, [EK_MAP_OUTPUT] = at->stride[EK_MAP_OUTPUT]}};
        if (d < total.output_rank) {
            first->dimensions[d].stride[EK_MAP_OUTPUT] = first->part_stride;
            first->part_stride *= at->extent;
        }
    }
    EK_TRY(new_buffer(lowering, first->parts * first->part_stride, &total.windows[0]));
    made->windows[EK_MAP_OUTPUT] = total.windows[0];
    EK_TRY(add_step(lowering, made, NULL, first));
    ek_fusion fusion = {.program.reduction = first->program.reduction};
    ek_add_load(&fusion, total.windows[0], 0);
    ek_map *second;
    EK_TRY(make_map(lowering, &fusion, &total, total.rank, &second));
    return add_step(lowering, &total, NULL, second);
}

/* With too many dimensions for a map, everything is copied to one layout, in which they fold. */
static ek_status emit_densely(ek_lowering *lowering, const ek_pending *value, ek_window target) {
    ek_pending dense = *value, all = *value;
    EK_TAKE(lowering->arena, dense.fusion, 1);
    *dense.fusion = *value->fusion;
    all.rank = all.index_count;
    EK_TAKE(lowering->arena, all.order, all.rank);
    for (int index = 0; index < all.rank; index++)
        all.order[index] = index >= value->rank || target.strides[index] ? all.rank - index : 0;
    for (int load = 0; load < value->fusion->program.loads; load++) {
        const ek_window from = value->fusion->loads[load];
        EK_TRY(ek_new_window(lowering, &all, all.order, from.dtype, &dense.fusion->loads[load]));
        EK_TRY(emit_copy(lowering, &all, all.rank, from, dense.fusion->loads[load]));
    }
    ek_window result;
    EK_TRY(ek_new_window(lowering, value, all.order, target.dtype, &result));
    EK_TRY(ek_emit(lowering, &dense, result));
    return emit_copy(lowering, value, value->rank, result, target);
}

static ek_status emit_map(ek_lowering *lowering, const ek_pending *value, ek_window target) {
    const ek_program program = trim(value->fusion, target.dtype);
    if (program.length == 1 && program.loads == 1 && !program.reduction)
        return emit_copy(lowering, value, value->rank, value->fusion->loads[0], target);
    pass made;
    EK_TRY(lay_out(lowering, value, target, &made));
    if (made.rank > EK_MAP_RANK)
        return emit_densely(lowering, value, target);
    ek_map *map;
    EK_TRY(make_map(lowering, value->fusion, &made, made.rank, &map));
    if (map->program.reduction)
        map->parts = lowering->device->backend->count_parts(lowering->device, map);
    return map->parts > 1 ? emit_in_parts(lowering, &made, map)
                          : add_step(lowering, &made, NULL, map);
}

/* The product is stored, and the program loads it. */
static ek_status emit_apart(ek_lowering *lowering, const ek_pending *value, ek_window target) {
    ek_pending product = *value, rest = *value;
    product.fusion = NULL;
    ek_window sums;
    EK_TRY(ek_new_window(lowering, value, target.strides, ek_widened(value->product_dtype), &sums));
    EK_TRY(ek_emit(lowering, &product, sums));
    rest.factor_count = 0;
    rest.index_count = rest.rank;
    EK_TAKE(lowering->arena, rest.fusion, 1);
    *rest.fusion = *value->fusion;
    ek_program *const program = &rest.fusion->program;
    for (ek_instruction *at = program->instructions; at < program->instructions + program->length;
         at++)
        if (at->code == EK_OP_SUMS)
            *at = (ek_instruction){EK_OP_LOAD, at->dtype, {program->loads}};
    rest.fusion->loads[program->loads++] = sums;
    return emit_map(lowering, &rest, target);
}

/* A back end finds an element's place in the map from its offset in the output. */
static bool can_be_epilogue(const pass *made) {
    int64_t span = 0;
    for (const dimension *at = made->dimensions; at < made->dimensions + made->output_rank; at++) {
        if (at->stride[EK_MAP_OUTPUT] <= span)
            return false;
        span += at->stride[EK_MAP_OUTPUT] * (at->extent - 1);
    }
    return made->output_rank <= EK_MAP_RANK;
}

static ek_status make_problem(const ek_pending *value, const pass *made, bool has_epilogue,
                              ek_problem *problem) {
    const ek_dtype accumulator = ek_widened(value->product_dtype),
                   output = made->windows[EK_MAP_OUTPUT].dtype;
    const bool has_room = ek_size_of(output) == ek_size_of(accumulator) &&
                          ek_alignment_of(output) == ek_alignment_of(accumulator);
    ek_problem_begin(problem, value->factor_count);
    for (int input = EK_A; input <= EK_B; input++) {
        const ek_window *const factor =
            &made->windows[FACTORS + ek_min(input, value->factor_count - 1)];
        problem->dtype[input] = (uint8_t)factor->dtype;
        problem->conjugate[input] = factor->is_conjugated && input < value->factor_count;
    }
    problem->dtype[EK_C] = (uint8_t)(has_epilogue && has_room ? accumulator : output);
    problem->accumulator = (uint8_t)accumulator;
    problem->has_epilogue = has_epilogue;
    for (const dimension *at = made->dimensions; at < made->dimensions + made->rank; at++)
        ek_problem_add(problem, at->extent, at->stride[FACTORS], at->stride[FACTORS + 1],
                       at->stride[EK_MAP_OUTPUT]);
    return ek_problem_canonicalize(problem);
}

static ek_status emit_product(ek_lowering *lowering, const ek_pending *value, ek_window target) {
    const bool has_epilogue = value->fusion && trim(value->fusion, target.dtype).length > 1;
    const ek_backend *const backend = lowering->device->backend;
    pass made;
    ek_problem *problem;
    EK_TRY(lay_out(lowering, value, target, &made));
    EK_TAKE(lowering->arena, problem, 1);
    if (has_epilogue && backend->declines_epilogue) {
        made.windows[EK_MAP_OUTPUT].dtype = ek_widened(value->product_dtype);
        EK_TRY(make_problem(value, &made, false, problem));
        if (backend->declines_epilogue(lowering->device, problem))
            return emit_apart(lowering, value, target);
        made.windows[EK_MAP_OUTPUT].dtype = target.dtype;
    }
    if (has_epilogue && !can_be_epilogue(&made))
        return emit_apart(lowering, value, target);
    EK_TRY(make_problem(value, &made, has_epilogue, problem));
    EK_TRY(ek_unpack(lowering, &made.windows[FACTORS]));
    if (value->factor_count == 2 && !ek_use_packed(lowering, problem, &made.windows[FACTORS + 1]))
        EK_TRY(ek_unpack(lowering, &made.windows[FACTORS + 1]));
    ek_map *map = NULL;
    if (has_epilogue)
        EK_TRY(make_map(lowering, value->fusion, &made, made.output_rank, &map));
    return add_step(lowering, &made, problem, map);
}

ek_status ek_emit(ek_lowering *lowering, const ek_pending *value, ek_window target) {
    EK_TRY(ek_shorten_chain(lowering, &value));
    return value->factor_count > 0 ? emit_product(lowering, value, target)
                                   : emit_map(lowering, value, target);
}

static bool reads_along(const ek_pending *value, int axis) {
    bool moves = false;
    for (int i = 0; i < value->factor_count; i++)
        moves |= value->factors[i].strides[axis] != 0;
    for (int load = 0; value->fusion && load < value->fusion->program.loads; load++)
        moves |= value->fusion->loads[load].strides[axis] != 0;
    return moves;
}

/* An axis along which nothing moves stays a broadcast, unless the order is prescribed. */
ek_status ek_store(ek_lowering *lowering, const ek_pending **value, bool is_row_major) {
    const ek_pending *const from = *value;
    ek_pending *stored;
    EK_TRY(ek_value_like(lowering, from, &stored));
    stored->index_count = stored->rank;
    EK_TAKE(lowering->arena, stored->order, from->rank);
    for (int axis = 0; axis < from->rank; axis++)
        stored->order[axis] = is_row_major               ? from->rank - axis
                              : !reads_along(from, axis) ? 0
                              : from->order[axis]        ? from->order[axis]
                                                         : INT64_MAX;
    ek_window window;
    EK_TRY(ek_new_window(lowering, from, stored->order, from->dtype, &window));
    EK_TRY(ek_emit(lowering, from, window));
    stored->order = window.strides;
    *value = stored;
    return ek_give_factor(lowering, stored, window);
}

ek_status ek_store_check(ek_lowering *lowering, const ek_pending **count) {
    ek_script_step *const *const added = lowering->next_step;
    EK_TRY(ek_store(lowering, count, false));
    for (ek_script_step *step = *added; step; step = step->next)
        step->counts_negative_exponents = !step->next;
    return EK_OK;
}
