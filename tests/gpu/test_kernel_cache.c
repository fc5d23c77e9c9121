/* When kernels are compiled, and what the cache on disk does with entries that are not sound. It is
 * the same code for both back ends, and the double of CUDA's is the quicker to compile. */
#include "cuda_double/double.h"
#include "device_support.h"
#include "support/expressions.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[64];

static int use_an_empty_cache(void **state) {
    (void)state;
    strcpy(folder, "/tmp/einkern-cache-XXXXXX");
    return !mkdtemp(folder) || setenv("EINKERN_CACHE", folder, 1);
}

static glob_t list(const char *what) {
    char pattern[128];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/%s", folder, what);
    glob(pattern, 0, NULL, &found);
    return found;
}

static int remove_the_cache(void **state) {
    (void)state;
    static const char *const levels[] = {"*/*/*", "*/*", "*", ""};
    for (int level = 0; level < COUNT_OF(levels); level++) {
        glob_t found = list(levels[level]);
        for (size_t i = 0; i < found.gl_pathc; i++)
            remove(found.gl_pathv[i]);
        globfree(&found);
    }
    return access(folder, F_OK) == 0;
}

/* Fills a matrix in a new context, and returns how many kernels that compiled, or -1. */
static int64_t fill_afresh(const char *backend) {
    ek_options options = {0};
    float elements[2] = {0, 0};
    const ek_view view = ek_dense(elements, EK_F32, 1, EXTENTS(2));
    ek_counters counters;
    const bool is_right =
        ek_context_create(&(ek_context_options){.backend = backend}, &options.context) == EK_OK &&
        ek_fill(&view, ek_real(3), &options) == EK_OK && elements[1] == 3 &&
        ek_context_get_counters(options.context, &counters) == EK_OK &&
        counters.kernels_compiled + counters.kernels_from_disk == 1;
    ek_context_destroy(options.context);
    return is_right ? counters.kernels_compiled : -1;
}

static void other_extents_and_scalars_compile_only_a_handful_of_kernels(void **state) {
    (void)state;
    ek_context *const context = open_context("cuda", "gpu.vendor.min_flops=9000000000000000000");
    for (int i = 0; i < 60; i++) {
        contraction c = contraction_of(
            "ij,jk->ik", EK_F32, EXTENTS(2 + i * i * 7 % 97, 2 + i * 5 % 31, 2 + i * i * i % 89));
        c.options = (ek_options){context, .alpha = ek_real(i + 0.5), .beta = ek_integer(i % 3)};
        assert_contracts_rightly(&c);
    }
    assert_in_range(counters_of(context).kernels_compiled, 3, 6);
    ek_context_destroy(context);
}

static void an_entry_serves_its_own_device_alone(void **state) {
    (void)state;
    assert_int_equal(fill_afresh("cuda"), 1);
    assert_int_equal(fill_afresh("cuda"), 0);
    assert_int_equal(fill_afresh("cuda:device=2"), 1);
    assert_int_equal(fill_afresh("cuda"), 0);
}

static void change_byte(const char *path, long offset) {
    FILE *const file = fopen(path, "r+b");
    fseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET);
    const int byte = fgetc(file);
    fseek(file, -1, SEEK_CUR);
    fputc(byte ^ 1, file);
    fclose(file);
}

static void an_unsound_entry_is_a_miss_and_is_replaced(void **state) {
    (void)state;
    assert_int_equal(fill_afresh("cuda"), 1);
    glob_t entries = list("kernels/*");
    assert_int_equal(entries.gl_pathc, 1);
    const char *const path = entries.gl_pathv[0];
    struct stat sound;
    assert_int_equal(stat(path, &sound), 0);
    for (int damage = 0; damage < 8; damage++) {
        switch (damage) {
        case 0: assert_int_equal(truncate(path, 0), 0); break;
        case 1: assert_int_equal(truncate(path, sound.st_size - 1), 0); break;
        case 2: assert_int_equal(truncate(path, sound.st_size + 1), 0); break;
        case 3: change_byte(path, 0); break;    /* another program's */
        case 4: change_byte(path, 45); break;   /* another device's */
        case 5: change_byte(path, -100); break; /* in the binary */
        case 6: chmod(path, 0666); break;
        default: unlink(path); mkfifo(path, 0600);
        }
        assert_int_equal(fill_afresh("cuda"), 1);
        assert_int_equal(fill_afresh("cuda"), 0);
    }
    assert_int_equal(cuda_double.misuses, 0);
    globfree(&entries);
}

static void a_cache_that_is_off_or_cannot_be_written_stops_nothing(void **state) {
    (void)state;
    const warning_log *const warnings = capture_warnings();
    setenv("EINKERN_CACHE", "none", 1);
    assert_int_equal(fill_afresh("cuda") + fill_afresh("cuda"), 2);
    assert_int_equal(warnings->count, 0);
    setenv("EINKERN_CACHE", "/dev/null/cache", 1);
    assert_int_equal(fill_afresh("cuda"), 1);
    assert_non_null(strstr(warnings->latest, "cannot keep a compiled kernel in /dev/null/cache"));

    unsetenv("EINKERN_CACHE");
    setenv("XDG_CACHE_HOME", folder, 1);
    assert_int_equal(fill_afresh("cuda"), 1);
    glob_t entries = list("einkern/kernels/*");
    assert_int_equal(entries.gl_pathc, 1);
    globfree(&entries);
}

/* It runs first, since a child cannot use a driver that its parent has loaded. */
static void processes_may_fill_the_cache_at_once(void **state) {
    (void)state;
    enum { PROCESSES = 4 };
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            _exit(fill_afresh("cuda") < 0);
    for (int i = 0, status; i < PROCESSES; i++)
        assert_true(wait(&status) > 0 && status == 0);
    glob_t entries = list("kernels/*");
    assert_int_equal(entries.gl_pathc, 1);
    globfree(&entries);
    assert_int_equal(fill_afresh("cuda"), 0);
}

/* A file with no blocks, so many seconds after 1970. */
static void plant(const char *name, int64_t mebibytes, time_t age) {
    char path[128];
    snprintf(path, sizeof path, "%s/kernels/%s", folder, name);
    const int file = creat(path, 0600);
    assert_true(ftruncate(file, mebibytes << 20) == 0 &&
                futimens(file, (struct timespec[]){{age, 0}, {age, 0}}) == 0 && close(file) == 0);
}

static size_t count(const char *what) {
    glob_t found = list(what);
    const size_t matches = found.gl_pathc;
    globfree(&found);
    return matches;
}

static void a_full_cache_loses_the_entries_that_have_gone_unused_the_longest(void **state) {
    (void)state;
    assert_int_equal(fill_afresh("cuda"), 1);
    plant("000000000000000a", 100, 3);
    plant("000000000000000b", 100, 1);
    plant("000000000000000c", 100, 2);
    plant("not-ours", 300, 0);
    assert_int_equal(fill_afresh("cuda:device=1"), 1);
    assert_int_equal(count("kernels/*"), 5);
    assert_int_equal(count("kernels/000000000000000b"), 0);
}

static void only_the_latest_kernels_of_expressions_stay_loaded(void **state) {
    (void)state;
    const ek_options options = {.context = open_context("cuda", "gpu.kernels.max_fused=1")};
    float x[2] = {-4, 9}, y[2];
    const ek_view input = ek_dense(x, EK_F32, 1, EXTENTS(2)),
                  output = ek_dense(y, EK_F32, 1, EXTENTS(2));
    int live = 0;
    for (int round = 0; round < 3; round++) {
        ek_expr *const expr = unary(round == 1 ? EK_OP_RELU : EK_OP_ABS, leaf(input));
        assert_ok(ek_expr_evaluate(expr, &output, &options));
        assert_true(y[0] == (round == 1 ? 0 : 4) && y[1] == 9);
        assert_true(round == 0 || cuda_double.live == live);
        live = cuda_double.live;
    }
    assert_int_equal(counters_of(options.context).kernels_from_disk, 1);
    drop_expressions(NULL);
    ek_context_destroy(options.context);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, use_an_empty_cache, remove_the_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(processes_may_fill_the_cache_at_once),
        TEST(other_extents_and_scalars_compile_only_a_handful_of_kernels),
        TEST(an_entry_serves_its_own_device_alone),
        TEST(an_unsound_entry_is_a_miss_and_is_replaced),
        TEST(a_cache_that_is_off_or_cannot_be_written_stops_nothing),
        TEST(a_full_cache_loses_the_entries_that_have_gone_unused_the_longest),
        TEST(only_the_latest_kernels_of_expressions_stay_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
