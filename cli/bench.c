/* `einkern bench`: times a contraction on random data, against the machine's measured roofline. */
#include "commands.h"
#include "json.h"
#include "study.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A sample repeats the run until the clock's own cost is lost in it. */
static const double sample_seconds = 1e-3, total_seconds = 0.5;
enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 500 };

typedef struct measurement {
    double best, median; /* seconds for one run */
    int64_t runs;
    ek_roofline roofline;
    bool memory_bound;
    double share; /* the least time that the roofline allows, over the best time */
} measurement;

/* Uniform in [-8, 8), which leaves integers some variety too, and converted by the library. */
static outcome fill_randomly(tensor *array, ek_context *context) {
    enum { CHUNK = 4096 };
    const ek_options options = {.context = context};
    const ek_dtype part = part_type(array->shape.dtype);
    const size_t width = ek_dtype_size(part);
    double values[CHUNK];
    for (size_t offset = 0; offset < array->bytes; offset += CHUNK * width) {
        const size_t left = (array->bytes - offset) / width;
        const int64_t count = left < CHUNK ? (int64_t)left : CHUNK;
        for (int64_t i = 0; i < count; i++)
            values[i] = 16 * drand48() - 8;
        const ek_view from = ek_dense(values, EK_F64, 1, &count);
        const ek_view to = ek_dense((char *)array->data + offset, part, 1, &count);
        TRY(check(ek_einsum("i->i", 1, &from, &to, &options)));
    }
    return DONE;
}

static outcome make_data(study *subject) {
    operands *const all = &subject->tensors;
    TRY(tensor_allocate(&all->result, "the result"));
    for (int32_t i = 0; i < all->count; i++)
        TRY(tensor_allocate(&all->inputs[i], "an input"));
    for (int32_t i = 0; i < all->count; i++)
        TRY(fill_randomly(&all->inputs[i], subject->context));
    return DONE;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static outcome time_runs(const study *subject, int64_t runs, double *seconds) {
    const operands *const all = &subject->tensors;
    const void **const inputs = calloc((size_t)all->count, sizeof *inputs);
    if (!inputs)
        return FAIL(FAILED, "out of memory");
    for (int32_t i = 0; i < all->count; i++)
        inputs[i] = all->inputs[i].data;
    ek_status status = EK_OK;
    const double start = now();
    for (int64_t i = 0; i < runs && status == EK_OK; i++)
        status = ek_plan_run(subject->plan, inputs, all->result.data, NULL);
    *seconds = now() - start;
    free(inputs);
    return check(status);
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static outcome measure_time(const study *subject, measurement *measured) {
    double seconds, samples[MOST_SAMPLES];
    TRY(time_runs(subject, 1, &seconds)); /* faults the result's pages in and starts the threads */

    int64_t repeats = 1;
    int count = 0;
    const double deadline = now() + total_seconds;
    while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now() < deadline)) {
        TRY(time_runs(subject, repeats, &seconds));
        if (seconds < sample_seconds) {
            repeats *= 2;
            continue;
        }
        samples[count++] = seconds / (double)repeats;
        measured->runs += repeats;
    }
    qsort(samples, (size_t)count, sizeof *samples, ascending);
    measured->best = samples[0];
    measured->median = samples[count / 2];
    return DONE;
}

/* The plan and the roofline count FLOPs alike, complex ones included. */
static outcome compare_with_roofline(const study *subject, measurement *measured) {
    const ek_plan_info *const info = &subject->info;
    TRY(check(ek_context_measure_roofline(subject->context, subject->tensors.result.shape.dtype,
                                          info->bytes, &measured->roofline)));
    const double computing = (double)info->flops / measured->roofline.flops_per_second;
    const double moving = (double)info->bytes / measured->roofline.bytes_per_second;
    measured->memory_bound = moving > computing;
    measured->share = fmax(computing, moving) / measured->best;
    if (measured->share > 1.05)
        complain("warning: the run beat the measured roofline; is the machine busy?");
    return DONE;
}

static void print_measurement(const ek_plan_info *info, const measurement *measured) {
    printf("time       %s at best, median %s, over %" PRId64 " runs\n",
           ek_format_duration(measured->best).text, ek_format_duration(measured->median).text,
           measured->runs);
    printf("rate       %s, %s\n", ek_format_rate((double)info->flops / measured->best, "FLOP").text,
           ek_format_rate((double)info->bytes / measured->best, "B").text);
    printf("roofline   %s, %s\n", ek_format_rate(measured->roofline.flops_per_second, "FLOP").text,
           ek_format_rate(measured->roofline.bytes_per_second, "B").text);
    printf("share      %.1f%% of the roofline, where %s is the limit\n", 100 * measured->share,
           measured->memory_bound ? "memory" : "arithmetic");
}

static void print_measurement_json(const ek_plan_info *info, const measurement *measured) {
    json_measured("seconds", measured->best);
    json_measured("median_seconds", measured->median);
    json_integer("runs", measured->runs);
    json_measured("flops_per_second", (double)info->flops / measured->best);
    json_measured("bytes_per_second", (double)info->bytes / measured->best);
    json_measured("roofline_flops_per_second", measured->roofline.flops_per_second);
    json_measured("roofline_bytes_per_second", measured->roofline.bytes_per_second);
    json_measured("roofline_share", measured->share);
    json_string("limit", measured->memory_bound ? "memory" : "arithmetic");
}

static outcome bench(study *subject, bool json) {
    if (subject->info.flops == 0)
        return FAIL(MISUSED, "an extent is 0, so there is no work to time");
    measurement measured = {0};
    TRY(make_data(subject));
    TRY(measure_time(subject, &measured));
    TRY(compare_with_roofline(subject, &measured));
    if (json) {
        json_open(NULL, '{');
        print_study_json(subject);
        print_measurement_json(&subject->info, &measured);
        json_close('}');
    } else {
        print_study(subject);
        print_measurement(&subject->info, &measured);
    }
    return DONE;
}

static outcome run_bench(const request *asked, ek_context *context) {
    return run_study(asked, context, bench);
}

const command bench_command = {
    .name = "bench",
    .synopsis = "SPEC --sizes i=8,j=9",
    .summary = "time a contraction against the roofline",
    .help = "Times a planned contraction on random data for half a second, or three runs if\n"
            "that is longer. It then measures this machine's peak arithmetic and bandwidth,\n"
            "and shows the best run's share of the tighter limit.\n\n" SIZES_HELP "\n"
            "Examples:\n"
            "  einkern bench 'ij,jk->ik' --sizes i=1920,j=1920,k=1920 --threads 1\n"
            "  einkern bench 'abc->cba' --sizes a=200,b=200,c=200 --dtype f32 --json\n",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .takes_sizes = true,
    .run = run_bench,
};
