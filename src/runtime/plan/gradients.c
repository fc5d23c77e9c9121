/* Running a plan of gradients. Its script knows its tensors by number: the inputs and the
 * cotangent, and then in the same order their environments, which are the gradients and the value.
 */
#include "runtime/options.h"
#include "runtime/plan/listing.h"

#include <einkern/gradients.h>

#include <stdlib.h>

ek_status ek_plan_run_gradients(const ek_plan *plan, const void *const *inputs,
                                const void *cotangent, void *value, void *const *gradients,
                                const ek_options *options) {
    static const bool one = true;
    EK_REQUIRE(plan);
    EK_REQUIRE(inputs);
    const ek_listing *const listing = plan->listing;
    if (!listing || listing->written == 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "this is no plan of gradients");
    ek_plan_call run;
    EK_TRY(options ? ek_check_gradient_options(options) : EK_OK);
    EK_TRY(ek_begin_plan_call(plan, options, &run));
    const void *few[12], **const tensors = listing->inputs <= EK_COUNT_OF(few)
                                               ? few
                                               : malloc((size_t)listing->inputs * sizeof *tensors);
    EK_REQUIRE_MEMORY(tensors, "the list of tensors");
    for (int32_t i = 0; i < plan->inputs; i++) {
        tensors[i] = inputs[i];
        tensors[listing->written + i] = gradients ? gradients[i] : NULL;
    }
    tensors[plan->inputs] = listing->has_unit_cotangent ? &one : cotangent;
    tensors[listing->inputs - 1] = value;
    const ek_status status = ek_run_listing(plan, tensors, NULL, &run);
    if (tensors != few)
        free(tensors);
    return status;
}
