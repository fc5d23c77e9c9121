/* A contraction planned from a spec and --sizes: what `explain` and `bench` have in common. */
#ifndef CLI_PLANNED_CASE_H
#define CLI_PLANNED_CASE_H

#include "request.h"
#include "tensor.h"

typedef struct planned_case {
    const char *spec;
    ek_context *context;
    ek_device_info device;
    bool is_managed;  /* whether the plan takes managed tensors, as it does with a GPU */
    operands tensors; /* dense and row-major, with no elements yet */
    ek_plan *plan;
    ek_plan_info info;
} planned_case;

/* Whether the plan is a sequence of steps, and not one contraction. */
static inline bool is_network(const planned_case *subject) {
    return subject->tensors.count > 2;
}

/* Plans what was asked for, hands it to `report` and frees it. */
outcome run_case(const request *asked, ek_context *context,
                 outcome (*report)(planned_case *subject, bool json));

/* The problem, its cost and its plan: as lines of text, or as members of an open JSON object. */
void print_case(const planned_case *subject);
void print_case_json(const planned_case *subject);

#define SIZES_HELP                                                                                 \
    "--sizes gives each label its extent, once. An ellipsis takes a list, as in ...=2x3,\n"        \
    "and stands for those axes in every operand that has it; ...= is no axes. The\n"               \
    "operands and the result are dense, row-major and of type --dtype (default f64).\n"

#endif
