/* gemm_batch as one group: however its members are shared out, the result is that of one gemm after
 * another. */

#include "support/check.h"
#include "support/random.h"

#include <cblas.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { GROUPS = 12, MOST_IN_A_GROUP = 9, MEMBERS = GROUPS * MOST_IN_A_GROUP };
enum { MOST_SIDE = 150, LD = MOST_SIDE + 1, MATRIX = LD * MOST_SIDE, INPUTS = 4 };

/* Where the members write, and whether they read there. */
typedef enum { APART, SHARED_OUTPUTS, OVERLAPPING_OUTPUTS, CHAINED, WAYS } way;

typedef struct {
    CBLAS_TRANSPOSE op_a[GROUPS], op_b[GROUPS];
    int m[GROUPS], n[GROUPS], k[GROUPS], ld[GROUPS], sizes[GROUPS];
    double alpha[GROUPS], beta[GROUPS];
    int a[MEMBERS], b[MEMBERS], c[MEMBERS]; /* offsets in one block of memory */
} batch;

enum { ELEMENTS = (INPUTS + MEMBERS) * MATRIX };

static int draw(generator *random, int least, int most) {
    return (int)random_between(random, least, most);
}

static batch draw_batch(generator *random, way how) {
    batch made;
    for (int group = 0; group < GROUPS; group++) {
        const int most = one_in(random, 8) ? MOST_SIDE : 40;
        made.op_a[group] = one_in(random, 2) ? CblasTrans : CblasNoTrans;
        made.op_b[group] = one_in(random, 2) ? CblasTrans : CblasNoTrans;
        made.m[group] = draw(random, most / 2, most);
        made.n[group] = one_in(random, 12) ? 0 : draw(random, most / 2, most);
        made.k[group] = one_in(random, 12) ? 0 : draw(random, most / 2, most);
        made.ld[group] = LD;
        made.sizes[group] = draw(random, 0, most == MOST_SIDE ? 2 : MOST_IN_A_GROUP);
        made.alpha[group] = draw(random, 0, 5) / 8.0;
        made.beta[group] = draw(random, 0, 2) / 2.0;
    }
    for (int i = 0; i < MEMBERS; i++) {
        const int place = how == SHARED_OUTPUTS ? draw(random, 0, 19) : i * 37 % MEMBERS;
        made.c[i] = INPUTS * MATRIX + place * (how == OVERLAPPING_OUTPUTS ? 29 * LD + 7 : MATRIX);
        made.a[i] = how == CHAINED && i % 9 == 8 ? made.c[i - 5] : draw(random, 0, 1) * MATRIX;
        made.b[i] = draw(random, 2, 3) * MATRIX;
    }
    return made;
}

static void run_one_by_one(const batch *all, double *memory) {
    for (int g = 0, i = 0; g < GROUPS; g++)
        for (int member = 0; member < all->sizes[g]; member++, i++)
            cblas_dgemm(CblasColMajor, all->op_a[g], all->op_b[g], all->m[g], all->n[g], all->k[g],
                        all->alpha[g], memory + all->a[i], LD, memory + all->b[i], LD, all->beta[g],
                        memory + all->c[i], LD);
}

static void run_together(const batch *all, double *memory) {
    const double *a[MEMBERS], *b[MEMBERS];
    double *c[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        a[i] = memory + all->a[i];
        b[i] = memory + all->b[i];
        c[i] = memory + all->c[i];
    }
    cblas_dgemm_batch(CblasColMajor, all->op_a, all->op_b, all->m, all->n, all->k, all->alpha, a,
                      all->ld, b, all->ld, all->beta, c, all->ld, GROUPS, all->sizes);
}

static int count_threads(void) {
    DIR *const tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) /* NOLINT: one thread reads it */
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* It comes first, while the pool has no threads. */
static void members_that_are_each_too_small_for_threads_share_them(void **state) {
    (void)state;
    double *const memory = calloc(ELEMENTS, sizeof *memory);
    batch all = draw_batch(&(generator){1}, APART);
    for (int group = 0; group < GROUPS; group++) {
        all.m[group] = all.n[group] = all.k[group] = 20 + group;
        all.sizes[group] = MOST_IN_A_GROUP;
    }
    einkern_blas_set_num_threads(2);
    const int before = count_threads();
    run_one_by_one(&all, memory);
    assert_int_equal(count_threads(), before);
    run_together(&all, memory);
    assert_true(count_threads() > before);
    free(memory);
}

/* The numbers are small and whole, and the scalars are eighths, so the sums are exact. */
static void a_batch_is_its_members_in_order_on_any_number_of_threads(void **state) {
    (void)state;
    double *const before = malloc(3 * ELEMENTS * sizeof *before);
    double *const expected = before + ELEMENTS, *const found = expected + ELEMENTS;
    generator random = {2};
    for (int i = 0; i < ELEMENTS; i++)
        before[i] = draw(&random, -1, 1);
    for (int round = 0; round < WAYS + scaled(12); round++) {
        const batch all = draw_batch(&random, (way)(round % WAYS));
        run_one_by_one(&all, memcpy(expected, before, ELEMENTS * sizeof *before));
        for (int threads = 1; threads <= 7; threads += threads) {
            einkern_blas_set_num_threads(threads);
            run_together(&all, memcpy(found, before, ELEMENTS * sizeof *before));
            int wrong = 0;
            for (int i = 0; i < ELEMENTS; i++)
                wrong += found[i] != expected[i];
            assert_int_equal(wrong, 0);
        }
    }
    free(before);
}

/* Each member doubles the output of the one before, and all lie evenly spaced. */
static void evenly_spaced_members_still_run_in_order(void **state) {
    (void)state;
    enum { COUNT = 4 };
    for (int descends = 0; descends < 2; descends++) {
        double numbers[COUNT + 1] = {1, 1, 1, 1, 1}, *c[COUNT];
        const double two = 2, *a[COUNT], *b[COUNT];
        for (int i = 0; i < COUNT; i++) {
            a[i] = numbers + (descends ? COUNT - i : i);
            b[i] = &two;
            c[i] = numbers + (descends ? COUNT - i - 1 : i + 1);
        }
        const CBLAS_TRANSPOSE op = CblasNoTrans;
        const int one = 1;
        cblas_dgemm_batch(CblasColMajor, &op, &op, &one, &one, &one, &(double){1}, a, &one, b, &one,
                          &(double){0}, c, &one, 1, &(int){COUNT});
        assert_true(*c[COUNT - 1] == 16);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_that_are_each_too_small_for_threads_share_them),
        cmocka_unit_test(a_batch_is_its_members_in_order_on_any_number_of_threads),
        cmocka_unit_test(evenly_spaced_members_still_run_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
