/* Measuring the two ceilings of the roofline model, on all of a device's threads:
 *
 *     flops_per_second = 2 * multiply-adds / seconds    from registers alone: the `peak` kernel
 *     bytes_per_second = bytes read / seconds           each thread rereads its share of memory
 *
 * A call can then take no less than max(flops / flops_per_second, bytes / bytes_per_second). */
#include "backend/cpu/plan/plan.h"
#include "backend/cpu/threads/parallel_for.h"
#include "base/error.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <string.h>

/* Beyond this, a working set is simply in main memory. */
#define MAX_WORKING_SET (INT64_C(512) << 20)

typedef struct {
    const ek_kernels *kernels;
    int64_t rounds;
    char *memory;
    int64_t share_bytes, element_bytes;
    _Atomic int64_t done; /* multiply-adds or bytes */
} measurement;

static void compute(void *argument, int32_t index) {
    (void)index;
    measurement *const job = argument;
    job->done += job->kernels->peak(job->rounds);
}

/* Floats near 0.75, on real pages of the thread's own memory node. */
static void fill_share(void *argument, int32_t index) {
    const measurement *const job = argument;
    memset(job->memory + index * job->share_bytes, 0x3f, (size_t)job->share_bytes);
}

/* A core reads two streams faster than one, so each thread takes the dot product of the two halves
 * of its share. */
static void read_share(void *argument, int32_t index) {
    static const int64_t origin = 0;
    measurement *const job = argument;
    const char *const share = job->memory + index * job->share_bytes;
    ek_value sum;
    const ek_block block = {.a = share,
                            .b = share + job->share_bytes / 2,
                            .c = &sum,
                            .a_rows = &origin,
                            .b_columns = &origin,
                            .c_rows = &origin,
                            .m = 1,
                            .k = job->share_bytes / 2 / job->element_bytes};
    for (int64_t round = 0; round < job->rounds; round++)
        job->kernels->dot_list(&block);
    job->done += job->rounds * job->share_bytes;
}

/* The best rate of up to 50 timed runs. The rounds double until a run takes a millisecond, and a
 * run of 10 ms or more counts as ten. */
static double best_rate(const ek_device *device, int32_t threads, void (*task)(void *, int32_t),
                        measurement *job) {
    double best = 0;
    job->rounds = 1;
    for (int timed = 0; timed < 50;) {
        job->done = 0;
        const double start = ek_now();
        ek_parallel_for(device, threads, task, job);
        const double seconds = ek_now() - start, rate = (double)job->done / seconds;
        if (seconds < 0.001) {
            job->rounds *= 2;
            continue;
        }
        best = rate > best ? rate : best;
        timed += seconds < 0.01 ? 1 : 10;
    }
    return best;
}

ek_status ek_cpu_measure(const ek_device *device, ek_dtype dtype, int64_t working_set,
                         ek_roofline *roofline) {
    const int32_t threads = device->threads;
    const int64_t share = ek_round_up(ek_min(working_set, MAX_WORKING_SET) / threads + 1, EK_PAGE);
    void *memory;
    EK_TRY(ek_allocate((size_t)(share * threads), &memory));
    const ek_dtype read = ek_isa_of(device)->kernels[EK_F32] ? EK_F32 : dtype;
    measurement reading = {.kernels = ek_isa_of(device)->kernels[read],
                           .memory = memory,
                           .share_bytes = share,
                           .element_bytes = ek_size_of(read)};
    ek_parallel_for(device, threads, fill_share, &reading);
    measurement computing = {.kernels = ek_isa_of(device)->kernels[dtype]};
    *roofline =
        (ek_roofline){.flops_per_second = 2 * best_rate(device, threads, compute, &computing),
                      .bytes_per_second = best_rate(device, threads, read_share, &reading)};
    ek_free(memory);
    return EK_OK;
}
