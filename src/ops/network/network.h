/* The front end for an einsum of three or more inputs. bind.c makes a network from a spec,
 * compile.c makes that a script within the memory limit, and einsum.c finds the script again in the
 * cache. */
#ifndef EK_OPS_NETWORK_NETWORK_H
#define EK_OPS_NETWORK_NETWORK_H

#include "compile/tree/tree.h"
#include "ops/einsum_spec.h"
#include "runtime/plan/plan.h"

#include <einkern/shape.h>

/* Call ek_network_free() whatever the status. The network points to `inputs`. */
ek_status ek_network_bind(const ek_einsum_spec *spec, const ek_view *inputs, ek_network *network);
void ek_network_free(ek_network *network);

void ek_network_shape(const ek_network *network, ek_shape *result);

/* The inputs' types promoted. */
ek_dtype ek_promote_all(int count, const ek_view *inputs);

/* Makes a cache's entry the listing of a network, for a plan that has all but that. */
ek_status ek_network_compile(const ek_network *network, const ek_view *output, const ek_plan *plan,
                             ek_cached *entry);

/* Gives the spec of the step that makes an operand, as ek_plan_step has it. */
ek_status ek_step_text(const ek_compiled_tree *tree, int32_t result, const char **text);

/* The public calls, for a spec of three or more inputs. */
ek_status ek_network_einsum(const ek_einsum_spec *spec, const ek_view *inputs,
                            const ek_view *output, const ek_options *options);
ek_status ek_network_einsum_plan(const ek_einsum_spec *spec, const ek_view *inputs,
                                 const ek_view *output, const ek_options *options, ek_plan **plan);
ek_status ek_network_einsum_shape(const ek_einsum_spec *spec, const ek_view *inputs,
                                  ek_shape *result);

#endif
