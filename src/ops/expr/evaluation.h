/* What evaluating an expression once and calling a function share. */
#ifndef EK_OPS_EXPR_EVALUATION_H
#define EK_OPS_EXPR_EVALUATION_H

#include "compile/lower/lower.h"
#include "runtime/memory/binding.h"

/* Sets the engine. `flops` count only if ek_has_choice_of_engine(). */
ek_status ek_place_setting(ek_setting *setting, int64_t flops, void *queue);

/* The leaves and then the output, with an entry for each in both lists. */
typedef struct {
    ek_slot *slots;
    ek_region *found;
} ek_bindings;

ek_status ek_new_bindings(ek_arena *arena, const ek_graph *graph, ek_bindings *bindings);

/* Checks and binds the leaves and then the output, and sets `goes_aside`. If it succeeds,
 * ek_settle_output() must follow. */
ek_status ek_bind_setting(ek_setting *setting, void *queue, ek_bindings bindings, ek_write *write);

/* `intermediates` is memory of the engine's, of intermediate_bytes, aligned as the script wants. */
ek_status ek_evaluate_in(const ek_setting *setting, const ek_script *script, ek_bindings bindings,
                         void *intermediates, const ek_options *options);

/* The same, in `bytes` that are borrowed for this run. `is_repeated` is as for
 * ek_borrow_intermediates(). */
ek_status ek_evaluate_borrowing(const ek_setting *setting, const ek_script *script,
                                ek_bindings bindings, int64_t bytes, bool is_repeated,
                                const ek_options *options);

/* Fails if `options` has what an evaluation does not take. Replaces NULL with the defaults. */
ek_status ek_check_lazy_options(const ek_options **options);

/* Fails unless the output has the type and shape of the root. */
ek_status ek_check_output(const ek_setting *setting);

ek_status ek_resolve_shape(const ek_names *names, const ek_expr *node, ek_shape *shape);

/* What ek_expr_get_info() says of the script of a setting. */
ek_status ek_measure_setting(const ek_setting *setting, ek_arena *arena, ek_expr_info *info);

/* The same for ek_function_explain(). The plan holds the context. */
ek_status ek_explain_setting(const ek_setting *setting, ek_plan **plan);

#endif
