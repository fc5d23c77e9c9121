/* The kernel that copies between a square matrix of which one triangle is stored and a general one.
 * It either mirrors a symmetric or Hermitian input before a product, or merges a product into its
 * output's triangle. A thread takes one element. */
KERNEL {
    const arguments args = ARGUMENTS;
    const output out = OUTPUT;
    CONSTANT ek_gpu_axis *const rows = &args->axes[0], *const columns = &args->axes[1];
    const index_t i = this_thread(args) / columns->extent, j = this_thread(args) % columns->extent;
    const bool is_stored = args->is_upper ? j >= i : j <= i;
    if (i >= rows->extent || !(is_stored || args->mirrors))
        return;
    const index_t from =
        (is_stored ? i : j) * rows->stride[0] + (is_stored ? j : i) * columns->stride[0];
    const index_t to = i * rows->stride[2] + j * columns->stride[2];
    value x = INPUTS ? scale(out.alpha, load_a(args, a, from)) : value_of(0, 0);
    x = updated(out, to, conjugate_if(x, args->is_hermitian && !is_stored));
    store(out.data, to, C_TYPE, args->is_hermitian && i == j ? value_of(x.part[0], 0) : x);
}
