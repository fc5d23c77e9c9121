/* The shared library may be unloaded after threaded work. This program is linked with the static
 * one, so that nothing but its own dlopen() keeps the shared one loaded. */
#include "support/contraction.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int count_threads(void) {
    DIR *const tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* The kernel may list a thread for a moment after it has been joined. */
static bool threads_fall_to(int count) {
    for (int attempt = 0; attempt < 10000 && count_threads() > count; attempt++)
        usleep(1000);
    return count_threads() <= count;
}

static bool do_nothing(void *argument) {
    (void)argument;
    return true;
}

/* Uses the default context, which nobody destroys, and leaves an error behind on this thread. */
static void compute_with(void *library) {
    __typeof__(ek_einsum) *einsum;
    void *const symbol = dlsym(library, "ek_einsum");
    assert_non_null(symbol);
    memcpy(&einsum, &symbol, sizeof einsum);

    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(256, 256, 256));
    contraction_fill(&c);
    const ek_view inputs[] = {tensor_view(&c.operands[LEFT]), tensor_view(&c.operands[RIGHT])};
    const ek_view output = tensor_view(&c.operands[OUTPUT]);
    assert_int_equal(einsum(c.spec, 2, inputs, &output, NULL), EK_OK);
    assert_int_equal(einsum("?", 2, inputs, &output, NULL), EK_ERROR_SPEC);
    assert_true(contraction_sample_is_right(&c, 300));
    contraction_free(&c);
}

/* Runs on a thread of its own, whose exit would call any destructor that the library left. */
static void *load_compute_and_unload(void *argument) {
    const int before = count_threads();
    void *const library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    assert_non_null(library);
    compute_with(library);
    const bool was_threaded = count_threads() > before;
    return dlclose(library) == 0 && was_threaded && threads_fall_to(before) ? argument : NULL;
}

static void unloading_leaves_no_thread_destructor_or_fork_handler_behind(void **state) {
    assert_int_equal(setenv("EINKERN_NUM_THREADS", "3", 1), 0);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        void *result = NULL;
        assert_int_equal(pthread_create(&thread, NULL, load_compute_and_unload, state), 0);
        assert_int_equal(pthread_join(thread, &result), 0);
        assert_non_null(result);
        assert_null(dlopen(SHARED_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
        assert_true(succeeds_in_child(do_nothing, NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unloading_leaves_no_thread_destructor_or_fork_handler_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
