/* Factors that are tensors. */
#include "runtime/memory/factors.h"

#include "problem/layout.h"
#include "runtime/run.h"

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

ek_status ek_protect_factor(ek_engine *engine, ek_dtype dtype, ek_region written, int which,
                            ek_call *call, void **copy) {
    ek_space *const space = engine->device.space;
    ek_device_factor *const factor = &call->factors[which];
    if (!factor->buffer)
        return EK_OK;
    dtype = factor->is_real ? ek_real_type_of(dtype) : dtype;
    ek_region found;
    EK_TRY(ek_check_region(space, EK_FACTOR, dtype,
                           (ek_region){factor->buffer, factor->offset, ek_size_of(dtype)}, &found));
    if (!ek_regions_meet(found, written))
        return EK_OK;
    ek_problem one;
    ek_problem_begin_element(&one, dtype);
    EK_TRY(ek_space_allocate(space, call->queue, found.bytes, NULL, copy));
    EK_TRY(ek_run_copy(engine, EK_A, (ek_placed){&one, factor->buffer, factor->offset},
                       (ek_placed){&one, *copy, 0}, call->queue));
    *factor = (ek_device_factor){*copy, 0, factor->is_real};
    return EK_OK;
}
