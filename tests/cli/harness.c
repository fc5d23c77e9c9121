/* The scratch folder, the shell and the files of the command's tests. */
#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[PATH_MAX];

int enter_folder(void **state) {
    (void)state;
    const char *const parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/einkern-test-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) != 0 || !getcwd(folder, sizeof folder) ||
        setenv("EINKERN_COMMAND", EINKERN_COMMAND, 1) != 0)
        return -1;
    const double a[] = {1, 2, 3, 4};
    write_npy("a.npy", "<f8", "(2, 2)", a, sizeof a);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_folder(void **state) {
    (void)state;
    return chdir("/") == 0 ? nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

const transcript *run(const char *format, ...) {
    static transcript result;
    char line[1024], script[sizeof line + 128];
    va_list arguments;
    va_start(arguments, format);
    assert_in_range(vsnprintf(line, sizeof line, format, arguments), 1, sizeof line - 1);
    va_end(arguments);
    snprintf(script, sizeof script, "PATH=\"${EINKERN_COMMAND%%/*}:$PATH\"; (%s) >stdout 2>stderr",
             line);

    const int status = system(script); /* NOLINT(cert-env33-c): a shell is what users have */
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    read_file("stdout", result.out, sizeof result.out);
    read_file("stderr", result.err, sizeof result.err);
    /* A sanitizer's exit status is the same as that of a failure that a test may expect. */
    if (strstr(result.err, "Sanitizer") || strstr(result.err, "runtime error"))
        fail_msg("%s\n%s", line, result.err);
    return &result;
}

const transcript *run_against_lock(const char *path, const char *line) {
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    assert_int_equal(fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    run("rm -f said done; ((%s) 2>said; echo $? >done) >printed & "
        "until grep -qs waiting said || test -e done; do sleep 0.05; done",
        line);
    const bool has_waited = access("done", F_OK) != 0;
    close(descriptor);
    assert_true(has_waited);
    return run(
        "until test -s done; do sleep 0.05; done; cat printed; cat said >&2; exit $(cat done)");
}

void expect_output(const char *line, const char *out) {
    const transcript *const ran = run("%s", line);
    if (ran->status != 0 || *ran->err || strcmp(ran->out, out) != 0)
        fail_msg("%s\nexited with %d and printed\n%s%s\nin place of\n%s", line, ran->status,
                 ran->out, ran->err, out);
}

void expect_error(const char *line, int status, const char *message) {
    const transcript *const ran = run("%s", line);
    if (ran->status != status || *ran->out || !strstr(ran->err, message))
        fail_msg("%s\nexited with %d and printed\n%s%s\nin place of %d and\n%s", line, ran->status,
                 ran->out, ran->err, status, message);
}

void expect_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("no \"%s\" in\n%s", part, text);
}

double json_number(const char *json, const char *key) {
    char member[64];
    const int length = snprintf(member, sizeof member, "\"%s\": ", key);
    expect_contains(json, member);
    return strtod(strstr(json, member) + length, NULL);
}

size_t read_file(const char *path, char *contents, size_t capacity) {
    FILE *const file = fopen(path, "rb");
    assert_non_null(file);
    const size_t length = fread(contents, 1, capacity - 1, file);
    contents[length] = '\0';
    assert_int_equal(fgetc(file), EOF);
    fclose(file);
    return length;
}

void write_file(const char *path, const void *contents, size_t length) {
    FILE *const file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(contents, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

void write_raw_npy(const char *path, int version, const char *dictionary, const void *elements,
                   size_t bytes) {
    FILE *const file = fopen(path, "wb");
    assert_non_null(file);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    const size_t length = strlen(dictionary) + 1;
    for (int i = 0; i < (version == 1 ? 2 : 4); i++)
        fputc((int)(length >> 8 * i & 255), file);
    fprintf(file, "%s\n", dictionary);
    assert_int_equal(fwrite(elements, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

void write_npy(const char *path, const char *descr, const char *shape, const void *elements,
               size_t bytes) {
    char dictionary[1024];
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape);
    write_raw_npy(path, 1, dictionary, elements, bytes);
}
