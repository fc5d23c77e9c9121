/* The tuner's decisions, on a simulated machine. The linker sends its clock and its runs here,
 * where a run computes nothing and takes as long as a test's model says. So nothing depends on real
 * speed. */
#include "device_support.h"
#include "runtime/memory/placement.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_CASES = 8 };

static struct {
    double now, noise;
    generator random;
    /* The seconds of a run. 0 makes it fail, and a negative time makes its result wrong. */
    double (*model)(ek_engine *engine, const ek_problem *problem);
    double stop_at;
    const char *last_stage; /* a part of the name of the one to stop at, or NULL */
    int64_t failed;
    int count;
    struct {
        char name[64], changes[512];
        double before, after;
    } cases[MOST_CASES];
    char workload[32], output[32];
    ek_context *context;
} machine;

static void pass(double seconds) {
    const double burst = one_in(&machine.random, 5) ? 5 : 1;
    machine.now += seconds * (1 + machine.noise * burst *
                                      (double)random_between(&machine.random, 0, 1000) / 1000);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
ek_status __wrap_ek_run_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call);
ek_status __wrap_ek_run_job(const ek_job *job, ek_engine *engine);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    machine.now += 1e-7;
    *time = (struct timespec){(time_t)machine.now, (long)(fmod(machine.now, 1) * 1e9)};
    return 0;
}

ek_status __wrap_ek_run_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call) {
    const double seconds = machine.model(engine, problem);
    pass(fabs(seconds));
    if (seconds < 0)
        *(double *)call->data[EK_C] = 42;
    return seconds == 0 ? EK_ERROR_BACKEND : EK_OK;
}

ek_status __wrap_ek_run_job(const ek_job *job, ek_engine *engine) {
    ek_demand demand = {0};
    ek_weigh_job(job, EK_ALL_OPERANDS, &demand);
    return __wrap_ek_run_problem(engine ? engine : ek_choose_engine(job->context, &demand, NULL),
                                 job->problem, job->call);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int set_up(void **state) {
    (void)state;
    memset(&machine, 0, sizeof machine);
    machine.stop_at = INFINITY;
    close(mkstemp(strcpy(machine.workload, "/tmp/einkern-work-XXXXXX"))); /* NOLINT: it fits */
    return close(mkstemp(strcpy(machine.output, "/tmp/einkern-tuning-XXXXXX"))); /* NOLINT */
}

static int tear_down(void **state) {
    (void)state;
    ek_context_destroy(machine.context);
    return unlink(machine.workload) | unlink(machine.output);
}

static bool watch(void *unused, const ek_tune_progress *progress) {
    (void)unused;
    machine.failed = progress->failed;
    return machine.now < machine.stop_at &&
           !(machine.last_stage && strstr(progress->stage, machine.last_stage));
}

static void keep_case(void *unused, const ek_tuned_case *result) {
    (void)unused;
    snprintf(machine.cases[machine.count].name, sizeof machine.cases->name, "%s", result->name);
    snprintf(machine.cases[machine.count].changes, sizeof machine.cases->changes, "%s",
             result->changes);
    machine.cases[machine.count].before = result->seconds_before;
    machine.cases[machine.count++].after = result->seconds_after;
}

static ek_tune_options options_for(const char *backend, const char *params, double seconds) {
    ek_context_destroy(machine.context);
    assert_ok(
        ek_context_create(&(ek_context_options){.backend = backend, .params = params, .threads = 1},
                          &machine.context));
    machine.count = 0;
    return (ek_tune_options){machine.context, .seconds = seconds, .output = machine.output,
                             .progress = watch, .report = keep_case};
}

/* On squares of some sides, which end with 0. */
static ek_status tune(ek_tune_options options, const int *sides) {
    FILE *const file = fopen(machine.workload, "w");
    fputs("name spec sizes\n", file);
    for (; *sides; sides++)
        fprintf(file, "%d ij,jk i=%d,j=%d,k=%d\n", *sides, *sides, *sides, *sides);
    fclose(file);
    options.workload = machine.workload;
    return ek_tune(&options);
}

static int64_t value_in(ek_sizes *sizes, const char *name) {
    int64_t value = 0;
    assert_ok(ek_sizes_get(sizes, name, &value));
    return value;
}

/* As a new context would find it. */
static int64_t saved_value(const char *backend, const char *name) {
    ek_context *context;
    assert_ok(ek_context_create(&(ek_context_options){.backend = backend, .tuning = machine.output},
                                &context));
    const int64_t value = value_in(context->sizes, name);
    ek_context_destroy(context);
    return value;
}

static bool plan_has(ek_context *context, int64_t side, const char *words) {
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(side, side, side));
    ek_plan_info info;
    c.options.context = context;
    ek_plan *const plan = contraction_plan(&c);
    assert_ok(ek_plan_get_info(plan, &info));
    const bool has_them = strstr(info.details, words);
    ek_plan_destroy(plan);
    return has_them;
}

/* A side of 300 is twice as fast with a narrow register tile, and one of 500 half as fast. */
static double by_tile(ek_engine *engine, const ek_problem *problem) {
    const bool is_narrow = value_in(&engine->device.sizes, "cpu.tile.vectors") == 1;
    return !is_narrow ? 2e-3 : problem->extent[EK_M] == 300 ? 1e-3 : 4e-3;
}

static void a_bucket_gets_sizes_of_its_own_within_the_budget(void **state) {
    (void)state;
    machine.model = by_tile;
    machine.noise = 0.02;
    assert_ok(tune(options_for("cpu:isa=portable", NULL, 10), (int[]){300, 500, 0}));
    assert_true(machine.now > 9 && machine.now < 11);
    for (int i = 0; i < 2; i++) {
        const bool gains = strcmp(machine.cases[i].name, "300") == 0;
        assert_string_equal(machine.cases[i].changes, gains ? "cpu.tile.vectors=1" : "");
        assert_float_equal(machine.cases[i].before / machine.cases[i].after, gains ? 2 : 1, 0.1);
    }
    for (int round = 0; round < 2; round++) {
        assert_true(plan_has(machine.context, 300, "x2,") && plan_has(machine.context, 384, "x2,"));
        assert_false(plan_has(machine.context, 385, "x2,") ||
                     plan_has(machine.context, 500, "x2,"));
        options_for("cpu:isa=portable", NULL, 0);
        assert_ok(ek_context_load_tuning(machine.context, machine.output));
    }
    assert_ok(ek_context_set_param(machine.context, "cpu.tile.vectors", 0));
    assert_false(plan_has(machine.context, 300, "x2,"));
}

static double evenly(ek_engine *engine, const ek_problem *problem) {
    (void)engine, (void)problem;
    return 1e-3;
}

static void noise_alone_changes_nothing(void **state) {
    (void)state;
    machine.model = evenly;
    machine.noise = 0.06; /* with bursts of 30% */
    assert_ok(tune(options_for("cpu", NULL, 10), (int[]){40, 200, 300, 500, 0}));
    assert_int_equal(machine.count, 4);
    for (int i = 0; i < machine.count; i++)
        assert_string_equal(machine.cases[i].changes, "");
}

static double with_faults(ek_engine *engine, const ek_problem *problem) {
    (void)problem;
    const int64_t vectors = value_in(&engine->device.sizes, "cpu.tile.vectors");
    return vectors == 1                                                  ? -1e-3
           : value_in(&engine->device.sizes, "cpu.block.max_rows") < 300 ? 0
                                                                         : 2e-3;
}

static void a_candidate_that_is_wrong_or_fails_is_passed_over(void **state) {
    (void)state;
    const warning_log *const warnings = capture_warnings();
    machine.model = with_faults;
    assert_ok(tune(options_for("cpu:isa=portable", NULL, 5), (int[]){300, 0}));
    assert_string_equal(machine.cases[0].changes, "");
    assert_true(machine.failed > warnings->count && warnings->count > 0);
    assert_non_null(strstr(warnings->latest, "wrong result"));
}

static void stopping_saves_the_best_so_far(void **state) {
    (void)state;
    machine.model = by_tile;
    machine.stop_at = 3;
    assert_fails(tune(options_for("cpu:isa=portable", NULL, 1000), (int[]){300, 0}), EK_CANCELLED,
                 "stopped");
    assert_true(machine.now < 3.1);
    assert_string_equal(machine.cases[0].changes, "cpu.tile.vectors=1");
    assert_ok(ek_context_load_tuning(machine.context, machine.output));
    assert_true(plan_has(machine.context, 300, "x2,"));
}

static void bad_sizes_give_way_to_the_defaults_and_so_does_an_outdated_bucket(void **state) {
    (void)state;
    FILE *const file = fopen(machine.output, "w");
    fputs("cpu.tile.vectors=1\n", file);
    fclose(file);
    machine.model = by_tile;
    assert_ok(
        tune(options_for("cpu:isa=portable", "cpu.block.max_rows=3", 8), (int[]){500, 300, 0}));
    assert_int_equal(saved_value("cpu:isa=portable", "cpu.tile.vectors"), 4);
    assert_int_not_equal(saved_value("cpu:isa=portable", "cpu.block.max_rows"), 3);
    for (int round = 0; round < 2; round++) {
        options_for("cpu:isa=portable", NULL, 0);
        assert_ok(ek_context_load_tuning(machine.context, machine.output));
        assert_int_equal(plan_has(machine.context, 300, "x2,"), round == 0);
        machine.model = evenly;
        assert_ok(tune(options_for("cpu:isa=portable", NULL, 2), (int[]){300, 0}));
    }
}

/* The device wins from a side of 100 with this delay, or from 400 with 64 times as much. */
static double delay;

static double by_engine(ek_engine *engine, const ek_problem *problem) {
    const double on_host = (double)ek_problem_flops(problem) / 20e9;
    return engine->device.space ? delay + on_host / 10 : on_host;
}

static void auto_finds_the_cross_over_from_either_side(void **state) {
    (void)state;
    static const int sides[] = {32, 64, 128, 256, 320, 512, 640, 0};
    machine.model = by_engine;
    machine.last_stage = "cpu.";
    for (int least = 100; least <= 400; least *= 4) {
        delay = 90e-6 * pow(least / 100.0, 3);
        assert_int_equal(truncate(machine.output, 0), 0);
        assert_fails(tune(options_for("auto:backend=cuda", NULL, 20), sides), EK_CANCELLED, "");
        for (const int *side = sides; *side; side++) {
            contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(*side, *side, *side));
            c.options.context = machine.context;
            assert_string_equal(contraction_info(&c).backend, *side >= least ? "cuda" : "cpu");
        }
    }
}

static bool own_work(void *unused) {
    (void)unused;
    const double rows = (double)value_in(machine.context->sizes, "app.rows");
    pass(1e-3 * (1 + fabs(log2(rows / 512))));
    return rows < 400;
}

static void an_application_tunes_its_own_sizes(void **state) {
    (void)state;
    ek_tune_options options = options_for("cpu", NULL, 10);
    options.work = own_work;
    assert_fails(ek_tune(&options), EK_ERROR_ARGUMENT, "declared");
    for (int round = 0; round < 2; round++) {
        assert_ok(ek_context_declare_param(machine.context, "app.rows", "Of a panel", 8, 1, 4096));
        if (round == 0)
            assert_ok(ek_tune(&options));
        assert_in_range(value_in(machine.context->sizes, "app.rows"), 300, 399);
        options_for("cpu", NULL, 0);
        assert_ok(ek_context_load_tuning(machine.context, machine.output));
    }
}

#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SIMULATED(a_bucket_gets_sizes_of_its_own_within_the_budget),
        SIMULATED(noise_alone_changes_nothing),
        SIMULATED(a_candidate_that_is_wrong_or_fails_is_passed_over),
        SIMULATED(stopping_saves_the_best_so_far),
        SIMULATED(bad_sizes_give_way_to_the_defaults_and_so_does_an_outdated_bucket),
        SIMULATED(auto_finds_the_cross_over_from_either_side),
        SIMULATED(an_application_tunes_its_own_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
