/* The stages of a split sum, for every back end. */
#include "backend/answer.h"

#include "base/dtype.h"
#include "problem/derived.h"

ek_status ek_begin_split(ek_arena *arena, const ek_problem *whole, ek_split *split) {
    ek_problem *partial;
    EK_TAKE(arena, partial, 1);
    *split = (ek_split){whole, partial, ek_derive_partial(whole, partial)};
    return EK_OK;
}

ek_status ek_add_split(ek_arena *arena, const ek_split *split, const ek_backend_plan *plan,
                       int64_t parts, const ek_backend_plan *total, ek_sources sources,
                       ek_answer *answer) {
    const int arrays =
        ek_add_temporary(answer, parts * split->elements * ek_size_of(split->whole->accumulator));
    ek_problem *sum;
    EK_TAKE(arena, sum, 1);
    EK_TRY(ek_derive_total(split->whole, split->partial, parts, sum));
    ek_add_stage(answer, split->partial, plan,
                 (ek_sources){{sources.of[EK_A], sources.of[EK_B], arrays}});
    ek_add_stage(answer, sum, total, (ek_sources){{arrays, arrays, sources.of[EK_C]}});
    return EK_OK;
}
