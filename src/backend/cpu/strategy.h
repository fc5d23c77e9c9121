/* The first choices about a problem: how much work it is, and which index runs along the vectors.
 */
#ifndef EK_BACKEND_CPU_STRATEGY_H
#define EK_BACKEND_CPU_STRATEGY_H

#include "backend/cpu/isa.h"

/* Named for the kernels in isa.h. Their lanes run along N, K and the batch. */
typedef enum { EK_FORM_OUTER, EK_FORM_DOT, EK_FORM_LANES } ek_form;

/* What all planning looks at. */
typedef struct {
    const ek_sizes *sizes;
    const ek_isa *isa;
    ek_trace *trace; /* may be NULL */
} ek_planner;

static inline int64_t ek_planner_size(const ek_planner *planner, int index) {
    return ek_size_value(planner->sizes, index);
}

bool ek_planner_reaches(const ek_planner *planner, int threshold, int64_t quantity);

/* The cycles that one core needs, at two vector multiply-adds a cycle and then 16 bytes a cycle. */
int64_t ek_estimate_work(const ek_isa *isa, const ek_problem *problem);

ek_form ek_choose_form(const ek_planner *planner, const ek_problem *problem);

/* The dimension with an operand's smallest stride, or -1 if the operand is one element. */
int ek_innermost(const ek_problem *problem, int operand);

/* For the outer form: whether vectors should run along M instead, so that A and B change places. */
bool ek_prefers_m(const ek_isa *isa, const ek_problem *problem);

#endif
