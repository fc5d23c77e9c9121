/* Files with several named tensors, sound and damaged. test_interchange.py has other writers'. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static const char *const extensions[] = {"npz", "safetensors"};

static void write_safetensors(const char *header, const void *elements, size_t bytes) {
    const uint64_t length = strlen(header);
    FILE *const file = fopen("m.safetensors", "wb");
    assert_non_null(file);
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fwrite(elements, 1, bytes, file);
    assert_int_equal(fclose(file), 0);
}

static void a_missing_name_gets_the_list_and_info_has_the_shapes(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        setenv("M", i ? "m.safetensors" : "m.npz", 1);
        expect_output("einkern einsum ij a.npy -o $M:weight && einkern einsum ii $M -o $M:trace "
                      "--dtype f16 && "
                      "einkern info $M",
                      "f64        32 B  (2, 2)                   weight\n"
                      "f16         2 B  ()                       trace\n");
        expect_error("einkern einsum ij $M:traces", 1,
                     "no tensor named 'traces'; it has:\n  trace\n  weight\n");
        expect_error("einkern einsum ij $M", 1, "holds several tensors");
        expect_output("cat $M | einkern einsum ,ii -:trace -:weight", "25.0\n");
    }
    expect_error("einkern einsum ij a.npy:x", 1, "holds one tensor, which has no name");
    expect_error("einkern einsum ij none.npz:x", 1, "cannot read none.npz: No such file");
    expect_output("cp a.npy 'a.npz:b'; einkern einsum ii a.npz:b", "5.0\n");
}

static void writers_at_one_time_each_add_their_tensor(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const transcript *const ran =
            run("for n in 1 2 3 4 5 6 7 8; do einkern einsum ij a.npy -o m.%s:$n & done; "
                "wait; einkern info m.%s | wc -l",
                extensions[i], extensions[i]);
        assert_string_equal(ran->out, "8\n");
    }
}

static void a_script_s_own_lock_is_no_obstacle_and_a_writer_s_is_named(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const char *const path = i ? "m.safetensors" : "m.npz";
        setenv("M", path, 1);
        expect_output("flock . timeout 20 einkern matmul a.npy a.npy -o $M:k && "
                      "flock $M timeout 20 einkern einsum ij a.npy -o $M:a",
                      "");
        const transcript *const ran = run_against_lock(path, "einkern einsum ij a.npy -o $M:b");
        assert_int_equal(ran->status, 0);
        expect_contains(ran->err, "waiting for another process to unlock m.");
        expect_output("einkern einsum ii,jj,kk $M:k $M:a $M:b", "725.0\n");
    }
}

static void a_header_may_begin_with_white_space(void **state) {
    (void)state;
    write_safetensors("  \n{" ENTRY("a", "F32", "2", "0,8") "}", (float[]){1, 2}, 8);
    expect_output("einkern einsum i - <m.safetensors", "[1.0 2.0]\n");
    expect_output("einkern einsum i,i m.safetensors:a m.safetensors:a -o m.safetensors:b && "
                  "einkern einsum i, m.safetensors:a m.safetensors:b",
                  "[ 5.0 10.0]\n");
    write_safetensors(" [1]", "", 0);
    expect_error("einkern info m.safetensors", 1, "it is no JSON object");
}

static void a_failure_leaves_the_archive_as_it_was(void **state) {
    (void)state;
    static const double zeros[100];
    write_npy("x.npy", "<f8", "(100,)", zeros, sizeof zeros);
    for (int i = 0; i < 2; i++) {
        setenv("M", i ? "m.safetensors" : "m.npz", 1);
        expect_output("einkern einsum ij a.npy -o $M:a && cp $M before", "");
        expect_error("ulimit -f 4; einkern einsum i,j x.npy x.npy -o $M:a", 1, "File too large");
        expect_output("cmp $M before && ls -A | grep -c einkern- || true", "0\n");
        expect_error("echo notes >$M; einkern einsum ij a.npy -o $M:a", 1, "move it away first");
        expect_output("cat $M", "notes\n");
    }
}

static void an_archive_cut_anywhere_or_with_a_flipped_bit_is_refused(void **state) {
    (void)state;
    for (int i = 1; i >= 0; i--) {
        char whole[1024];
        assert_int_equal(
            run("einkern einsum ij a.npy -o - --format %s >whole", extensions[i])->status, 0);
        const size_t size = read_file("whole", whole, sizeof whole);
        for (size_t length = 0; length < size; length += 1 + length / 8) {
            write_file(i ? "m.safetensors" : "m.npz", whole, length);
            assert_int_equal(run("einkern einsum ij m.%s", extensions[i])->status, 1);
        }
        if (i == 0) {
            *(char *)memmem(whole, size, &(double){3}, sizeof(double)) ^= 1;
            write_file("m.npz", whole, size);
            expect_error("einkern einsum ij m.npz", 1, "m.npz:result: is damaged: CRC error");
        }
    }
}

static void a_header_that_disagrees_with_itself_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{" ENTRY("a", "F32", "3", "0,8") "}", "'a' declares f32 (3,), but has 8 bytes"},
        {"{" ENTRY("a", "F32", "3", "0,12") "}",
         "truncated: its tensors need 12 bytes, but it holds 8"},
        {"{" ENTRY("a", "F32", "1", "0,4") "}", "goes on after its last tensor"},
        {"{" ENTRY("a", "F32", "1", "4,8") "}", "'a' does not begin where"},
        {"{" ENTRY("a", "F32", "2", "0,8") "," ENTRY("b", "F32", "1", "4,8") "}",
         "'b' does not begin"},
        {"{" ENTRY("a", "F32", "1", "0,4") "," ENTRY("a", "F32", "1", "4,8") "}",
         "'a' is there twice"},
        {"{" ENTRY("a", "F32", "2.5", "0,8") "}", "needs a shape"},
        {"{" ENTRY("a", "F32", "-2", "0,8") "}", "needs a shape"},
        {"{" ENTRY("a", "F32", "2", "8,0") "}", "needs two ascending data_offsets"},
        {"{" ENTRY("a\\u0000b", "F32", "2", "0,8") "}", "it has a NUL"},
        {"{" ENTRY("a", "F8_E4M3", "8", "0,8") "}",
         "m.safetensors:a: holds elements of type F8_E4M3"},
        {"{\"a\":[]}", "'a' has no dtype"},
        {"{\"a\":", "bad JSON"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_safetensors(cases[i][0], (float[]){1, 2}, 8);
        expect_error("einkern einsum i m.safetensors:a", 1, cases[i][1]);
    }
}

static void unaligned_tensors_are_read_and_unknown_types_are_kept(void **state) {
    (void)state;
    write_safetensors("{" ENTRY("a", "F8_E4M3", "1", "0,1") "," ENTRY("b", "I16", "1", "1,3") "} ",
                      "\x7f\x01\x02", 3);
    expect_output("einkern einsum i m.safetensors:b -o m.safetensors:c; tail -c 5 m.safetensors",
                  "\x01\x02\x01\x02\x7f");
    write_safetensors("{" ENTRY("a", "U8", "1", "0,1") "," ENTRY("b", "I16", "1", "1,3") "} ",
                      "\x7f\x01\x02", 3);
    expect_output("einkern einsum i m.safetensors:b", "[513]\n");
}

static void names_stay_text(void **state) {
    (void)state;
    write_safetensors(
        "{" ENTRY("\\u001b[2J\\n\\\"\\u009b\\u202e\xff\xc3\xa9", "U8", "1", "0,1") "}", "", 1);
    static const char escaped[] = "\\x1b[2J\\x0a\"\\xc2\\x9b\\xe2\\x80\\xae\\xff\xc3\xa9\n";
    expect_contains(run("einkern info m.safetensors")->out, escaped);
    expect_error("einkern info m.safetensors:x", 1, escaped);
    expect_contains(run("einkern info m.safetensors --json")->out,
                    "\"name\": \"\\u001b[2J\\u000a\\\"\\u009b\\u202e\\ufffd\xc3\xa9\"");
}

static void a_build_without_the_libraries_says_what_to_install(void **state) {
    (void)state;
    expect_output("einkern einsum ij a.npy -o m.npz; einkern einsum ij a.npy -o m.safetensors", "");
    expect_error("einkern_bare einsum ij m.npz", 1, "libzip-dev");
    expect_error("einkern_bare info m.safetensors", 1, "libcjson-dev");
    expect_error("einkern_bare einsum ij a.npy -o m.npz", 1, "libzip-dev");
    expect_output("einkern_bare einsum ij a.npy -o x.csv && einkern_bare einsum ii x.csv", "5.0\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(a_missing_name_gets_the_list_and_info_has_the_shapes),
        CLI_TEST(writers_at_one_time_each_add_their_tensor),
        CLI_TEST(a_script_s_own_lock_is_no_obstacle_and_a_writer_s_is_named),
        CLI_TEST(a_header_may_begin_with_white_space),
        CLI_TEST(a_failure_leaves_the_archive_as_it_was),
        CLI_TEST(an_archive_cut_anywhere_or_with_a_flipped_bit_is_refused),
        CLI_TEST(a_header_that_disagrees_with_itself_is_refused),
        CLI_TEST(unaligned_tensors_are_read_and_unknown_types_are_kept),
        CLI_TEST(names_stay_text),
        CLI_TEST(a_build_without_the_libraries_says_what_to_install),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
