/* A contraction planned from its shapes alone: what `explain` and `bench` have in common. */
#ifndef CLI_PLANNED_CASE_H
#define CLI_PLANNED_CASE_H

#include "equation.h"
#include "request.h"

#include <string.h>

typedef struct planned_case {
    equation labelled;
    ek_context *context;
    ek_device_info device;
    bool is_managed;   /* whether the plan takes managed tensors, as it does with a GPU */
    bool is_described; /* the device is that of --machine */
    operands tensors;  /* dense and row-major, with no elements yet */
    ek_plan *plan;
    ek_plan_info info;
    int32_t sliced_count;
    ek_sliced_label sliced[EK_MAX_SLICED_LABELS];
} planned_case;

/* Whether the contraction is too large or too long to run, so that only its order was planned. */
static inline bool has_only_order(const planned_case *subject) {
    return strcmp(subject->info.strategy, "order") == 0;
}

/* Whether the plan is a sequence of steps, and not one contraction. */
static inline bool is_network(const planned_case *subject) {
    return subject->tensors.count > 2 || has_only_order(subject);
}

/* A plan that is to be described says what einsum would do, however much that would cost. */
typedef enum plan_purpose { TO_RUN, TO_DESCRIBE } plan_purpose;

/* Plans what was asked for, hands it to `report` and frees it. */
outcome run_case(const request *asked, ek_context *context, plan_purpose purpose,
                 outcome (*report)(planned_case *subject, bool json));

/* The problem, its cost and its plan: as lines of text, or as members of an open JSON object. */
void print_case(const planned_case *subject);
void print_case_json(const planned_case *subject);

#define CASE_SYNOPSIS "SPEC --sizes i=8 | FILE"

#define CASE_HELP                                                                                  \
    "--sizes gives each label of SPEC its extent, once. An ellipsis takes a list, as in\n"         \
    "...=2x3, and stands for those axes in every operand that has it; ...= is no axes.\n\n"        \
    "FILE is a network in JSON, with \"inputs\", \"output\" and \"size_dict\" as cotengra\n"       \
    "has it, or with \"format_string\" and \"shapes\". It takes no --sizes. An argument is a\n"    \
    "file if it ends in .json, holds a / or is -, for standard input.\n\n"                         \
    "The operands and the result are dense, row-major and of type --dtype (default f64).\n"

#endif
