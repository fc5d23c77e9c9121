/* The kernel for problems with nothing to sum. Each thread computes TURNS vectors of the output. It
 * loads the inputs of all those vectors before it stores any, to have that many loads in flight. */

/* Loads an input's elements for one vector of C: as vectors if they adjoin in the input too, and
 * otherwise one by one, a stride apart. */
DEVICE void load_for_vector(arguments args, bool is_b, GLOBAL const void *input, index_t offset,
                            value *loaded) {
    const index_t stride = args->axes[0].stride[is_b];
    UNROLLED_FOR (int i = 0; i < C_VECTOR; i += is_b ? B_VECTOR : A_VECTOR)
        load_vector(args, is_b, input, offset + i * stride, loaded + i);
}

KERNEL {
    const arguments args = ARGUMENTS;
    const index_t first = partition_of(args, this_block(args), EK_WALK_ROWS) * (THREADS * TURNS);
    const output out = OUTPUT;
    place places[TURNS];
    value left[TURNS][C_VECTOR], right[TURNS][C_VECTOR];
    UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
        const index_t vector = first + dealt(THREAD, turn, THREADS, TURNS);
        places[turn] = locate(args, EK_WALK_ROWS, vector * C_VECTOR);
        if (INPUTS > 0)
            load_for_vector(args, false, a, places[turn].a, left[turn]);
        if (INPUTS > 1)
            load_for_vector(args, true, b, places[turn].b, right[turn]);
    }
    UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
        if (INPUTS == 0 && places[turn].room)
            store_scaled(out, places[turn].c, out.alpha);
        UNROLLED_FOR (int i = 0; i < C_VECTOR && INPUTS == 2; i++)
            left[turn][i] = multiply(left[turn][i], right[turn][i]);
        if (INPUTS > 0 && places[turn].room)
            store_vector(out, places[turn].c, left[turn]);
    }
}
