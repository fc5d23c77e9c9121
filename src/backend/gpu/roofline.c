/* Measuring a GPU's peak arithmetic, without its tensor cores, and its bandwidth. */
#include "backend/gpu/plan/plan.h"
#include "base/error.h"
#include "base/os/clock.h"

#include <math.h>
#include <string.h>

enum { CHAINS = 8, CHAIN_LENGTH = 4096, BLOCKS_PER_BUSY_BLOCK = 8 };

typedef struct {
    const ek_device *device;
    ek_launch launch;            /* for the arithmetic */
    const ek_backend_plan *plan; /* for the bandwidth, with the call */
    ek_call call;
} trial;

static ek_status queue_trial(const trial *t) {
    if (t->plan)
        return ek_gpu_run(t->plan, &t->call);
    ek_gpu_arguments arguments = {.run.extent = CHAIN_LENGTH};
    return ek_gpu_launch((ek_gpu *)t->device->space, t->device->space->queue, t->launch, &arguments,
                         ek_gpu_pace_of(&t->device->sizes, 0));
}

/* The shortest time for one trial, averaged over a series, of series that double in length. */
static ek_status time_trial(const trial *t, double *best) {
    const double long_enough = 0.05;
    ek_space *const space = t->device->space;
    EK_TRY(queue_trial(t));
    EK_TRY(ek_space_wait(space, space->queue));
    *best = INFINITY;
    double seconds = 0;
    for (int64_t count = 1; seconds < long_enough; count *= 2) {
        const double start = ek_now();
        for (int64_t i = 0; i < count; i++)
            EK_TRY(queue_trial(t));
        EK_TRY(ek_space_wait(space, space->queue));
        seconds = ek_now() - start;
        *best = fmin(*best, seconds / (double)count);
    }
    return EK_OK;
}

static ek_status measure_arithmetic(const ek_device *device, ek_dtype dtype, double *rate) {
    const ek_gpu_planner planner = {.sizes = &device->sizes};
    const ek_dtype real = dtype == EK_C64 ? EK_F32 : dtype == EK_C128 ? EK_F64 : dtype;
    const bool lockstep = ek_gpu_size(&planner, GPU_LOCKSTEP_THREADS) > 1;
    ek_gpu_variant variant = ek_gpu_plain_variant(EK_GPU_PEAK, real);
    variant.threads = ek_gpu_power(&planner, GPU_BLOCK_THREADS);
    variant.turns = CHAINS;
    if (!lockstep)
        variant.pack =
            (int32_t)ek_max(ek_gpu_power(&planner, GPU_PACK_BYTES) / ek_size_of(real), 1);
    trial t = {device, .launch = {.blocks = {BLOCKS_PER_BUSY_BLOCK *
                                             ek_gpu_size(&planner, GPU_GRID_MIN_BLOCKS)},
                                  .block_size = {variant.threads}}};
    EK_TRY(ek_gpu_find_kernel((ek_gpu *)device->space, &variant, &t.launch.kernel));
    double seconds;
    EK_TRY(time_trial(&t, &seconds));
    const double threads = (double)ek_threads_in(t.launch.blocks, t.launch.block_size).threads;
    *rate = threads * variant.pack * CHAINS * CHAIN_LENGTH * 2 / (real == dtype ? 1 : 4) / seconds;
    return EK_OK;
}

/* Copies one half of a buffer to the other. */
static ek_status time_copy(const ek_device *device, ek_region buffer, double *seconds) {
    ek_problem copy;
    ek_problem_begin(&copy, 1);
    memset(copy.dtype, EK_U64, sizeof copy.dtype);
    copy.accumulator = EK_U64;
    ek_problem_add(&copy, buffer.bytes / 2 / ek_size_of(EK_U64), 1, 0, 1);
    EK_TRY(ek_problem_canonicalize(&copy));
    trial t = {device, .call = ek_plain_call(EK_U64)};
    t.call.data[EK_A] = t.call.data[EK_C] = buffer.buffer;
    t.call.offset[EK_C] = buffer.bytes / 2;
    t.call.queue = device->space->queue;
    EK_TRY(ek_space_zero(device->space, t.call.queue, buffer));
    ek_arena arena = {0};
    ek_answer answer = {0};
    ek_status status =
        ek_gpu_make_plan(&(ek_request){device, &copy, &device->sizes, .arena = &arena}, &answer);
    t.plan = answer.stages[0].plan;
    if (status == EK_OK)
        status = time_trial(&t, seconds);
    ek_arena_free(&arena);
    return status;
}

ek_status ek_gpu_measure(const ek_device *device, ek_dtype dtype, int64_t working_set,
                         ek_roofline *roofline) {
    enum { LEAST_BYTES = 1 << 20, MOST_BYTES = 1 << 29 };
    ek_space *const space = device->space;
    EK_TRY(ek_space_check(space));
    if (!(device->info.dtypes >> dtype & 1))
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "%s does not support %s", device->info.name,
                       ek_dtype_name(dtype));
    double rate, seconds;
    EK_TRY(measure_arithmetic(device, dtype, &rate));
    const int64_t most = ek_min(MOST_BYTES, device->info.largest_buffer_bytes / 2);
    ek_region buffer = {.bytes = ek_round_up(ek_max(ek_min(working_set, most), 1), LEAST_BYTES)};
    EK_TRY(ek_space_allocate(space, space->queue, buffer.bytes, NULL, &buffer.buffer));
    const ek_status status = time_copy(device, buffer, &seconds);
    ek_space_free(space, space->queue, buffer.buffer);
    if (status == EK_OK)
        *roofline = (ek_roofline){rate, (double)buffer.bytes / seconds, {0}};
    return status;
}
