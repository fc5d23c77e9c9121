/* Lists a network's steps, with the user's names for its labels. */
#include "steps.h"

#include "json.h"
#include "number.h"
#include "printable.h"

#include <math.h>
#include <stdlib.h>

/* "input 2" for an input, "step 0" for an intermediate. */
static ek_text operand_name(const planned_case *subject, int32_t operand) {
    const int32_t inputs = subject->tensors.count;
    ek_text name;
    if (operand < inputs)
        snprintf(name.text, sizeof name.text, "input %d", operand);
    else
        snprintf(name.text, sizeof name.text, "step %d", operand - inputs);
    return name;
}

/* The width of the column of steps' numbers. It grows with the network, and so do the operands'. */
static int number_width(const planned_case *subject) {
    const int digits = snprintf(NULL, 0, "%d", subject->tensors.count - 1);
    return digits > 4 ? digits : 4;
}

static int operand_width(const planned_case *subject) {
    return subject->tensors.count > 1000 ? number_width(subject) + 6 : 9;
}

static void print_heading(const planned_case *subject) {
    printf("\n%*s  %-*s", number_width(subject), "step", 2 * operand_width(subject) + 1,
           "operands");
    if (subject->info.slices > 1)
        printf(" %8s", "runs");
    if (has_only_order(subject))
        printf(" %8s %10s\n", "FLOPs", "result");
    else
        printf(" %8s %10s %10s  %-10s  spec\n", "FLOPs", "bytes", "result", "strategy");
}

static void print_step(const planned_case *subject, int32_t number, const ek_plan_step *step,
                       const char *spec) {
    const int width = operand_width(subject);
    const double log2_size = log2((double)ek_dtype_size(subject->info.accumulator));
    const ek_text result = format_large_bytes(step->result_bytes, step->log2_elements + log2_size);
    printf("%*d  %-*s %-*s", number_width(subject), number, width,
           operand_name(subject, step->operands[0]).text, width,
           step->count > 1 ? operand_name(subject, step->operands[1]).text : "");
    if (subject->info.slices > 1)
        printf(" %8s", ek_format_count(step->runs).text);
    printf(" %8s", format_large_count(step->flops, step->log2_flops).text);
    if (has_only_order(subject)) {
        printf(" %10s\n", result.text);
        return;
    }
    printf(" %10s %10s  %-10s  ", ek_format_bytes(step->bytes).text, result.text, step->strategy);
    print_escaped(stdout, spec, "");
    putchar('\n');
}

static void print_step_json(const ek_plan_step *step, const char *spec) {
    json_open(NULL, '{');
    json_integers("operands", (int64_t[]){step->operands[0], step->operands[1]}, step->count);
    json_integers("positions", (int64_t[]){step->positions[0], step->positions[1]}, step->count);
    json_string("spec", spec);
    json_integer("flops", step->flops);
    json_integer("bytes", step->bytes);
    json_integer("result_bytes", step->result_bytes);
    json_string("strategy", step->strategy);
    ek_plan_info info;
    json_string("solver",
                step->plan && ek_plan_get_info(step->plan, &info) == EK_OK ? info.solver : "");
    json_integer("runs", step->runs);
    json_measured("log2_flops", step->log2_flops);
    json_measured("log2_elements", step->log2_elements);
    json_close('}');
}

static outcome print_list(const planned_case *subject, const ek_plan_step *steps, int32_t count,
                          bool json) {
    if (json)
        json_open("steps", '[');
    else
        print_heading(subject);
    for (int32_t i = 0; i < count; i++) {
        char *const spec = equation_step_spec(&subject->labelled, steps[i].spec);
        if (!spec)
            return FAIL(FAILED, "out of memory");
        if (json)
            print_step_json(&steps[i], spec);
        else
            print_step(subject, i, &steps[i], spec);
        free(spec);
    }
    if (json)
        json_close(']');
    return DONE;
}

outcome print_steps(const planned_case *subject, bool json) {
    int32_t count;
    TRY(check(ek_plan_list_steps(subject->plan, NULL, 0, &count)));
    ek_plan_step *const steps = calloc((size_t)count + 1, sizeof *steps);
    outcome result = steps ? check(ek_plan_list_steps(subject->plan, steps, count, &count))
                           : FAIL(FAILED, "out of memory");
    if (result == DONE)
        result = print_list(subject, steps, count, json);
    free(steps);
    return result;
}
