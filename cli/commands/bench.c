/* `einkern bench`: times a contraction on random data, against the machine's measured roofline. */
#include "balance.h"
#include "commands.h"
#include "json.h"
#include "planned_case.h"
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* The operands' memory, the result last. Managed tensors hold it, even on the CPU. */
typedef struct data {
    ek_tensor **tensors;
    void **pointers;    /* as the plan takes them */
    double *magnitudes; /* of the inputs, if they need to be balanced */
} data;

/* Numbers are uniform within `spread` of `centre`, and imaginary parts within it of 0. */
typedef struct distribution {
    double centre, spread;
} distribution;

/* This range gives integer types some variety too. */
static const distribution around_zero = {0, 8};

/* A product of n numbers of random sign and size drifts out of any range, however they are scaled.
 * If each is within 1/sqrt(n) of 1, the variance of its logarithm is about 1/3 for any n. */
static distribution around_magnitude(double magnitude, int32_t inputs) {
    return (distribution){magnitude, magnitude / sqrt(inputs)};
}

/* Whether the library would repeat a run in which an intermediate left the range of its type. */
static bool needs_balance(const planned_case *subject) {
    const ek_dtype part = part_type(subject->tensors.result.shape.dtype);
    return is_network(subject) &&
           (part == EK_F16 || part == EK_BF16 || part == EK_F32 || part == EK_F64);
}

/* The library converts the numbers to the tensor's type. */
static outcome fill_randomly(const ek_shape *shape, distribution range, char *elements,
                             ek_context *cpu) {
    enum { CHUNK = 4096 };
    const ek_options options = {.context = cpu};
    const ek_dtype part = part_type(shape->dtype);
    const int64_t width = (int64_t)ek_dtype_size(part);
    int64_t bytes;
    TRY(check(ek_shape_bytes(shape, &bytes)));
    double values[CHUNK];
    for (int64_t offset = 0; offset < bytes; offset += CHUNK * width) {
        const int64_t left = (bytes - offset) / width, count = left < CHUNK ? left : CHUNK;
        for (int64_t i = 0; i < count; i++) {
            const bool is_imaginary = part != shape->dtype && i % 2 == 1;
            values[i] = (is_imaginary ? 0 : range.centre) + range.spread * (2 * drand48() - 1);
        }
        const ek_view from = ek_dense(values, EK_F64, 1, &count);
        const ek_view to = ek_dense(elements + offset, part, 1, &count);
        TRY(check(ek_einsum("i->i", 1, &from, &to, &options)));
    }
    return DONE;
}

static outcome make_data(const planned_case *subject, ek_context *cpu, const data *made) {
    const operands *const all = &subject->tensors;
    const bool is_balanced = needs_balance(subject);
    if (is_balanced)
        TRY(balance_inputs(&subject->labelled, all, made->magnitudes));
    for (int32_t i = all->count; i >= 0; i--) {
        const ek_shape *const shape = i < all->count ? &all->inputs[i].shape : &all->result.shape;
        ek_view host;
        TRY(check(ek_tensor_create(shape->dtype, shape->rank, shape->extents, &made->tensors[i])));
        TRY(check(ek_tensor_access(made->tensors[i], EK_WRITE_ONLY, &host)));
        const distribution range =
            is_balanced ? around_magnitude(made->magnitudes[i], all->count) : around_zero;
        if (i < all->count)
            TRY(fill_randomly(shape, range, host.data, cpu));
        made->pointers[i] = subject->is_managed ? (void *)made->tensors[i] : host.data;
    }
    return DONE;
}

static outcome time_runs(const planned_case *subject, const data *made, int64_t runs,
                         double *seconds) {
    const void *const *const inputs = (const void *const *)made->pointers;
    ek_status status = EK_OK;
    const double start = seconds_now();
    for (int64_t i = 0; i < runs && status == EK_OK; i++)
        status = ek_plan_run(subject->plan, inputs, made->pointers[subject->tensors.count], NULL);
    if (status == EK_OK)
        status = ek_context_wait(subject->context);
    *seconds = seconds_now() - start;
    return check(status);
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static outcome measure_time(const planned_case *subject, const data *made, measurement *measured) {
    double seconds, samples[MOST_SAMPLES];
    /* The first run faults pages in and starts threads, or compiles and transfers. */
    TRY(time_runs(subject, made, 1, &seconds));

    int64_t repeats = 1;
    int count = 0;
    const double deadline = seconds_now() + total_seconds;
    while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && seconds_now() < deadline)) {
        TRY(time_runs(subject, made, repeats, &seconds));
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
static outcome compare_with_roofline(const planned_case *subject, ek_context *context,
                                     measurement *measured) {
    const ek_plan_info *const info = &subject->info;
    TRY(check(ek_context_measure_roofline(context, subject->tensors.result.shape.dtype, info->bytes,
                                          &measured->roofline)));
    const double computing = (double)info->flops / measured->roofline.flops_per_second;
    const double moving = (double)info->bytes / measured->roofline.bytes_per_second;
    measured->memory_bound = moving > computing;
    measured->share = fmax(computing, moving) / measured->best;
    const bool has_tensor_cores = strstr(info->strategy, "cublas") || strstr(info->strategy, "mma");
    if (measured->share > 1.05 && !has_tensor_cores)
        complain("warning: the run beat the measured roofline; is the machine busy?");
    return DONE;
}

static outcome measure(const planned_case *subject, measurement *measured) {
    const size_t count = (size_t)subject->tensors.count + 1;
    const data made = {calloc(count, sizeof(ek_tensor *)), calloc(count, sizeof(void *)),
                       calloc(count, sizeof(double))};
    ek_context_options options = {.backend = "cpu"};
    ek_context *cpu = NULL;
    outcome result = made.tensors && made.pointers && made.magnitudes
                         ? check(ek_context_get_threads(subject->context, &options.threads))
                         : FAIL(FAILED, "out of memory");
    if (result == DONE && subject->is_managed)
        result = check(ek_context_create(&options, &cpu));
    ek_context *const host = cpu ? cpu : subject->context;
    if (result == DONE)
        result = make_data(subject, host, &made);
    if (result == DONE)
        result = measure_time(subject, &made, measured);
    for (size_t i = 0; made.tensors && i < count; i++)
        ek_tensor_destroy(made.tensors[i]);
    free(made.tensors);
    free(made.pointers);
    free(made.magnitudes);
    if (result == DONE)
        result = compare_with_roofline(
            subject, strcmp(subject->info.backend, "cpu") == 0 ? host : subject->context, measured);
    ek_context_destroy(cpu);
    return result;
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

static outcome bench(planned_case *subject, bool json) {
    if (subject->info.flops == 0)
        return FAIL(MISUSED, "an extent is 0, so there is no work to time");
    measurement measured = {0};
    TRY(measure(subject, &measured));
    if (json) {
        json_open(NULL, '{');
        print_case_json(subject);
        print_measurement_json(&subject->info, &measured);
        json_close('}');
    } else {
        print_case(subject);
        print_measurement(&subject->info, &measured);
    }
    return DONE;
}

static outcome run_bench(const request *asked, ek_context *context) {
    return run_case(asked, context, TO_RUN, bench);
}

const command bench_command = {
    .name = "bench",
    .synopsis = CASE_SYNOPSIS,
    .summary = "time a contraction against the roofline",
    .help = "Times a planned contraction on random data for half a second, or three runs if\n"
            "that is longer. It then measures this machine's peak arithmetic and bandwidth,\n"
            "and shows the best run's share of the tighter limit. On a GPU the data stays there,\n"
            "and neither transfers nor compilation are timed.\n\n" CASE_HELP "\n"
            "Examples:\n"
            "  einkern bench 'ij,jk->ik' --sizes i=1920,j=1920,k=1920 --threads 1\n"
            "  einkern bench 'abc->cba' --sizes a=200,b=200,c=200 --dtype f32 --json\n"
            "  einkern bench network.json --memory-limit 512M\n",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .takes_sizes = true,
    .run = run_bench,
};
