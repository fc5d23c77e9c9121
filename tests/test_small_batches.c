/* The kernels of tiny products, short sums and single steps, which random trials seldom reach. */
#include "support/contraction.h"

static const ek_dtype compute_types[] = {EK_F32, EK_F64, EK_C64, EK_C128, EK_I32, EK_I64};

/* Once as a small problem, and once planned and shared among threads. Each way has a dense output
 * that ends at a guard page, one that is added to, and one with gaps. */
static void check_every_way(ek_context *context, const char *spec, const int64_t *extents) {
    for (int type = 0; type < COUNT_OF(compute_types); type++)
        for (int way = 0; way < 6; way++) {
            assert_ok(ek_context_set_param(context, "cpu.planned.min_work", way % 2));
            assert_ok(ek_context_set_param(context, "cpu.threads.min_work", way % 2));
            contraction c = contraction_of(spec, compute_types[type], extents);
            c.options =
                (ek_options){context, .alpha = ek_integer(3), .beta = ek_integer(way / 2 == 1)};
            c.operands[OUTPUT].strides[0] += way / 2 == 2;
            c.operands[LEFT].flags = way % 3 == 0 ? EK_CONJUGATE : 0;
            assert_contracts_rightly(&c);
        }
}

static void a_batch_of_tiny_products_stays_inside_its_output(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t rows = 2; rows <= 4; rows++)
        for (int64_t columns = 2; columns <= 8; columns += columns < 5 ? 1 : 3)
            for (int64_t batch = 2; batch < 100; batch += 69)
                check_every_way(context, "bij,bjk->bik", EXTENTS(batch, rows, 3, columns));
    ek_context_destroy(context);
}

static void batches_of_matrix_vector_products_are_lists_of_sums(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t depth = 8; depth < 140; depth += 21) {
        check_every_way(context, "bij,bj->bi", EXTENTS(9, 3, depth));
        check_every_way(context, "ibj,bj->bi", EXTENTS(13, 5, depth));
    }
    ek_context_destroy(context);
}

static void outer_products_are_written_row_by_row(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int64_t columns = 64; columns < 80; columns += 5)
        check_every_way(context, "ia,jb->ijab", EXTENTS(2, 7, 3, columns));
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_batch_of_tiny_products_stays_inside_its_output),
        FOR_EACH_ISA(batches_of_matrix_vector_products_are_lists_of_sums),
        FOR_EACH_ISA(outer_products_are_written_row_by_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
