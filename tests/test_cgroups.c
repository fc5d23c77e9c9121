/* Threads and memory obey a cgroup's limits. Each test builds its own /proc and /sys. */
#include "base/os/cgroup.h"
#include "literals.h"
#include "support/system_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MIB = 1 << 20 };

/* The linker sends the library's own questions here, so that they too are about `root`. */
__typeof__(ek_cgroup_cpus) __real_ek_cgroup_cpus, __wrap_ek_cgroup_cpus;
__typeof__(ek_cgroup_free_bytes) __real_ek_cgroup_free_bytes, __wrap_ek_cgroup_free_bytes;

int64_t __wrap_ek_cgroup_cpus(const char *asked) {
    (void)asked;
    return __real_ek_cgroup_cpus(root);
}

int64_t __wrap_ek_cgroup_free_bytes(const char *asked, int64_t free_swap) {
    return __real_ek_cgroup_free_bytes(root, *asked ? free_swap : 0);
}

static void a_quota_of_two_cores_gives_2(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/\n");
    write_file("sys/fs/cgroup/cpu.max", "200000 100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 2);
}

static void part_of_a_core_counts_as_a_core(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/\n");
    write_file("sys/fs/cgroup/cpu.max", "250000 100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 3);
    write_file("sys/fs/cgroup/cpu.max", "1000 100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 1);
}

static void the_tightest_quota_among_a_groups_ancestors_counts(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/pods/ours/job\n");
    write_file("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
    write_file("sys/fs/cgroup/pods/theirs/cpu.max", "100000 100000\n");
    write_file("sys/fs/cgroup/pods/ours/cpu.max", "200000 50000\n");
    write_file("sys/fs/cgroup/pods/ours/job/cpu.max", "max 100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 4);
}

static void version_1_is_read_from_the_cpu_controllers_group(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "300000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 3);
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(ek_cgroup_cpus(root), INT64_MAX);
}

static void a_container_finds_its_quota_at_the_top_whatever_its_group_is_called(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "4:cpu:/docker/0123abcd\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "500000\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ek_cgroup_cpus(root), 5);
}

static void missing_or_garbled_files_set_no_limit(void **state) {
    (void)state;
    assert_int_equal(ek_cgroup_cpus(root), INT64_MAX);
    write_file("proc/self/cgroup", "garbage\n::\n0::/\n");
    static const char *const texts[] = {"", "max 100000\n", "200000\n", "200000 0\n", "x y\n"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        write_file("sys/fs/cgroup/cpu.max", texts[i]);
        assert_int_equal(ek_cgroup_cpus(root), INT64_MAX);
    }
}

static void the_default_thread_count_is_the_quota(void **state) {
    (void)state;
    write_file("sys/fs/cgroup/cpu.max", "100000 100000\n");
    ek_context *const context = make_context(0);
    int32_t threads = 0;
    assert_ok(ek_context_get_threads(context, &threads));
    assert_int_equal(threads, 1);
    ek_context_destroy(context);
}

static void free_memory_is_the_limit_less_what_cannot_be_dropped(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/pod/job\n");
    write_file("sys/fs/cgroup/pod/job/memory.max", "max\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 0), INT64_MAX);
    write_file("sys/fs/cgroup/pod/memory.max", "9000\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 0), 9000);
    write_file("sys/fs/cgroup/pod/memory.current", "8000\n");
    write_file("sys/fs/cgroup/pod/memory.stat",
               "anon 4000\nfile 3700\nshmem 3400\ninactive_file 200\n"
               "active_file 100\nslab_reclaimable 30\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 0), 1330);
    assert_int_equal(ek_cgroup_free_bytes(root, 50000), 51330);
    write_file("sys/fs/cgroup/pod/memory.swap.max", "700\n");
    write_file("sys/fs/cgroup/pod/memory.swap.current", "100\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 50000), 1930);
}

static void version_1_limits_memory_and_swap_together(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "4:memory:/job\n1:cpu:/\n0::/\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 0), INT64_MAX);
    write_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n");
    write_file("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "8000\n");
    write_file("sys/fs/cgroup/memory/job/memory.stat",
               "cache 1\nactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 0), 1300);
    write_file("sys/fs/cgroup/memory/job/memory.memsw.limit_in_bytes", "12000\n");
    write_file("sys/fs/cgroup/memory/job/memory.memsw.usage_in_bytes", "8500\n");
    assert_int_equal(ek_cgroup_free_bytes(root, 50000), 3800);
}

static void an_allocation_beyond_the_limit_is_refused(void **state) {
    (void)state;
    write_file("sys/fs/cgroup/memory.max", "104857600\n");
    write_file("sys/fs/cgroup/memory.current", "52428800\n");
    void *memory = NULL;
    assert_fails(ek_allocate(51 * (size_t)MIB, &memory), EK_ERROR_MEMORY, "cgroup leaves 50.0 MiB");
    ek_tensor *tensor = NULL;
    assert_ok(ek_tensor_create(EK_F64, SHAPE(3000, 3000), &tensor));
    assert_fails(ek_fill(VIEW(ek_tensor_view(tensor)), ek_real(1), NULL), EK_ERROR_MEMORY,
                 "cgroup");
    ek_tensor_destroy(tensor);

    /* One that fits is charged at once, so that the next is weighed against what is really left. */
    assert_ok(ek_allocate(40 * (size_t)MIB, &memory));
    unsigned char resident[16] = {0};
    assert_int_equal(mincore((char *)memory + 38 * (size_t)MIB, 4096, resident), 0);
    assert_true(resident[0] & 1);
    ek_free(memory);
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ROOT(a_quota_of_two_cores_gives_2),
        WITH_ROOT(part_of_a_core_counts_as_a_core),
        WITH_ROOT(the_tightest_quota_among_a_groups_ancestors_counts),
        WITH_ROOT(version_1_is_read_from_the_cpu_controllers_group),
        WITH_ROOT(a_container_finds_its_quota_at_the_top_whatever_its_group_is_called),
        WITH_ROOT(missing_or_garbled_files_set_no_limit),
        WITH_ROOT(the_default_thread_count_is_the_quota),
        WITH_ROOT(free_memory_is_the_limit_less_what_cannot_be_dropped),
        WITH_ROOT(version_1_limits_memory_and_swap_together),
        WITH_ROOT(an_allocation_beyond_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
