/* The kernel of scal and swap: it scales C in place, or if there is an input, exchanges C with A. A
 * thread takes one element. */
KERNEL {
    const arguments args = ARGUMENTS;
    const output out = OUTPUT;
    const index_t i = this_thread(args);
    if (i >= args->axes[0].extent)
        return;
    const index_t in_a = i * args->axes[0].stride[0], in_c = i * args->axes[0].stride[2];
    const value old = load(out.data, in_c, C_TYPE);
#if INPUTS == 1
    store(out.data, in_c, C_TYPE, load_a(args, a, in_a));
    store((GLOBAL char *)a + args->offset[0], in_a, A_TYPE, old);
#else
    store(out.data, in_c, C_TYPE, scale(out.alpha, old));
#endif
}
