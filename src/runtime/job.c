/* Running a job: binding each operand to memory that the engine can use, and settling the result.
 */
#include "runtime/job.h"

#include "problem/layout.h"
#include "runtime/placement.h"
#include "runtime/run.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

ek_whereabouts ek_whereabouts_of(const ek_view *const views[EK_OPERANDS]) {
    ek_whereabouts where = {.name = {EK_A, EK_B, EK_C}};
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const ek_view *const view = views[operand];
        if (!view)
            continue;
        where.residence[operand] = view->flags & EK_MANAGED     ? EK_MANAGED_TENSOR
                                   : view->flags & EK_ON_DEVICE ? EK_DEVICE_MEMORY
                                                                : EK_HOST_MEMORY;
        where.offset[operand] = view->offset * ek_size_of(view->dtype);
    }
    return where;
}

typedef struct {
    const ek_job *job;
    ek_engine *engine;
    ek_space *space;              /* the engine's */
    ek_span spans[EK_OPERANDS];   /* of the job's problem */
    ek_problem problem;           /* the job's, but dense where an operand's gaps were closed */
    ek_call call;                 /* on the engine's memory */
    ek_region found[EK_OPERANDS]; /* each one's span, in the outermost buffer that has it */
    void *staged[EK_OPERANDS];    /* buffers that stand in for host memory */
} binding;

/* The operand's span in the memory that its `data` names, once `origin` bytes are skipped. */
static ek_region span_in(const binding *bound, int operand, void *buffer, int64_t origin) {
    const ek_span span = bound->spans[operand];
    return (ek_region){buffer, origin + bound->job->where->offset[operand] + span.begin,
                       span.end - span.begin};
}

static void point_at(binding *bound, int operand, ek_region region) {
    const int64_t offset = region.offset - bound->spans[operand].begin;
    bound->call.data[operand] = bound->space ? region.buffer : ek_advance(region.buffer, offset);
    bound->call.offset[operand] = bound->space ? offset : 0;
}

static bool reads(const binding *bound, int operand) {
    return operand != EK_C || bound->call.beta_class != EK_BETA_ZERO;
}

static ek_status bind_managed(binding *bound, int operand) {
    const ek_job *const job = bound->job;
    const ek_tensor *const tensor = job->call->data[operand];
    const ek_text name = ek_operand_name(job->where->name[operand]);
    EK_TRY(ek_check_address(job->where->name[operand], EK_BOOL, tensor));
    if (job->queue && job->queue != bound->space->queue)
        return EK_FAIL(EK_ERROR_ARGUMENT, "%s is managed, so it must stay on its context's queue",
                       name.text);
    const ek_region used = span_in(bound, operand, NULL, tensor->origin);
    if (tensor->dtype != job->problem->dtype[operand] || used.offset < 0 ||
        used.offset + used.bytes > tensor->storage->bytes)
        return EK_FAIL(EK_ERROR_SHAPE,
                       "%s is %s from byte %" PRId64 " to %" PRId64
                       ", but its tensor's storage is %" PRId64 " bytes of %s",
                       name.text, ek_dtype_name(job->problem->dtype[operand]), used.offset,
                       used.offset + used.bytes, tensor->storage->bytes,
                       ek_dtype_name(tensor->dtype));

    const ek_footprint footprint = {bound->spans[operand],
                                    ek_problem_is_gapless(job->problem, operand)};
    const ek_need need =
        reads(bound, operand) ? EK_NEEDS_VALUES : ek_need_to_write(tensor->storage, footprint);
    ek_region copy;
    const ek_status status = ek_storage_acquire(tensor->storage, bound->space, need, &copy);
    if (status != EK_OK)
        return EK_FAIL(status, "cannot use %s: %s", name.text, ek_last_error());
    const ek_region region = {copy.buffer, copy.offset + used.offset, used.bytes};
    point_at(bound, operand, region);
    return ek_check_region(bound->space, job->where->name[operand], tensor->dtype, region,
                           &bound->found[operand]);
}

/* Copies an operand on the host, from the caller's layout to a dense one or back. */
static ek_status move_on_host(const binding *bound, int operand, void *dense, bool gathers) {
    const ek_job *const job = bound->job;
    void *const callers = ek_advance(job->call->data[operand], job->where->offset[operand]);
    return gathers
               ? ek_run_copy(&job->context->host, operand, (ek_placed){job->problem, callers, 0},
                             (ek_placed){&bound->problem, dense, 0}, NULL)
               : ek_run_copy(&job->context->host, operand, (ek_placed){&bound->problem, dense, 0},
                             (ek_placed){job->problem, callers, 0}, NULL);
}

/* Gives host memory a buffer on the device. Gaps are never read, nor transferred. */
static ek_status stage(binding *bound, int operand, ek_region host) {
    const void *contents = ek_advance(host.buffer, host.offset);
    void *dense = NULL;
    ek_status status = EK_OK;
    if (!ek_problem_is_gapless(&bound->problem, operand)) {
        host.bytes = ek_saturating_multiply(ek_problem_make_dense(&bound->problem, operand),
                                            ek_size_of(bound->problem.dtype[operand]));
        bound->spans[operand] = (ek_span){0, host.bytes};
        if (reads(bound, operand)) {
            EK_TRY(ek_allocate((size_t)host.bytes, &dense));
            status = move_on_host(bound, operand, dense, true);
            contents = dense;
        }
    }
    if (status == EK_OK)
        status =
            ek_space_allocate(bound->space, bound->call.queue, host.bytes,
                              reads(bound, operand) ? contents : NULL, &bound->staged[operand]);
    ek_free(dense);
    bound->found[operand] = (ek_region){bound->staged[operand], 0, host.bytes};
    point_at(bound, operand, bound->found[operand]);
    return status;
}

static ek_status unstage_output(const binding *bound) {
    const ek_job *const job = bound->job;
    if (ek_problem_is_gapless(job->problem, EK_C)) {
        const ek_region host = span_in(bound, EK_C, job->call->data[EK_C], 0);
        return ek_space_download(bound->space, bound->call.queue,
                                 ek_advance(host.buffer, host.offset), bound->found[EK_C]);
    }
    void *dense;
    EK_TRY(ek_allocate((size_t)bound->found[EK_C].bytes, &dense));
    ek_status status =
        ek_space_download(bound->space, bound->call.queue, dense, bound->found[EK_C]);
    if (status == EK_OK)
        status = move_on_host(bound, EK_C, dense, false);
    ek_free(dense);
    return status;
}

static ek_status bind(binding *bound, int operand) {
    const ek_job *const job = bound->job;
    const ek_residence residence = job->where->residence[operand];
    if (residence == EK_MANAGED_TENSOR)
        return bind_managed(bound, operand);
    if (residence == EK_CONSTANT && bound->space) {
        /* The product of no inputs is 1, so the value needs no memory. */
        bound->problem.inputs = 0;
        bound->call.alpha = *(const ek_value *)job->call->data[operand];
        return EK_OK;
    }
    const ek_region region = span_in(bound, operand, job->call->data[operand], 0);
    ek_space *const its_space = residence == EK_DEVICE_MEMORY ? bound->space : NULL;
    EK_TRY(ek_check_region(its_space, job->where->name[operand], job->problem->dtype[operand],
                           region, &bound->found[operand]));
    if (its_space != bound->space)
        return stage(bound, operand, region);
    point_at(bound, operand, region);
    return EK_OK;
}

static bool output_overlaps(const binding *bound, int input) {
    const ek_region a = bound->found[input], c = bound->found[EK_C];
    return a.buffer == c.buffer && a.offset < c.offset + c.bytes && c.offset < a.offset + a.bytes &&
           ek_problem_overlaps(&bound->problem, input, a.offset + a.bytes - 1 - c.offset);
}

static ek_status run_bound(const binding *bound) {
    bool overlaps = false;
    for (int input = 0; input < bound->problem.inputs; input++)
        overlaps |= output_overlaps(bound, input);
    ek_problem problem = bound->problem;
    EK_TRY(ek_problem_canonicalize(&problem));
    if (overlaps)
        return ek_run_overlapping(bound->engine, &problem, &bound->call);
    const ek_cache_entry *const planned = bound->job->planned;
    if (planned && planned->backend == bound->engine->device.backend &&
        memcmp(&planned->problem, &problem, ek_problem_size(&problem)) == 0)
        return ek_run_plan(bound->engine, planned->plan, &bound->call, &ek_default_options);
    return ek_run_problem(bound->engine, &problem, &bound->call, &ek_default_options);
}

static ek_status bind_and_run(binding *bound) {
    const ek_job *const job = bound->job;
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        if (ek_has_operand(job->problem, operand))
            EK_TRY(bind(bound, operand));
    const ek_status status = run_bound(bound);
    if (job->where->residence[EK_C] == EK_MANAGED_TENSOR) {
        /* A cancelled run has changed some of the copy, which matters if that was current. */
        ek_storage *const storage = ((const ek_tensor *)job->call->data[EK_C])->storage;
        if (status == EK_OK ||
            (status == EK_CANCELLED && ek_storage_state(storage, bound->space) == EK_CURRENT))
            EK_TRY(ek_storage_commit(storage, bound->space));
    }
    return status == EK_OK && bound->staged[EK_C] ? unstage_output(bound) : status;
}

ek_status ek_run_job(const ek_job *job, ek_engine *engine) {
    if (!engine) {
        ek_demand demand = {0};
        ek_weigh_job(job, EK_ALL_OPERANDS, &demand);
        engine = ek_choose_engine(job->context, &demand, NULL);
    }
    ek_space *const space = engine->device.space;
    if (job->queue)
        EK_TRY(ek_space_check_queue(space, job->queue));
    EK_TRY(ek_check_dtypes(&engine->device, job->problem));

    binding bound = {.job = job, .engine = engine, .space = space, .call = *job->call};
    memcpy(&bound.problem, job->problem, ek_problem_size(job->problem));
    bound.call.queue = job->queue ? job->queue : ek_own_queue(space);
    ek_problem_spans(job->problem, bound.spans);
    const ek_status status = bind_and_run(&bound);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        ek_space_free(space, bound.call.queue, bound.staged[operand]);
    return status;
}
