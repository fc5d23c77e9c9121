/* The drop-in among threads and processes. */
#include "support/check.h"
#include "workload.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

/* A hash of the bits that every step gives, or 0 if there is no memory. */
static uint64_t run_all(int n, uint64_t seed) {
    double *const a = malloc(3 * (size_t)(n * n) * sizeof *a);
    generator hash = {0};
    for (int step = 0; a && step < STEPS; step++) {
        fill_matrices(a, n, seed);
        take_step(step, a, n);
        for (int i = 2 * n * n; i < 3 * n * n; i++) {
            uint64_t bits;
            memcpy(&bits, &a[i], sizeof bits);
            hash.state = random_bits(&hash) ^ bits;
        }
    }
    free(a);
    return hash.state;
}

static void the_bits_are_the_same_on_1_to_256_threads(void **state) {
    (void)state;
    for (int n = 131; n < (scaled(100) < 100 ? 400 : 600); n += 190) {
        einkern_blas_set_num_threads(1);
        const uint64_t expected = run_all(n, 1);
        assert_true(expected != 0);
        for (int threads = 2; threads <= 256;
             threads = threads < 7 ? 4 * threads - 5 : threads + 249) {
            einkern_blas_set_num_threads(threads);
            assert_int_equal(einkern_blas_get_num_threads(), threads);
            assert_int_equal(run_all(n, 1), expected);
        }
    }
}

typedef struct {
    int n;
    uint64_t expected, found;
    pthread_t thread;
} caller;

static void *call(void *argument) {
    caller *const own = argument;
    own->found = run_all(own->n, (uint64_t)own->n);
    return NULL;
}

static bool is_right(void *argument) {
    call(argument);
    return ((caller *)argument)->found == ((caller *)argument)->expected;
}

static void a_stack_of_64_kib_is_enough_and_so_is_a_forked_child(void **state) {
    (void)state;
    pthread_attr_t small;
    pthread_attr_init(&small);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* whose frames are larger */
    assert_int_equal(
        pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN > 65536 ? PTHREAD_STACK_MIN : 65536),
        0);
#endif
    einkern_blas_set_num_threads(3);
    for (int n = 4; n <= 256; n *= 2) {
        caller own = {.n = n, .expected = run_all(n, (uint64_t)n)};
        assert_int_equal(pthread_create(&own.thread, &small, call, &own), 0);
        pthread_join(own.thread, NULL);
        assert_int_equal(own.found, own.expected);
        assert_true(n < 256 || EMULATED || (succeeds_in_child(is_right, &own) && is_right(&own)));
    }
    pthread_attr_destroy(&small);
}

static void each_of_96_threads_gets_its_own_answers(void **state) {
    (void)state;
    caller callers[96];
    for (int i = 0; i < COUNT_OF(callers); i++) {
        const int n = i % 8 ? 2 + i / 3 : 60 + i;
        callers[i] = (caller){.n = n, .expected = run_all(n, (uint64_t)n)};
    }
    for (int i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
    for (int i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].found, callers[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bits_are_the_same_on_1_to_256_threads),
        cmocka_unit_test(a_stack_of_64_kib_is_enough_and_so_is_a_forked_child),
        cmocka_unit_test(each_of_96_threads_gets_its_own_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
