/* `einkern explain`: how a contraction would run, and why. */
#include "commands.h"
#include "json.h"
#include "planned_case.h"
#include "steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct explanation {
    int32_t inputs, dimension_count, comparison_count;
    ek_folded_dimension *dimensions;
    ek_comparison *comparisons;
} explanation;

static outcome gather(const ek_plan *plan, explanation *why) {
    TRY(check(ek_plan_list_dimensions(plan, NULL, 0, &why->dimension_count)));
    TRY(check(ek_plan_list_comparisons(plan, NULL, 0, &why->comparison_count)));
    why->dimensions = calloc((size_t)why->dimension_count + 1, sizeof *why->dimensions);
    why->comparisons = calloc((size_t)why->comparison_count + 1, sizeof *why->comparisons);
    if (!why->dimensions || !why->comparisons)
        return FAIL(FAILED, "out of memory");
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

static outcome print_reasons(const planned_case *subject, bool json) {
    explanation why = {.inputs = subject->tensors.count};
    const outcome result = gather(subject->plan, &why);
    if (result == DONE && json)
        print_explanation_json(&why);
    else if (result == DONE)
        print_explanation(&why);
    free(why.dimensions);
    free(why.comparisons);
    return result;
}

static outcome explain(planned_case *subject, bool json) {
    if (json) {
        json_open(NULL, '{');
        print_case_json(subject);
    } else {
        print_case(subject);
    }
    TRY(is_network(subject) ? print_steps(subject, json) : print_reasons(subject, json));
    if (json)
        json_close('}');
    return DONE;
}

static outcome run_explain(const request *asked, ek_context *context) {
    return run_case(asked, context, TO_DESCRIBE, explain);
}

const command explain_command = {
    .name = "explain",
    .synopsis = CASE_SYNOPSIS,
    .summary = "show how a contraction would run, and why",
    .help = "Shows a contraction's folded shape, FLOPs and bytes, its strategy, and the\n"
            "comparisons with thresholds that chose it. With three or more operands it shows\n"
            "the pairwise steps, their cost and any slices, even of a network that is too large\n"
            "to run. No tensor is allocated.\n\n" CASE_HELP "\n"
            "Examples:\n"
            "  einkern explain 'abcd,ce->abed' --sizes a=32,b=32,c=64,d=48,e=64\n"
            "  einkern explain 'ij,jk,kl' --sizes i=100,j=20,k=100,l=1000 --memory-limit 100K\n"
            "  einkern explain '...ij,...jk' --sizes ...=100x8,i=4,j=4,k=4 --dtype f32\n"
            "  einkern explain 'ij,jk' --sizes i=8000,j=8000,k=8000 --machine epyc-192\n"
            "  einkern explain network.json --effort 10 --minimize flops --json\n",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .takes_sizes = true,
    .run = run_explain,
};
