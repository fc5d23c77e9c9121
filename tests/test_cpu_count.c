/* The default thread count obeys a cgroup's quota. Each test builds its own /proc and /sys. */
#include "backend/cpu/hardware.h"
#include "support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[32];

static int make_root(void **state) {
    (void)state;
    strcpy(root, "cgroups-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *const file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void a_quota_of_two_cores_on_a_host_of_64_gives_2(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/\n");
    write_file("sys/fs/cgroup/cpu.max", "200000 100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 2);
    assert_int_equal(ek_usable_cpus(1, root), 1);
}

static void part_of_a_core_counts_as_a_core(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/\n");
    write_file("sys/fs/cgroup/cpu.max", "250000 100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 3);
    write_file("sys/fs/cgroup/cpu.max", "1000 100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 1);
}

static void the_tightest_quota_among_a_groups_ancestors_counts(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "0::/pods/ours/job\n");
    write_file("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
    write_file("sys/fs/cgroup/pods/theirs/cpu.max", "100000 100000\n");
    write_file("sys/fs/cgroup/pods/ours/cpu.max", "200000 50000\n");
    write_file("sys/fs/cgroup/pods/ours/job/cpu.max", "max 100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 4);
}

static void version_1_is_read_from_the_cpu_controllers_group(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "300000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 3);
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(ek_usable_cpus(64, root), 64);
}

static void a_container_finds_its_quota_at_the_top_whatever_its_group_is_called(void **state) {
    (void)state;
    write_file("proc/self/cgroup", "4:cpu:/docker/0123abcd\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "500000\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(ek_usable_cpus(64, root), 5);
}

static void missing_or_garbled_files_leave_the_affinity_count(void **state) {
    (void)state;
    assert_int_equal(ek_usable_cpus(64, root), 64);
    write_file("proc/self/cgroup", "garbage\n::\n0::/\n");
    static const char *const texts[] = {"", "max 100000\n", "200000\n", "200000 0\n", "x y\n"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        write_file("sys/fs/cgroup/cpu.max", texts[i]);
        assert_int_equal(ek_usable_cpus(64, root), 64);
    }
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ROOT(a_quota_of_two_cores_on_a_host_of_64_gives_2),
        WITH_ROOT(part_of_a_core_counts_as_a_core),
        WITH_ROOT(the_tightest_quota_among_a_groups_ancestors_counts),
        WITH_ROOT(version_1_is_read_from_the_cpu_controllers_group),
        WITH_ROOT(a_container_finds_its_quota_at_the_top_whatever_its_group_is_called),
        WITH_ROOT(missing_or_garbled_files_leave_the_affinity_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
