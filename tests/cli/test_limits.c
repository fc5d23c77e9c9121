/* The command within a cap on its memory and on its processor time. */
#include "harness.h"

#include <stdio.h>

#include <unistd.h>

static void impossible_sizes_are_refused_within_1_gib_and_5_seconds(void **state) {
    (void)state;
    static const uint8_t bytes[1 << 16];
    write_npy("claim.npy", "|u1", "(1152921504606846976,)", bytes, 8);
    write_npy("overflow.npy", "<f8", "(4294967296, 4294967296)", bytes, 8);
    write_npy("x.npy", "|u1", "(65536,)", bytes, sizeof bytes);
    static const char *const cases[][2] = {
        {"einkern einsum i claim.npy", "needs 1152921504606846976 bytes, but it holds 8"},
        {"cat claim.npy | einkern einsum i -", "needs 1152921504606846976 bytes, but it holds 8"},
        {"cat claim.npy /dev/zero | einkern einsum i -", "standard input: out of memory"},
        {"einkern info overflow.npy", "overflows 64 bits"},
        {"einkern einsum i,j x.npy x.npy", "the result: u8 (65536, 65536): out of memory"},
        {"einkern einsum i,j,k,l x.npy x.npy x.npy x.npy", "64 bits"},
        {"einkern info /dev/zero", "is not text"},
        {"yes 1 | einkern info -", "standard input: out of memory"},
        {"printf '\\377\\377\\377\\377\\0\\0\\0\\0{' | einkern info -", "the limit is 16777216"},
        {"printf '\\377\\0\\0\\0\\0\\0\\0\\0%-255s' "
         "'{\"a\":{\"dtype\":\"U8\",\"shape\":[1152921504606846976],"
         "\"data_offsets\":[0,1]}}' | einkern info -",
         "each from 0 to 2^53 - 1"},
        {"(printf '\\0\\0\\0\\1\\0\\0\\0\\0{\"a\":['; yes 0, | tr -d '\\n') | einkern info -",
         "bad JSON"},
        {"(printf '\\0\\0\\1\\0\\0\\0\\0\\0{\"a\":'; yes [) | einkern info -", "bad JSON"},
        {"einkern params --tuning /dev/zero", "null byte"},
        {"yes | einkern tune /dev/stdin -o none", "larger than 64 MiB"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char line[512];
        snprintf(line, sizeof line, "ulimit -v 1048576; ulimit -t 5; %s", cases[i][0]);
        expect_error(line, 1, cases[i][1]);
    }
}

/* The limit is on the heap and on other private memory that can be written. */
static void large_inputs_are_mapped_and_not_copied(void **state) {
    (void)state;
    write_raw_npy("x.npy", 1, "{'descr': '<f4', 'fortran_order': False, 'shape': (8192, 8192)}  ",
                  "", 0);
    expect_output("printf '\\110\\0\\0\\0\\0\\0\\0\\0%-72s' "
                  "'{\"x\":{\"dtype\":\"F32\",\"shape\":[8192,8192],\"data_offsets\":[0,268435456]}"
                  "}' >m.safetensors",
                  "");
    char header[256];
    const size_t length = read_file("x.npy", header, sizeof header);
    assert_int_equal(truncate("x.npy", (off_t)length + (1 << 28)), 0);
    expect_output("truncate -s +268435456 m.safetensors; ulimit -d 65536; "
                  "einkern einsum ij,ij x.npy m.safetensors:x --threads 2 && einkern einsum 'ij->' "
                  "- --threads 2 <x.npy",
                  "0.0\n0.0\n");
    expect_error("ulimit -d 65536; cat x.npy | einkern einsum 'ij->' -", 1, "out of memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(impossible_sizes_are_refused_within_1_gib_and_5_seconds),
        CLI_TEST(large_inputs_are_mapped_and_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
