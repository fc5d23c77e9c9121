/* Choosing between the host and the accelerator. On the host, the CPU's own thresholds then choose
 * between the stack, one thread and more. */
#include "runtime/memory/placement.h"

#include "base/error.h"
#include "runtime/memory/tensor.h"
#include "runtime/watch.h"

enum { RESIDENT_MIN_BYTES, DEVICE_MIN_FLOPS, DEVICE_MIN_INTENSITY, SIZES };

/* The defaults are multiples of the host's cores. Each does some 50 FLOPs in a nanosecond, in which
 * the bus moves some 10 bytes, and a launch and a wait take some 20 microseconds. Both figures have
 * a margin of two or more in favour of the host. */
static const ek_size sizes[SIZES] = {
    [RESIDENT_MIN_BYTES] = {"auto.resident.min_bytes",
                            "Run on the device, whatever the work, if that saves transfers",
                            EK_COMPARED("bytes fewer to transfer if on the device"),
                            EK_DEFAULT(1, EK_ONE)},
    [DEVICE_MIN_FLOPS] = {"auto.device.min_flops", "Consider the device for this much work",
                          EK_COMPARED("FLOPs"), EK_DEFAULT(4e6, EK_COMPUTE_UNITS),
                          EK_AFTER(sizes[RESIDENT_MIN_BYTES], false)},
    [DEVICE_MIN_INTENSITY] = {"auto.device.min_intensity",
                              "Use the device if the work repays the transfers",
                              EK_COMPARED("FLOPs for each further byte to transfer"),
                              EK_DEFAULT(12, EK_COMPUTE_UNITS),
                              EK_AFTER(sizes[DEVICE_MIN_FLOPS], true)},
};

const ek_size_table ek_placement_sizes = {sizes, SIZES};

ek_status ek_check_dtype_set(const ek_device *device, uint32_t dtypes) {
    EK_TRY(ek_check_built(dtypes));
    const uint32_t missing = dtypes & ~device->info.dtypes & EK_ALL_DTYPES;
    if (!missing)
        return EK_OK;
    return EK_FAIL(EK_ERROR_UNSUPPORTED, "the %s device %s does not support %s",
                   device->info.backend, device->info.name,
                   ek_dtype_name((ek_dtype)__builtin_ctz(missing)));
}

ek_status ek_check_dtypes(const ek_device *device, const ek_problem *problem) {
    return ek_check_dtype_set(device, ek_problem_dtypes(problem));
}

static void add_bytes(int64_t *total, int64_t bytes) {
    *total = ek_saturating_add(*total, bytes);
}

static void weigh_operand(const ek_job *job, int operand, ek_demand *demand) {
    const ek_device *const device = &job->context->accelerator.device;
    const bool is_read = ek_is_read(job->problem, job->call, operand);
    const ek_residence residence = job->where->residence[operand];
    const ek_tensor *const tensor =
        residence == EK_MANAGED_TENSOR ? job->call->data[operand] : NULL;
    const int64_t bytes = tensor
                              ? tensor->storage->bytes
                              : ek_saturating_multiply(ek_problem_elements(job->problem, operand),
                                                       ek_size_of(job->problem->dtype[operand]));
    demand->needs_device |= residence == EK_DEVICE_MEMORY;
    demand->needs_host |= bytes > device->info.largest_buffer_bytes;
    if (residence == EK_DEVICE_MEMORY || residence == EK_CONSTANT)
        return;
    if (!tensor) {
        add_bytes(&demand->bytes_if_on_device, is_read ? bytes : 0);
        add_bytes(&demand->bytes_if_on_device, ek_is_written(job->problem, operand) ? bytes : 0);
    } else if (is_read || ek_problem_elements(job->problem, EK_C) <
                              bytes / ek_size_of(job->problem->dtype[EK_C])) {
        if (ek_storage_state(tensor->storage, NULL) != EK_CURRENT)
            add_bytes(&demand->bytes_if_on_host, bytes);
        if (ek_storage_state(tensor->storage, device->space) != EK_CURRENT)
            add_bytes(&demand->bytes_if_on_device, bytes);
    }
}

void ek_weigh_job(const ek_job *job, unsigned operands, ek_demand *demand) {
    if (!ek_has_choice_of_engine(job->context))
        return;
    demand->flops = ek_saturating_add(demand->flops, ek_problem_flops(job->problem));
    demand->needs_device |= job->queue != NULL;
    demand->needs_host |= (ek_problem_dtypes(job->problem) &
                           ~job->context->accelerator.device.info.dtypes & EK_ALL_DTYPES) != 0;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (operands >> operand & 1 && ek_has_operand(job->problem, operand))
            weigh_operand(job, operand, demand);
}

ek_engine *ek_choose_engine(ek_context *context, const ek_demand *demand, ek_trace *trace) {
    if (!ek_has_choice_of_engine(context) || demand->needs_device)
        return ek_main_engine(context);
    ek_trace logged;
    logged.count = 0;
    trace = !trace && context->host.is_logged ? &logged : trace;
    const ek_sizes *const own = &context->placement_sizes;
    const int64_t further_bytes = demand->bytes_if_on_device - demand->bytes_if_on_host;
    const bool on_device =
        !demand->needs_host &&
        (ek_reaches(own, RESIDENT_MIN_BYTES, ek_max(-further_bytes, 0), trace) ||
         (ek_reaches(own, DEVICE_MIN_FLOPS, demand->flops, trace) &&
          ek_reaches(own, DEVICE_MIN_INTENSITY, demand->flops / ek_max(further_bytes, 1), trace)));
    if (trace == &logged)
        ek_note_placement(trace);
    return on_device ? &context->accelerator : &context->host;
}
