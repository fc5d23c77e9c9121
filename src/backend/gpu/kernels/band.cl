/* A banded matrix times a vector. A thread makes one element, from one of each diagonal. */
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
