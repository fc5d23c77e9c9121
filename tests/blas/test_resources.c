/* What the drop-in takes from the system, and that it finishes without. */
#include "support/check.h"
#include "support/resources.h"
#include "workload.h"

#include <math.h>

enum { N = 280 };

static double ours[3 * N * N], expected[3 * N * N];

/* This comes first, so that no thread of the pool takes a lock. */
static void a_tiny_call_takes_no_memory_lock_or_thread(void **state) {
    (void)state;
    assert_int_equal(threads_started, 0);
    fill_matrices(ours, 16, 1);
    einkern_blas_set_num_threads(4);
    reset_counts();
    for (int n = 2; n <= 16; n++)
        for (int step = 0; step < STEPS; step++)
            take_step(step, ours, n);
    assert_int_equal(allocations + locks + threads_started, 0);
}

static void a_large_call_finishes_without_memory(void **state) {
    (void)state;
    for (int step = 0; step < STEPS; step++) {
        fill_matrices(expected, N, 2);
        take_step(step, expected, N);
        for (int round = 0, refused = true; refused; round++) {
            const int granted = round / 2;
            refuses_only_one = round % 2;
            fill_matrices(ours, N, 2);
            einkern_blas_set_num_threads(4); /* which forgets the plans */
            reset_counts();
            allocations_left = granted;
            take_step(step, ours, N);
            allocations_left = INT64_MAX;
            refused = allocations > granted;
            assert_true(refused || round > 0 || step > 7);
            for (int i = 0; i < 3 * N * N; i++)
                assert_true(fabs(ours[i] - expected[i]) <= 1e-11 * (1 + fabs(expected[i])));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tiny_call_takes_no_memory_lock_or_thread),
        cmocka_unit_test(a_large_call_finishes_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
