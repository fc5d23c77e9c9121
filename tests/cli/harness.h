/* Runs the `einkern` command from a shell, in a scratch folder, on files made byte by byte. */
#ifndef TESTS_CLI_HARNESS_H
#define TESTS_CLI_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test that starts in a new folder, which holds a.npy: [[1, 2], [3, 4]] in f64. */
#define CLI_TEST(function) cmocka_unit_test_setup_teardown(function, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

typedef struct transcript {
    int status; /* as the shell gives it */
    char out[1 << 16], err[1 << 12];
} transcript;

/* Runs a line of shell with the command on its PATH. The transcript lasts until the next run. */
__attribute__((format(printf, 1, 2))) const transcript *run(const char *format, ...);

/* The line succeeds, prints exactly `out`, and says nothing on stderr. */
void expect_output(const char *line, const char *out);

/* The line exits with `status`, prints nothing, and has `message` in its stderr. */
void expect_error(const char *line, int status, const char *message);

void expect_contains(const char *text, const char *part);

/* The number after the first `"key": ` in a JSON text. */
double json_number(const char *json, const char *key);

/* Runs a line as run() does while this process has a record lock on a file, which it gives up once
 * the line has said "waiting" on stderr. */
const transcript *run_against_lock(const char *path, const char *line);

/* Returns the file's length, and ends its contents with a NUL. */
size_t read_file(const char *path, char *contents, size_t capacity);
void write_file(const char *path, const void *contents, size_t length);

/* A .npy file of any version, with the dictionary as it is given. */
void write_raw_npy(const char *path, int version, const char *dictionary, const void *elements,
                   size_t bytes);

/* A version 1 file in C order, such as write_npy("x.npy", "<f8", "(2, 3)", x, sizeof x). */
void write_npy(const char *path, const char *descr, const char *shape, const void *elements,
               size_t bytes);

#endif
