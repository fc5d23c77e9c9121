/* The drop-in BLAS with a device in EINKERN_BACKEND. It reads that once, so each test has a
 * process. */
#include "../blas/workload.h"
#include "cuda_double/double.h"
#include "support/check.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 40, LEVEL_3_STEPS = 8 };

static double expected[3 * N * N], ours[3 * N * N];

/* Only the largest calls here are to be worth the device. */
static void choose(const char *backend, const char *params) {
    char all[256];
    snprintf(all, sizeof all, "auto.device.min_flops=5000,%s", params);
    setenv("EINKERN_BACKEND", backend, 1);
    setenv("EINKERN_PARAMS", all, 1);
}

/* C = A B for whole numbers, which is checked. */
static bool multiplies(void) {
    for (int i = 0; i < 3 * N * N; i++)
        ours[i] = i < 2 * N * N ? 2 : 1;
    double *const c = ours + 2 * N * N;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, ours, N, ours + N * N, N, 1,
                c, N);
    return c[0] == 4 * N + 1 && c[N * N - 1] == 4 * N + 1;
}

static bool is_open(void) {
    return cuda_double.live > 0;
}

static bool only_large_level_3_calls_use_the_device(void *backend) {
    choose(backend, "auto.device.min_intensity=1");
    fill_matrices(ours, N, 1);
    for (int step = 0; step < STEPS; step++)
        take_step(step, ours, step < LEVEL_3_STEPS ? 4 : N);
    return !is_open() && multiplies() && cuda_double.gemms == 1 && cuda_double.misuses == 0;
}

static void a_large_call_goes_to_the_device_and_no_other_opens_it(void **state) {
    (void)state;
    assert_true(succeeds_in_child(only_large_level_3_calls_use_the_device, "cuda"));
    assert_true(succeeds_in_child(only_large_level_3_calls_use_the_device, "auto"));
}

static bool stays_on_the_host(void *unused) {
    (void)unused;
    choose("auto", "auto.device.min_intensity=1000");
    return multiplies() && is_open() && cuda_double.default_stream.commands == 0;
}

static void auto_weighs_the_transfers(void **state) {
    (void)state;
    assert_true(succeeds_in_child(stays_on_the_host, NULL));
}

/* The host's result comes from a device whose next call is made to fail for want of memory. */
static bool agrees_with_the_host(void *unused) {
    (void)unused;
    choose("cuda", "");
    bool agrees = freopen("/dev/null", "w", stderr) && multiplies();
    for (int step = 1; step < LEVEL_3_STEPS; step++) {
        fill_matrices(ours, N, 1);
        fill_matrices(expected, N, 1);
        cuda_double.largest_grid = 0;
        take_step(step, ours, N);
        agrees &= cuda_double.largest_grid > 0;
        cuda_double.only_allocations = true;
        cuda_double.countdown = 1;
        take_step(step, expected, N);
        for (int i = 0; i < 3 * N * N; i++)
            agrees &= fabs(ours[i] - expected[i]) < 1e-11;
    }
    return agrees && cuda_double.misuses == 0;
}

static void every_structure_runs_on_the_device(void **state) {
    (void)state;
    assert_true(succeeds_in_child(agrees_with_the_host, NULL));
}

static bool warns_once(void *backend) {
    FILE *const log = tmpfile();
    dup2(fileno(log), STDERR_FILENO);
    choose(backend, "");
    cuda_double.sticky = LAUNCH_FAILED;
    char line[1024];
    const bool is_right = multiplies(), is_right_again = multiplies();
    rewind(log);
    return is_right && is_right_again && fgets(line, sizeof line, log) &&
           strstr(line, "using the CPU") && !fgets(line, sizeof line, log);
}

static void a_device_that_fails_or_is_missing_gives_one_warning_and_the_right_result(void **state) {
    (void)state;
    assert_true(succeeds_in_child(warns_once, "cuda"));
    assert_true(succeeds_in_child(warns_once, "cuda:device=9"));
    assert_true(succeeds_in_child(warns_once, "abacus"));
}

static bool survives_a_failure_of_call(void *countdown) {
    choose("cuda", "");
    if (!freopen("/dev/null", "w", stderr) || !multiplies())
        return false;
    cuda_double.countdown = *(int *)countdown;
    return multiplies();
}

static bool takes_fewer_calls_than(void *most) {
    return survives_a_failure_of_call(most) && cuda_double.countdown > 0;
}

static void the_cpu_starts_again_from_the_old_output_wherever_the_device_fails(void **state) {
    (void)state;
    int most = 80;
    assert_true(succeeds_in_child(takes_fewer_calls_than, &most));
    for (int countdown = 1; countdown < most; countdown++)
        assert_true(succeeds_in_child(survives_a_failure_of_call, &countdown));
}

static double *guarded_output;

static void break_the_device(int signal_number) {
    (void)signal_number;
    cuda_double.sticky = LAUNCH_FAILED;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is a bare system call */
    mprotect(guarded_output, N * N * sizeof(double), PROT_READ | PROT_WRITE);
}

/* C is read-only, so that the first write to it runs the handler. */
static bool survives_a_failure_at_the_first_write(void *unused) {
    (void)unused;
    choose("cuda", "");
    double *const c = guarded_output = mmap(NULL, N * N * sizeof(double), PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < N * N; i++)
        c[i] = ours[i] = 2;
    signal(SIGSEGV, break_the_device);
    mprotect(c, N * N * sizeof(double), PROT_READ);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, ours, N, ours, N, 1, c, N);
    return cuda_double.gemms == 1 && c[0] == 4 * N + 2 && c[N * N - 1] == 4 * N + 2;
}

static void a_failure_once_the_output_changes_does_not_add_the_product_twice(void **state) {
    (void)state;
    assert_true(succeeds_in_child(survives_a_failure_at_the_first_write, NULL));
}

/* All of C's first line but the diagonal belongs to the other triangle, and lies on a read-only
 * page. So writing back even the old values is a fault. */
static bool leaves_the_other_triangle(void *layout_at) {
    choose("cuda", "");
    const CBLAS_LAYOUT layout = *(CBLAS_LAYOUT *)layout_at;
    const size_t page = (size_t)getpagesize(), line = 2 * page / sizeof(double);
    char *const memory =
        mmap(NULL, 2 * page * N, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double *const c = (double *)(memory + page) - 1;
    bool is_right = mprotect(memory + page, page, PROT_READ) == 0;
    for (int i = 0; i < N * N; i++)
        ours[i] = 2;
    cblas_dsyrk(layout, layout == CblasColMajor ? CblasUpper : CblasLower, CblasNoTrans, N, N, 1,
                ours, N, 0, c, (int)line);
    for (size_t j = 0; j < N; j++)
        for (size_t i = 0; i < N; i++)
            is_right &= c[i + j * line] == (i <= j ? 4 * N : 0);
    return is_right && cuda_double.largest_grid > 0;
}

static void a_device_writes_back_only_the_triangle_of_the_result(void **state) {
    (void)state;
    assert_true(succeeds_in_child(leaves_the_other_triangle, &(CBLAS_LAYOUT){CblasColMajor}));
    assert_true(succeeds_in_child(leaves_the_other_triangle, &(CBLAS_LAYOUT){CblasRowMajor}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_call_goes_to_the_device_and_no_other_opens_it),
        cmocka_unit_test(auto_weighs_the_transfers),
        cmocka_unit_test(every_structure_runs_on_the_device),
        cmocka_unit_test(a_device_that_fails_or_is_missing_gives_one_warning_and_the_right_result),
        cmocka_unit_test(the_cpu_starts_again_from_the_old_output_wherever_the_device_fails),
        cmocka_unit_test(a_failure_once_the_output_changes_does_not_add_the_product_twice),
        cmocka_unit_test(a_device_writes_back_only_the_triangle_of_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
