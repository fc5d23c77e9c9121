/* `einkern explain`: how a contraction would run, and why. */
#include "commands.h"
#include "json.h"
#include "planned_case.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct explanation {
    int32_t inputs, dimension_count, comparison_count, step_count;
    ek_folded_dimension *dimensions;
    ek_comparison *comparisons;
    ek_plan_step *steps;
} explanation;

static outcome gather(const ek_plan *plan, explanation *why) {
    TRY(check(ek_plan_list_dimensions(plan, NULL, 0, &why->dimension_count)));
    TRY(check(ek_plan_list_comparisons(plan, NULL, 0, &why->comparison_count)));
    TRY(check(ek_plan_list_steps(plan, NULL, 0, &why->step_count)));
    why->steps = calloc((size_t)why->step_count, sizeof *why->steps);
    why->dimensions = calloc((size_t)why->dimension_count + 1, sizeof *why->dimensions);
    why->comparisons = calloc((size_t)why->comparison_count + 1, sizeof *why->comparisons);
    if (!why->steps || !why->dimensions || !why->comparisons)
        return FAIL(FAILED, "out of memory");
    TRY(check(ek_plan_list_steps(plan, why->steps, why->step_count, &why->step_count)));
    TRY(check(ek_plan_list_dimensions(plan, why->dimensions, why->dimension_count,
                                      &why->dimension_count)));
    return check(ek_plan_list_comparisons(plan, why->comparisons, why->comparison_count,
                                          &why->comparison_count));
}

static void print_explanation(const explanation *why) {
    for (int32_t i = 0; i < why->comparison_count; i++) {
        const ek_comparison *const step = &why->comparisons[i];
        printf("%-10s %s (%" PRId64 ") %s %s (%" PRId64 ")\n", i ? "" : "because",
               step->quantity_name, step->quantity, step->reached ? ">=" : "<",
               step->threshold_name, step->threshold);
    }
    if (why->dimension_count > 0)
        printf("\ndimension %12s %12s%s %12s\n", "extent", "stride in A",
               why->inputs > 1 ? "         in B" : "", "in result");
    for (int32_t i = 0; i < why->dimension_count; i++) {
        const ek_folded_dimension *const dimension = &why->dimensions[i];
        printf("%-9s %12" PRId64, dimension->role, dimension->extent);
        for (int32_t input = 0; input < why->inputs; input++)
            printf(" %12" PRId64, dimension->input_strides[input]);
        printf(" %12" PRId64 "\n", dimension->output_stride);
    }
}

static void print_explanation_json(const explanation *why) {
    json_open("comparisons", '[');
    for (int32_t i = 0; i < why->comparison_count; i++) {
        const ek_comparison *const step = &why->comparisons[i];
        json_open(NULL, '{');
        json_string("quantity_name", step->quantity_name);
        json_integer("quantity", step->quantity);
        json_string("threshold_name", step->threshold_name);
        json_integer("threshold", step->threshold);
        json_bool("reached", step->reached);
        json_close('}');
    }
    json_close(']');
    json_open("dimensions", '[');
    for (int32_t i = 0; i < why->dimension_count; i++) {
        const ek_folded_dimension *const dimension = &why->dimensions[i];
        json_open(NULL, '{');
        json_string("role", dimension->role);
        json_integer("extent", dimension->extent);
        json_integers("input_strides", dimension->input_strides, why->inputs);
        json_integer("output_stride", dimension->output_stride);
        json_close('}');
    }
    json_close(']');
}

/* "input 2" for an input, "step 0" for an intermediate. */
static ek_text operand_name(const explanation *why, int32_t operand) {
    ek_text name;
    if (operand < why->inputs)
        snprintf(name.text, sizeof name.text, "input %d", operand);
    else
        snprintf(name.text, sizeof name.text, "step %d", operand - why->inputs);
    return name;
}

static void print_steps(const explanation *why) {
    printf("\nstep  %-19s %8s %10s %10s  %-10s  spec\n", "operands", "FLOPs", "bytes", "result",
           "strategy");
    for (int32_t i = 0; i < why->step_count; i++) {
        const ek_plan_step *const step = &why->steps[i];
        printf("%4d  %-9s %-9s %8s %10s %10s  %-10s  %s\n", i,
               operand_name(why, step->operands[0]).text,
               step->count > 1 ? operand_name(why, step->operands[1]).text : "",
               ek_format_count(step->flops).text, ek_format_bytes(step->bytes).text,
               ek_format_bytes(step->result_bytes).text, step->strategy, step->spec);
    }
}

static void print_steps_json(const explanation *why) {
    json_open("steps", '[');
    for (const ek_plan_step *step = why->steps; step < why->steps + why->step_count; step++) {
        json_open(NULL, '{');
        json_integers("operands", (int64_t[]){step->operands[0], step->operands[1]}, step->count);
        json_integers("positions", (int64_t[]){step->positions[0], step->positions[1]},
                      step->count);
        json_string("spec", step->spec);
        json_integer("flops", step->flops);
        json_integer("bytes", step->bytes);
        json_integer("result_bytes", step->result_bytes);
        json_string("strategy", step->strategy);
        ek_plan_info info;
        if (ek_plan_get_info(step->plan, &info) == EK_OK)
            json_string("solver", info.solver);
        json_close('}');
    }
    json_close(']');
}

static outcome explain(planned_case *subject, bool json) {
    explanation why = {.inputs = subject->tensors.count};
    const outcome result = gather(subject->plan, &why);
    if (result == DONE && json) {
        json_open(NULL, '{');
        print_case_json(subject);
        if (is_network(subject))
            print_steps_json(&why);
        else
            print_explanation_json(&why);
        json_close('}');
    } else if (result == DONE) {
        print_case(subject);
        if (is_network(subject))
            print_steps(&why);
        else
            print_explanation(&why);
    }
    free(why.steps);
    free(why.dimensions);
    free(why.comparisons);
    return result;
}

static outcome run_explain(const request *asked, ek_context *context) {
    return run_case(asked, context, explain);
}

const command explain_command = {
    .name = "explain",
    .synopsis = "SPEC --sizes i=8,j=9",
    .summary = "show how a contraction would run, and why",
    .help = "Shows a contraction's folded shape, FLOPs and bytes, its strategy, and the\n"
            "comparisons with thresholds that chose it. With three or more operands it shows\n"
            "the pairwise steps and their cost. No tensor is allocated.\n\n" SIZES_HELP "\n"
            "Examples:\n"
            "  einkern explain 'abcd,ce->abed' --sizes a=32,b=32,c=64,d=48,e=64\n"
            "  einkern explain 'ij,jk,kl' --sizes i=100,j=20,k=100,l=1000 --memory-limit 100K\n"
            "  einkern explain '...ij,...jk' --sizes ...=100x8,i=4,j=4,k=4 --dtype f32\n",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .takes_sizes = true,
    .run = run_explain,
};
