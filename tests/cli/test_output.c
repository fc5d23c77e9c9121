/* How -o treats the file that it replaces. */
#include "harness.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char squared[] = "[[ 7.0 10.0]\n [15.0 22.0]]\n";

static bool temporary_exists(void) {
    glob_t found;
    const bool exists = glob(".einkern-*", 0, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

static void expect_only_the_old_output(void) {
    char contents[16];
    read_file("c.npy", contents, sizeof contents);
    assert_string_equal(contents, "old");
    assert_false(temporary_exists());
}

static mode_t mode_of(const char *path) {
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status.st_mode;
}

static void the_output_may_be_an_input(void **state) {
    (void)state;
    expect_output("einkern einsum 'ij,jk->ik' a.npy a.npy -o a.npy", "");
    expect_output("einkern einsum ij a.npy", squared);
    assert_false(temporary_exists());
}

static void a_refused_contraction_leaves_the_old_output(void **state) {
    (void)state;
    write_file("c.npy", "old", 3);
    expect_error("einkern matmul a.npy missing.npy -o c.npy", 1, "missing.npy");
    expect_only_the_old_output();
}

static void a_failed_write_leaves_the_old_output(void **state) {
    (void)state;
    static const double zeros[100];
    write_npy("x.npy", "<f8", "(100,)", zeros, sizeof zeros);
    write_file("c.npy", "old", 3);
    /* The first fails while writing, the second only when its buffer is flushed. */
    expect_error("ulimit -f 1; einkern einsum i,j x.npy x.npy -o c.npy", 1, "cannot write c.npy");
    expect_error("ulimit -f 1; einkern einsum i,jk x.npy a.npy -o c.npy", 1, "cannot write c.npy");
    expect_only_the_old_output();
}

static bool can_make_nameless_files(void) {
    const int descriptor = open(".", O_TMPFILE | O_WRONLY, 0600);
    return descriptor >= 0 && close(descriptor) == 0;
}

/* The input is a pipe that brings nothing, so the command waits with its output open. */
static void a_signal_leaves_the_old_output(void **state) {
    (void)state;
    write_file("c.npy", "old", 3);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGKILL};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        const pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) {
            signal(signals[i], SIG_DFL);
            execl("/bin/sh", "sh", "-c", "exec \"$EINKERN_COMMAND\" einsum i pipe -o c.npy", NULL);
            _exit(127);
        }
        const int writer = open("pipe", O_WRONLY); /* returns once the command has opened it */
        int status;
        kill(child, signals[i]);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(close(writer) == 0 && WIFSIGNALED(status) && WTERMSIG(status) == signals[i]);
        if (signals[i] == SIGKILL && !can_make_nameless_files())
            expect_output("rm .einkern-*", "");
        expect_only_the_old_output();
    }
}

/* The second input is a pipe, which the command opens only after it has mapped the first. */
static void an_input_that_changes_meanwhile_is_an_error_that_leaves_the_old_output(void **state) {
    (void)state;
    static const double zeros[1 << 19];
    static const char *const changes[] = {
        "truncate -s 0 x", "truncate -s -8 x",
        "printf 1 | dd of=x bs=1 seek=999 conv=notrunc status=none"};
    write_npy("x.npy", "<f8", "(524288,)", zeros, sizeof zeros);
    write_file("c.npy", "old", 3);
    /* Written by the command, so that the elements are aligned and are used where they are. */
    expect_output("mkfifo pipe; einkern einsum i x.npy -o x.safetensors && "
                  "einkern einsum i x.npy -o x.npy",
                  "");
    for (size_t i = 0; i < 2 * sizeof changes / sizeof *changes; i++) {
        const transcript *const ran = run("cp x.%s x; touch -d yesterday x; (%s; echo 2) >pipe & "
                                          "einkern einsum i, x pipe -o c.npy",
                                          i % 2 ? "npy" : "safetensors", changes[i / 2]);
        assert_int_equal(ran->status, 1);
        assert_string_equal(ran->err,
                            "einkern: x: was truncated or changed while it was being read\n");
        expect_only_the_old_output();
    }
    /* A file that is replaced stays whole for whoever has it open. */
    expect_output("cp a.npy x; (mv x.npy x; echo 2) >pipe & einkern einsum ii, x pipe", "10.0\n");
}

static void a_replaced_file_keeps_its_extended_attributes(void **state) {
    (void)state;
    char value[8] = "";
    if (setxattr("a.npy", "user.origin", "lab", 3, 0) != 0)
        skip(); /* this file system has none */
    expect_output("einkern matmul a.npy a.npy -o a.npy", "");
    assert_int_equal(getxattr("a.npy", "user.origin", value, sizeof value - 1), 3);
    assert_string_equal(value, "lab");
}

static void a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(void **state) {
    (void)state;
    expect_output("umask 027; einkern matmul a.npy a.npy -o c.npy", "");
    assert_int_equal(mode_of("c.npy"), S_IFREG | 0640);
    expect_output("chmod 604 c.npy; einkern matmul a.npy a.npy -o c.npy", "");
    assert_int_equal(mode_of("c.npy"), S_IFREG | 0604);
}

static void a_read_only_file_is_not_replaced(void **state) {
    (void)state;
    if (geteuid() == 0)
        skip(); /* nothing is read-only to root */
    write_file("c.npy", "old", 3);
    expect_error("chmod 444 c.npy; einkern matmul a.npy a.npy -o c.npy", 1, "Permission denied");
    expect_only_the_old_output();
}

static void symbolic_links_are_followed_whether_or_not_their_target_exists(void **state) {
    (void)state;
    expect_output("mkdir runs && ln -s c.npy runs/last && ln -s runs/last link", "");
    expect_output("einkern einsum ij a.npy -o link && einkern matmul link link -o link", "");
    assert_true(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("runs/last")));
    expect_output("einkern einsum ij runs/c.npy", squared);
    expect_error("ln -s loop loop; einkern einsum ij a.npy -o loop", 1, "cannot write loop");
}

static void pipes_are_written_to_and_not_replaced(void **state) {
    (void)state;
    expect_output("mkfifo pipe; einkern matmul a.npy a.npy -o pipe & einkern einsum ij pipe; wait",
                  squared);
    assert_true(S_ISFIFO(mode_of("pipe")));
    expect_output("einkern matmul a.npy a.npy -o /dev/fd/1 | einkern einsum ij /dev/fd/0", squared);
}

static void standard_output_is_appended_to_when_the_shell_says_so(void **state) {
    (void)state;
    write_file("c.npy", "old", 3);
    expect_output("einkern matmul a.npy a.npy -o /dev/fd/1 >>c.npy && "
                  "tail -c +4 c.npy | einkern einsum ij /dev/fd/0",
                  squared);
}

static void an_impossible_output_is_refused_before_the_inputs_are_read(void **state) {
    (void)state;
    expect_error("einkern einsum i missing.npy -o nowhere/c.npy", 1, "cannot write nowhere/c.npy");
    expect_error("einkern einsum i missing.npy -o .", 1, "Is a directory");
    expect_error("einkern einsum i missing.npy -o c.npy --dtype bf16", 2, ".npy has no bf16");
    assert_int_equal(access("c.npy", F_OK), -1);
}

static void a_failure_to_print_is_an_error(void **state) {
    (void)state;
    expect_error("einkern einsum ij a.npy >&-", 1, "cannot write to standard output");
}

static void a_warning_with_stderr_closed_stays_out_of_the_output(void **state) {
    (void)state;
    expect_output("(cat a.npy; echo) >x.npy; einkern matmul x.npy a.npy -o c.npy 2>&-", "");
    expect_output("einkern einsum ij c.npy", squared);
}

static void a_full_disk_or_a_closed_pipe_is_a_failure_in_every_format(void **state) {
    (void)state;
    static const double zeros[300];
    write_npy("x.npy", "<f8", "(300,)", zeros, sizeof zeros);
    static const char *const formats[] = {"npy", "npz", "safetensors", "csv"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        setenv("FORMAT", formats[i], 1);
        expect_error("einkern einsum ij a.npy -o /dev/full --format $FORMAT", 1, "No space left");
        expect_error("trap '' PIPE; (einkern einsum i,j x.npy x.npy -o - --format $FORMAT || "
                     "echo $? >status) | true; exit $(cat status)",
                     1, "Broken pipe");
    }
}

/* Runs a line with one descriptor on a terminal, and returns what that has received. */
static const char *on_terminal(const char *line, int descriptor) {
    static char shown[4096];
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    run("%s %d>%s", line, descriptor, ptsname(terminal));
    const ssize_t length = read(terminal, shown, sizeof shown - 1);
    shown[length > 0 ? length : 0] = '\0';
    close(terminal);
    return shown;
}

/* Its input comes late, which makes the run a long one on any machine. */
static void a_terminal_gets_progress_and_no_binary_file(void **state) {
    (void)state;
    static const char slow[] = "(sleep 1; cat x.npy) | einkern matmul - x.npy -o c.npy";
    static const float zeros[1024 * 1024];
    write_npy("x.npy", "<f4", "(1024, 1024)", zeros, sizeof zeros);
    expect_contains(on_terminal(slow, STDERR_FILENO), "% done");
    expect_output(slow, "");
    assert_string_equal(on_terminal("einkern einsum ij a.npy -o -", STDOUT_FILENO), "");
    expect_contains(on_terminal("einkern einsum ij a.npy -o - --format csv", STDOUT_FILENO),
                    "1.0,2.0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(the_output_may_be_an_input),
        CLI_TEST(a_refused_contraction_leaves_the_old_output),
        CLI_TEST(a_failed_write_leaves_the_old_output),
        CLI_TEST(a_signal_leaves_the_old_output),
        CLI_TEST(an_input_that_changes_meanwhile_is_an_error_that_leaves_the_old_output),
        CLI_TEST(a_replaced_file_keeps_its_extended_attributes),
        CLI_TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode),
        CLI_TEST(a_read_only_file_is_not_replaced),
        CLI_TEST(symbolic_links_are_followed_whether_or_not_their_target_exists),
        CLI_TEST(pipes_are_written_to_and_not_replaced),
        CLI_TEST(standard_output_is_appended_to_when_the_shell_says_so),
        CLI_TEST(an_impossible_output_is_refused_before_the_inputs_are_read),
        CLI_TEST(a_failure_to_print_is_an_error),
        CLI_TEST(a_full_disk_or_a_closed_pipe_is_a_failure_in_every_format),
        CLI_TEST(a_terminal_gets_progress_and_no_binary_file),
        CLI_TEST(a_warning_with_stderr_closed_stays_out_of_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
