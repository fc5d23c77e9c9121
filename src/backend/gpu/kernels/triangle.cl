/* The kernel of trsm and trmm for a small triangular A: C = alpha * inverse(A) * C by substitution,
 * or C = alpha * A * C, in place. A thread takes one column of C. */

/* A complex divisor is first scaled to a magnitude near 1, so that its square stays in range. */
DEVICE value divide(value x, value by) {
    if (PARTS == 1)
        return value_of(x.part[0] / by.part[0], 0);
    const real size = fabs(by.part[0]) + fabs(imaginary(by));
    const real re = by.part[0] / size, im = imaginary(by) / size, square = re * re + im * im;
    const value product = multiply(x, value_of(re / square, -im / square));
    return value_of(product.part[0] / size, imaginary(product) / size);
}

KERNEL {
    const arguments args = ARGUMENTS;
    const output out = OUTPUT;
    CONSTANT ek_gpu_axis *const rows = &args->axes[0], *const columns = &args->axes[1];
    const index_t m = rows->extent, t_row = rows->stride[0], t_column = args->axes[2].stride[0];
    if (this_thread(args) >= columns->extent)
        return;
    const index_t column = this_thread(args) * columns->stride[2], c_row = rows->stride[2];
    for (index_t turn = 0; turn < m; turn++) {
        const index_t i = args->is_upper == args->solves ? m - 1 - turn : turn;
        value others = value_of(0, 0), x = load(out.data, column + i * c_row, C_TYPE);
        for (index_t j = args->is_upper ? i + 1 : 0; j < (args->is_upper ? m : i); j++)
            others = multiply_add(load_a(args, a, i * t_row + j * t_column),
                                  load(out.data, column + j * c_row, C_TYPE), others);
        if (args->solves)
            x = add(scale(out.alpha, x), value_of(-others.part[0], -imaginary(others)));
        if (!args->has_unit_diagonal) {
            const value pivot = load_a(args, a, i * (t_row + t_column));
            x = args->solves ? divide(x, pivot) : multiply(x, pivot);
        }
        store(out.data, column + i * c_row, C_TYPE,
              args->solves ? x : scale(out.alpha, add(x, others)));
    }
}
