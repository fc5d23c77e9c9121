/* Factors that are tensors. */
#include "runtime/memory/factors.h"

#include "base/error.h"

#include <string.h>

static ek_value multiplied(const ek_value *x, const ek_value *y, ek_dtype dtype) {
    const double a = ek_part_of(x, dtype, 0), b = ek_part_of(x, dtype, 1);
    const double c = ek_part_of(y, dtype, 0), d = ek_part_of(y, dtype, 1);
    /* As in the kernels, a real number leaves the parts apart. */
    return b == 0 ? ek_value_of(dtype, a * c, d == 0 ? 0 : a * d)
                  : ek_value_of(dtype, a * c - b * d, a * d + b * c);
}

ek_status ek_bind_factor(const ek_job *job, ek_engine *engine, const ek_view *view, int which,
                         ek_call *call) {
    const bool is_on_host = !engine->device.space || !(view->flags & (EK_MANAGED | EK_ON_DEVICE));
    ek_region element;
    const ek_status status =
        ek_bind_element(job, is_on_host ? &job->context->host : engine, view, &element);
    if (status != EK_OK)
        return EK_FAIL(status, "%s: %s", which == EK_ALPHA ? "alpha" : "beta", ek_last_error());
    if (!is_on_host) {
        call->factors[which] =
            (ek_device_factor){element.buffer, element.offset, !ek_is_complex(view->dtype)};
        return EK_OK;
    }
    ek_value value = {{0, 0}}, *const number = which == EK_ALPHA ? &call->alpha : &call->beta;
    memcpy(&value, element.buffer, (size_t)element.bytes);
    *number = multiplied(number, &value, job->problem->accumulator);
    return EK_OK;
}
