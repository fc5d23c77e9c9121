/* Tuning files, records, the log and `einkern tune`, on the real clock. What the tuner decides is
 * tested on a simulated one, in gpu/test_tuner.c. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORTABLE "--backend cpu:isa=portable"
#define OWN_CONFIG "unset EINKERN_TUNING; export XDG_CONFIG_HOME=$PWD/config; "

static void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

static void a_bare_file_applies_everywhere_however_it_was_saved(void **state) {
    (void)state;
    write_text("t", "\xef\xbb\xbf# mine\r\n\r\n  cpu.tile.vectors = 2 # "
                    "narrow\r\ngpu.tile.rows=32\r\napp.later=3\r\n"
                    "[another machine]\r\ncpu.tile.vectors=3\r\nnew.name=1\r\n[ Everywhere "
                    "]\rCPU.Split.Parts=\"999999\"");
    const transcript *const ran =
        run("EINKERN_PARAMS=cpu.task.aspect=5 einkern params --tuning t --param cpu.thin.rows=3");
    expect_contains(ran->out, "cpu.tile.vectors = 2  (register_tile, from the tuning, default 4");
    expect_contains(ran->out, "cpu.task.aspect = 5  (bespoke, from the environment");
    expect_contains(ran->out, "cpu.thin.rows = 3  (register_tile, from the caller");
    expect_contains(ran->out, "cpu.split.parts = 1024 ");
    expect_contains(ran->err, "using 1024 for 999999");
    expect_contains(run("EINKERN_TUNING=t EINKERN_PARAMS=cpu.tile.vectors=1 einkern params")->out,
                    "cpu.tile.vectors = 1 ");
}

static void params_draws_the_thresholds_as_a_tree(void **state) {
    (void)state;
    expect_contains(
        run("einkern params --param cpu.split.min_depth=77")->out,
        "\n`-- if reached: cpu.split.min_depth = 77\n    `-- if reached: cpu.unsplit.min_bytes");
}

static void a_bad_line_is_an_error_with_its_number(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"cpu.tile.vectors 2", "t: line 2: expected name=value"},
        {"cpu.tile.vectors=2K", "line 2: cpu.tile.vectors must be a whole number"},
        {"cpu.tile.vectors=-1", "line 2: cpu.tile.vectors must be"},
        {"cpu.tile.vector=2",
         "line 2: unknown size 'cpu.tile.vector'; the nearest is 'cpu.tile.vectors'"},
        {"[cpu", "line 2: a section's heading"},
        {"[", "line 2: a section's heading"},
        {"[cpu | m=3]", "line 2: expected [everywhere]"},
        {"format=2", "line 2: the file has format 2"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        run("printf '\\n%%s\\n' '%s' > t", cases[i][0]);
        expect_error("EINKERN_TUNING=t einkern params", 1, cases[i][1]);
    }
    write_file("t", "c\0p\0u\0", 6);
    expect_error("einkern params --tuning t", 1, "UTF-16");
    expect_error("einkern params --tuning missing", 1, "cannot open missing");
}

static void the_users_own_file_is_the_default_and_only_warns_if_it_is_broken(void **state) {
    (void)state;
    run("mkdir -p config/einkern einkern; echo cpu.tile.vectors=2 | tee config/einkern/tuning "
        "einkern/tuning > tuning");
    expect_contains(run(OWN_CONFIG "einkern params")->out, "cpu.tile.vectors = 2 ");
    expect_contains(run(OWN_CONFIG "XDG_CONFIG_HOME=. HOME=. einkern params")->out,
                    "cpu.tile.vectors = 4 ");
    expect_contains(run(OWN_CONFIG "einkern params --tuning none")->out, "cpu.tile.vectors = 4 ");
    const transcript *const ran =
        run(OWN_CONFIG "echo oops >> config/einkern/tuning; einkern params");
    assert_int_equal(ran->status, 0);
    expect_contains(ran->out, "cpu.tile.vectors = 4 ");
    expect_contains(ran->err, "tuning: line 2");
}

/* As version 0.1 wrote it. It must keep its meaning. */
static void a_stored_bucket_applies_to_its_shapes_alone(void **state) {
    (void)state;
    const char *const cpu = run("einkern devices --json")->out;
    char name[128], text[512];
    assert_int_equal(sscanf(strstr(cpu, "\"name\""), "\"name\": \"%127[^\"]", name), 1);
    char *caches;
    const long l1 = strtol(strchr(strstr(cpu, "\"cache_bytes\""), '[') + 1, &caches, 10);
    snprintf(text, sizeof text,
             "format=1\n[cpu %s, portable, L1 %ldK, L2 %ldK | f64 mk,kn->mn m=384 n=192 "
             "k=512]\ncpu.tile.vectors=1\n",
             name, l1 >> 10, strtol(caches + 1, NULL, 10) >> 10);
    write_text("t", text);
    static const char explain[] = "einkern explain --tuning t " PORTABLE;
    expect_contains(run("%s ij,jk --sizes i=300,j=500,k=130", explain)->out, "tile 8x2,");
    assert_null(strstr(run("%s ij,jk --sizes i=300,j=500,k=200", explain)->out, "tile 8x2,"));
    assert_null(strstr(run("%s ij,kj --sizes i=300,j=500,k=130", explain)->out, "tile 8x2,"));
}

static void the_log_has_a_line_for_each_call_with_its_comparisons(void **state) {
    (void)state;
    const transcript *const ran = run("EINKERN_LOG=1 einkern matmul a.npy a.npy");
    expect_contains(ran->err, "einkern: f64 mk,kn->mn m=2 n=2 k=2 on cpu: direct");
    expect_contains(ran->err, ") < cpu.planned.min_work (30000)");
    assert_string_equal(strchr(ran->err, '\n'), "\n");
    expect_error("EINKERN_LOG=yes einkern params", 2, "EINKERN_LOG must be 0 or 1");
}

static void processes_add_to_one_record_and_leave_other_files_alone(void **state) {
    (void)state;
    expect_output("for i in 1 2 3 4; do EINKERN_RECORD=w.tsv einkern matmul a.npy "
                  "a.npy -o $i.npy & done; wait; cat w.tsv",
                  "# einkern workload, format "
                  "1\ncalls\twork\ttypes\ttraits\tdimensions\n4\tproduct\tf64\tnone\t2:2/0/2 "
                  "2:0/1/1 2:1/2/0\n");
    expect_output("printf '# edited' >>w.tsv; EINKERN_RECORD=w.tsv einkern matmul a.npy a.npy -o "
                  "1.npy; tail -n 2 w.tsv | cut -f 1",
                  "# edited\n5\n");
    expect_error("echo precious > w.tsv; EINKERN_RECORD=w.tsv einkern params", 1,
                 "w.tsv is there already");
    expect_output("cat w.tsv", "precious\n");
}

/* As version 0.1 wrote it, with every kind of row. No candidate may give another result. */
static void a_stored_record_is_tuned_whole(void **state) {
    (void)state;
    write_text("w.tsv", "# einkern workload, format 1\ncalls\twork\ttypes\ttraits\tdimensions\n"
                        "3\tproduct\tc64\tadd conjugate-a\t70:1/0/90 80:0/1/1 60:70/-80/0\n"
                        "4\tproduct\tc64\tadd conjugate-a\t70:1/0/90 80:0/1/1 60:70/-80/0\n"
                        "2\tproduct\tu8/i8/i32/i32\tpacked\t50:301/0/170 170:0/304/1 301:1/64/0\n"
                        "2\tproduct\tf16/f16/f16/f32\tscale\t90:90/0/90 90:0/1/1 90:1/90/0\n"
                        "2\tproduct\tf64\tsymmetric-c upper\t90:70/0/90 90:0/70/1 70:1/1/0\n"
                        "2\tproduct\tc128\thermitian-a\t50:50/0/40 40:0/1/1 50:1/40/0\n"
                        "2\tsolve\tf32\tupper unit\t210:210/0/20 20:0/0/1 210:1/0/0\n"
                        "2\tapply\tf64\tnone\t210:210/0/20 20:0/0/1 210:1/0/0\n"
                        "2\tmap\tf32\tnone\t300:310/0/1 310:1/0/300\n");
    const transcript *const ran = run("einkern tune w.tsv --budget 4 -o none --json");
    assert_int_equal(ran->status, 0);
    expect_contains(ran->out,
                    "{\"name\": \"c64 km,kn->mn add conjugate-a m=70 n=80 k=60\", \"calls\": 7");
    int measured = 0;
    for (const char *at = ran->out; (at = strstr(at + 1, "\"obstacle\": \"\""));)
        measured++;
    assert_int_equal(measured, 8);
    assert_true(json_number(ran->out, "tried") > 0 && json_number(ran->out, "failed") == 0);
}

static void a_table_is_read_however_it_was_saved(void **state) {
    (void)state;
    static const char *const tables[] = {
        "name\tspec\tsizes\tcalls\nmm\tij,jk->ik\ti=3,j=4,k=5\t12\n",
        ("\xef\xbb\xbfMy cases;;\r\n\r\nCalls;Sizes;SPEC;Name;\r\n;;;\r\n# one\r\n12; i=3, j=4, "
         "k=5 "
         ";ij,jk;mm;\r\n"),
        "\"name\",spec,sizes,calls,note\rmm,\"ij,jk\",\"i=3,j=4,k=5\",12,\"a \"\"b\"\"\"",
        ",name,spec,sizes,dtype,calls\n0,mm,\"ij,jk\",\"i=3.0,j=4,k=5\",,12.0\n",
        "\"name\" \"spec\" \"sizes\" \"calls\"\n\"1\" \"mm\" \"ij,jk\" \"i=3,j=4,k=5\" 12\n",
        ("note;name;spec;sizes;calls\n\"# a;b\";;;;\n##;old "
         "ones\n\"two\nlines\";mm;ij,jk;i=3,j=4,k=5;1,2E+01\n"),
        "name  spec   sizes        calls\nmm    ij,jk  i=3,j=4,k=5  12\n"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        write_text("w", tables[i]);
        expect_contains(run("einkern tune w --budget 2 -o none --json")->out,
                        "[{\"name\": \"mm\", \"calls\": 12");
    }
    write_text("w", "group\troutine\tm\tn\tk\ttransa\ttransb\nx\tZGEMM\t3\t4\t5\tc\tN\nx\tsdot\t9\t"
                    "1\t1\tN\tN\n");
    const char *const out = run("einkern tune w --budget 2 -o none")->out;
    expect_contains(out, "x  zgemm-3x4x5-TN");
    expect_contains(out, "sdot-9x1x1-NN: not measured, it has no sizes to tune");
}

static void blas_calls_are_read_as_spreadsheets_and_profilers_write_them(void **state) {
    (void)state;
    write_text("w",
               "routine,m,n,k,transa,transb\ncblas_dgemm,1200.0,2,1.2E+01,CblasNoTrans,CblasTrans\n"
               "sgemv_,30,20,,T,\nDSYRK,9,NA,4,N,NA\ndtrsm_64_,8,3,0\ncblas_dnrm2,7\n");
    const char *const out = run("einkern tune w --budget 0.5 -o none")->out;
    static const char *const names[] = {" dgemm-1200x2x12-NT", " sgemv-30x20x1-TN",
                                        " dsyrk-9x1x4-NN", " dtrsm-8x3x1-NN", " dnrm2-7x1x1-NN"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_contains(out, names[i]);
    write_text("w", "routine m n\ndgemv 30 20\n");
    expect_contains(run("einkern tune w --budget 0.5 -o none")->out, " dgemv-30x20x1-NN");
}

static void a_script_s_own_lock_is_no_obstacle_and_a_writer_s_is_named(void **state) {
    (void)state;
    write_text("w", "spec sizes\nij,jk i=9,j=9,k=9\n");
    static const char *const lines[] = {"einkern tune w --budget 3 -o f",
                                        "env EINKERN_RECORD=f einkern matmul a.npy a.npy"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        assert_int_equal(run("rm -f f; flock f timeout 20 %s && test -s f", lines[i])->status, 0);
        const transcript *const ran = run_against_lock("f", lines[i]);
        assert_int_equal(ran->status, 0);
        expect_contains(ran->err, "waiting for another process to unlock f");
    }
}

static void a_bad_table_is_refused_with_its_line_and_nothing_is_written(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"hello", "no line is a header"},
        {"spec sizes", "no rows"},
        {"spec;sizes\nij,jk;", "line 2: it has nothing under 'sizes'"},
        {"spec sizes\nij,jk i=2,j=3", "line 2: the sizes have no extent for 'k'"},
        {"spec sizes\n\nij i=2,j=3,i=4", "line 3: expected each label once"},
        {"spec sizes\nij->k i=2,j=3", "line 2: "},
        {"spec,sizes\nij,jk,i=2,j=3,k=4", "line 2: it has 5 cells"},
        {"spec sizes calls\ni i=2 1.5", "line 2: calls must be a whole number"},
        {"work;types;traits;dimensions\nsolve;f32;none;2:2/0/1 2:0/0/0 2:1/0/0",
         "line 2: the output's strides put two of its elements at one address"},
        {"spec sizes calls\ni i=2 1.25E+01", "line 2: calls must be a whole number"},
        {"spec sizes calls\ni i=2 2E+19", "line 2: calls must be a whole number"},
        {"spec;sizes;calls\ni;i=2;1.000", "'1.000'; leave out any thousands separators"},
        {"calls,spec,sizes\n1,i,i=2\n####,i,i=3", "line 3: calls must be a whole number"},
        {"routine,m,n,k\n#N/A,1,2,3\ndgemm,1,2,3", "line 2: '#N/A'"},
        {"routine,m,n,k\ndgemm,1,2,", "line 2: it has nothing under 'k'"},
        {"routine,m,n,k,m\ndgemm,1,2,3,4", "line 1: two columns are named 'm'"},
        {"spec,sizes\n\"i,i=2\ni,i=3", "line 2: a quote is not closed"},
        {"routine m n k\nqgemm 1 1 1", "line 2: 'qgemm'"},
        {"# einkern workload, format 2\n", "format 2"},
        {"work;types;traits;dimensions\nproduct;c64/f32/f32/f32;none;2:1/1/1",
         "line 2: c64 inputs"},
        {"work;types;traits;dimensions\nsolve;f32;none;4:4/0/2 2:0/0/1 9:1/0/0",
         "line 2: a triangle"},
        {"work;types;traits;dimensions\nmap;f32;none;9:999999999999999999/0/1", "is no dimension"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_text("w", cases[i][0]);
        expect_error("einkern tune w -o t", 1, cases[i][1]);
    }
    expect_error("einkern tune -o a.npy", 1, "a.npy");
    expect_error("einkern tune -o no/such/folder", 1, "cannot write no/such/folder");
    expect_error("einkern tune --budget soon", 2, "--budget takes");
    expect_output("test ! -e t && einkern einsum ii a.npy", "5.0\n");
}

/* Each has a bad size to take back, so each must write a line. */
static void tuners_share_a_file_even_if_one_is_killed_as_it_writes(void **state) {
    (void)state;
    write_text("w", "spec sizes\nij,jk i=99,j=99,k=99\n");
    write_text("t", "# mine\n[elsewhere]\nnew.name=1\n");
    write_text("t.einkern-draft", "[half a");
    const transcript *const ran =
        run("ulimit -c 0; for size in block.max_rows block.depth_bytes cache.l2_bytes; do echo "
            "cpu.$size=1 > $size; "
            "einkern tune w --budget 3 --threads 1 --tuning $size -o t > /dev/null & done; "
            "(ulimit -f 0; exec einkern tune w --budget 3 -o t > /dev/null 2>&1); echo killed $?; "
            "wait; cat t; einkern params --tuning t > /dev/null");
    assert_int_equal(ran->status, 0);
    assert_null(strstr(ran->out, "killed 0"));
    static const char *const lines[] = {"# mine\n[elsewhere]\nnew.name=1\n", "max_rows=0",
                                        "depth_bytes=0", "l2_bytes=0"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        expect_contains(ran->out, lines[i]);
}

static void an_interrupted_sweep_saves_to_the_config_folder_and_reports(void **state) {
    (void)state;
    const transcript *const ran =
        run(OWN_CONFIG "timeout --preserve-status -s INT 2 einkern tune --budget 1000; echo status "
                       "$?; cat config/einkern/tuning");
    expect_contains(ran->out, "square-1024, f32");
    expect_contains(ran->out, "Interrupted after");
    expect_contains(ran->out, "status 130");
    expect_contains(ran->out, "format=1");
    expect_contains(ran->err, " s left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLI_TEST(a_bare_file_applies_everywhere_however_it_was_saved),
        CLI_TEST(params_draws_the_thresholds_as_a_tree),
        CLI_TEST(a_bad_line_is_an_error_with_its_number),
        CLI_TEST(the_users_own_file_is_the_default_and_only_warns_if_it_is_broken),
        CLI_TEST(a_stored_bucket_applies_to_its_shapes_alone),
        CLI_TEST(the_log_has_a_line_for_each_call_with_its_comparisons),
        CLI_TEST(processes_add_to_one_record_and_leave_other_files_alone),
        CLI_TEST(a_stored_record_is_tuned_whole),
        CLI_TEST(a_table_is_read_however_it_was_saved),
        CLI_TEST(blas_calls_are_read_as_spreadsheets_and_profilers_write_them),
        CLI_TEST(a_script_s_own_lock_is_no_obstacle_and_a_writer_s_is_named),
        CLI_TEST(a_bad_table_is_refused_with_its_line_and_nothing_is_written),
        CLI_TEST(tuners_share_a_file_even_if_one_is_killed_as_it_writes),
        CLI_TEST(an_interrupted_sweep_saves_to_the_config_folder_and_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
