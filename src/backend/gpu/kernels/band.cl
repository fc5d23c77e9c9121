/* A banded matrix times a vector. A thread computes one element of the result, with one term from
 * each diagonal. The storage is LAPACK's: A(i, j) is in row above + i - j of column j. With one
 * diagonal above the main one and one below:
 *
 *     a00 a01  .   .
 *     a10 a11 a12  .                       --  a01 a12 a23
 *      .  a21 a22 a23     is stored as     a00 a11 a22 a33
 *      .   .  a32 a33                      a10 a21 a32 --
 */
KERNEL {
    const arguments args = ARGUMENTS;
    CONSTANT ek_gpu_axis *const y = &args->axes[0], *const x = &args->axes[2];
    CONSTANT ek_gpu_axis *const diagonals = &args->axes[3], *const columns = &args->axes[4];
    const index_t i = this_thread(args);
    if (i >= y->extent)
        return;
    value sum = value_of(0, 0);
    for (index_t d = 0; d < diagonals->extent; d++) {
        const index_t under = d - args->above, j = args->is_transposed ? i + under : i - under;
        const index_t stored =
            d * diagonals->stride[0] + (args->is_transposed ? i : j) * columns->stride[0];
        if (j >= 0 && j < x->extent)
            sum = multiply_add(load_a(args, a, stored), load_b(args, b, j * x->stride[1]), sum);
    }
    store_sum(OUTPUT, i * y->stride[2], sum);
}
