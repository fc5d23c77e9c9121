/* From a network to a sequence of planned steps, within the caller's memory limit. */
#include "ops/network/schedule.h"
#include "ops/shape.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* An order that is over the limit is sought again with less room: by this factor each time, and at
 * last with none. The attempts do not depend on the limit, so the least of them is a limit that
 * will be met. */
#define TIGHTENING 0.7
enum { MOST_ATTEMPTS = 16 };

static bool leaves_no_choice(const ek_options *options) {
    for (int i = 0; i < options->path_length; i++)
        if (options->path[i].count > 2)
            return false;
    return options->path_length > 0;
}

static ek_status schedule_within_limit(ek_tree_schedule *schedule, const ek_options *options,
                                       ek_pair *pairs) {
    const int attempts = leaves_no_choice(options) ? 1 : MOST_ATTEMPTS;
    double room = INFINITY;
    int64_t least = INT64_MAX;
    for (int attempt = 1; attempt <= attempts; attempt++) {
        EK_TRY(ek_network_order(schedule->network, options, room, schedule->poll, pairs));
        for (int sums_first = 1; sums_first >= 0; sums_first--) {
            EK_TRY(ek_schedule_pairs(schedule, pairs, sums_first));
            if (options->memory_limit == 0 || schedule->bytes <= options->memory_limit)
                return EK_OK;
            least = ek_min(least, schedule->bytes);
        }
        const double elements = (double)least / (double)ek_size_of(schedule->dtype);
        room = attempt + 1 < attempts ? TIGHTENING * fmin(room, elements) : 0;
    }
    return EK_FAIL(EK_ERROR_MEMORY,
                   "the memory limit is %" PRId64 " bytes, but %s needs %" PRId64
                   " (%s) for its intermediates",
                   options->memory_limit,
                   options->path_length ? "the path" : "the leanest order found", least,
                   ek_format_bytes(least).text);
}

static bool has_index(const ek_layout *layout, int32_t index) {
    return ek_layout_find(layout, index) < layout->rank;
}

/* The dimensions of the step that makes `result`. */
static void lower(const ek_tree_schedule *schedule, const ek_operand *result, ek_problem *problem) {
    static const ek_layout absent;
    const ek_network_index *const indices = schedule->network->indices;
    const ek_layout *const a = &schedule->operands[result->operands[0]].layout;
    const ek_layout *const b =
        result->operand_count == 2 ? &schedule->operands[result->operands[1]].layout : &absent;
    const ek_layout *const c = &result->layout;

    ek_problem_begin(problem, result->operand_count);
    for (int i = 0; i < c->rank; i++)
        ek_problem_add(problem, indices[c->indices[i]].extent, ek_stride_along(a, c->indices[i]),
                       ek_stride_along(b, c->indices[i]), c->strides[i]);
    for (int i = 0; i < a->rank; i++)
        if (!has_index(c, a->indices[i]))
            ek_problem_add_sum(problem, indices[a->indices[i]].extent, a->strides[i],
                               ek_stride_along(b, a->indices[i]));
    for (int i = 0; i < b->rank; i++)
        if (!has_index(c, b->indices[i]) && !has_index(a, b->indices[i]))
            ek_problem_add_sum(problem, indices[b->indices[i]].extent, 0, b->strides[i]);

    /* With nothing to multiply, the last step scales the output and the others do nothing. */
    if (schedule->network->empty) {
        problem->empty_sum = true;
        problem->empty_output |= result != &schedule->operands[schedule->count - 1];
    }
}

/* An operand's position in a path's list just before a step: the older ones still waiting. */
static int32_t position_of(const ek_tree_schedule *schedule, int32_t operand, int32_t result) {
    int32_t position = 0;
    for (int32_t older = 0; older < operand; older++)
        position += schedule->operands[older].consumer >= result;
    return position;
}

static ek_status plan_step(const ek_tree_schedule *schedule, int32_t number, const ek_view *output,
                           const ek_options *options, ek_step *step) {
    const ek_network *const network = schedule->network;
    const ek_operand *const result = &schedule->operands[number];
    const bool last = number == schedule->count - 1;
    EK_TRY(ek_poll_after(schedule->poll, number)); /* for position_of() */
    const ek_view intermediate = {.dtype = schedule->dtype};
    const ek_view *views[EK_OPERANDS] = {NULL, NULL, last ? output : &intermediate};
    for (int side = 0; side < 2; side++) {
        const int32_t operand = step->operands[side] = result->operands[side];
        step->positions[side] = position_of(schedule, operand, number);
        if (side < result->operand_count)
            views[side] = operand < network->inputs ? &network->views[operand] : &intermediate;
    }
    step->offset = (size_t)result->offset;
    EK_TRY(ek_step_text(schedule, number, &step->spec));

    const ek_options plain = {.context = options->context, .accumulator = options->accumulator};
    ek_problem problem;
    lower(schedule, result, &problem);
    const ek_status status =
        ek_plan_initialise(&step->plan, &problem, views, last ? options : &plain);
    if (status == EK_ERROR_OVERFLOW)
        return EK_FAIL(status, "step %d of the order: %s", number - network->inputs,
                       ek_last_error());
    return status;
}

static ek_status plan_steps(ek_tree_schedule *schedule, const ek_view *output,
                            const ek_options *options, ek_sequence **sequence) {
    const int inputs = schedule->network->inputs;
    EK_TRY(ek_schedule_lay_out(schedule, output));
    EK_TRY(ek_sequence_create(inputs, schedule->count - inputs, sequence));
    ek_status status = EK_OK;
    for (int32_t number = inputs; number < schedule->count && status == EK_OK; number++)
        status = plan_step(schedule, number, output, options, &(*sequence)->steps[number - inputs]);
    if (status == EK_OK)
        status = ek_sequence_finish(*sequence, schedule->bytes);
    if (status != EK_OK)
        ek_sequence_release(*sequence);
    return status;
}

/* Booleans stay booleans between steps: their counts in f32 could grow to Inf, and Inf * 0 is not
 * false. */
static ek_dtype intermediate_dtype(const ek_shape *result, const ek_view *output,
                                   const ek_options *options) {
    return result->dtype == EK_BOOL && output->dtype == EK_BOOL ? EK_BOOL : options->accumulator;
}

ek_status ek_network_compile(const ek_network *network, const ek_view *output,
                             const ek_options *options, ek_sequence **sequence) {
    ek_shape result;
    ek_network_shape(network, &result);
    EK_TRY(ek_check_output_shape(&result, output));

    const size_t inputs = (size_t)network->inputs;
    ek_pair *const pairs = calloc(inputs, sizeof *pairs);
    ek_tree_schedule schedule = {.network = network,
                                 .poll = &(ek_poll){options->progress, options->progress_data, 0},
                                 .dtype = intermediate_dtype(&result, output, options),
                                 .operands = calloc(3 * inputs, sizeof *schedule.operands)};
    ek_status status = pairs && schedule.operands ? schedule_within_limit(&schedule, options, pairs)
                                                  : EK_OUT_OF_MEMORY("a schedule");
    if (status == EK_OK)
        status = plan_steps(&schedule, output, options, sequence);
    free(schedule.operands);
    free(pairs);
    return status;
}
