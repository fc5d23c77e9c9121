/* The drop-in in an OpenMP program, which must be run with OMP_PROC_BIND=true. */
#include "support/check.h"

#include <cblas.h>
#include <glob.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 400 };

static bool multiplies_rightly(void) {
    double *const a = malloc(2 * sizeof(double[N * N])), *const c = a + N * N;
    for (int i = 0; i < N * N; i++)
        a[i] = 0.5;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, a, N, a, N, 0, c, N);
    const bool is_right = c[0] == N / 4.0 && c[N * N - 1] == N / 4.0;
    free(a);
    return is_right;
}

/* The process's threads that may run on at least so many CPUs. */
static int count_threads(int cpus) {
    glob_t tasks;
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    int count = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        cpu_set_t mask;
        const pid_t thread = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        count += sched_getaffinity(thread, sizeof mask, &mask) == 0 && CPU_COUNT(&mask) >= cpus;
    }
    globfree(&tasks);
    return count;
}

/* This comes first, while the pool has no threads. */
static void calls_in_a_parallel_region_start_no_threads(void **state) {
    (void)state;
    int right = 0;
    einkern_blas_set_num_threads(4);
#pragma omp parallel num_threads(3) reduction(+ : right)
    right += multiplies_rightly();
    assert_int_equal(right, 3);
    assert_int_equal(count_threads(1), 3);
}

static void a_call_from_the_bound_first_thread_uses_every_place(void **state) {
    (void)state;
    int cpus = 0;
    for (int place = 0; place < omp_get_num_places(); place++)
        cpus += omp_get_place_num_procs(place);
    if (omp_get_num_places() < 2) {
        print_message("this machine has only one core\n");
        skip();
    }
    assert_int_equal(count_threads(cpus), 0);
    einkern_blas_set_num_threads(0);
    const int threads = einkern_blas_get_num_threads(); /* fewer than the CPUs, under a quota */
    assert_in_range(threads, 2, cpus);
    assert_true(multiplies_rightly());
    for (int naps = 0; count_threads(cpus) == 0 && naps < 30000; naps++)
        usleep(1000);
    assert_true(count_threads(cpus) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_in_a_parallel_region_start_no_threads),
        cmocka_unit_test(a_call_from_the_bound_first_thread_uses_every_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
