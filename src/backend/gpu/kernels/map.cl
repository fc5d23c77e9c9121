/* Problems with nothing to sum: each thread makes TURNS elements of the output. It loads for all of
 * them before it stores any, to have that many loads in flight. */
KERNEL {
    const arguments args = ARGUMENTS;
    const unsigned_index_t block = this_block(args);
    const index_t first = piece_of(args, block, EK_WALK_ROWS) * (THREADS * TURNS);
    const output out = OUTPUT;
    place places[TURNS];
    value terms[TURNS];
    UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
        places[turn] = locate(args, EK_WALK_ROWS, first + dealt(THREAD, turn, THREADS, TURNS));
    }
    UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
        terms[turn] = out.alpha; /* the product of no inputs is 1 */
        if (INPUTS == 1)
            terms[turn] = scale(terms[turn], load_a(args, a, places[turn].a));
        if (INPUTS == 2)
            terms[turn] = scale(terms[turn], multiply(load_a(args, a, places[turn].a),
                                                      load_b(args, b, places[turn].b)));
    }
    UNROLLED_FOR (int turn = 0; turn < TURNS; turn++) {
        if (places[turn].room)
            store_scaled(out, places[turn].c, terms[turn]);
    }
}
