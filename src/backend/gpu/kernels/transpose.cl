/* One input whose neighbours are not the output's. A block reads a square tile along its rows'
 * walk, which follows A, and writes it along its columns' walk, which follows C. */
#define SIDE TILE_M
#define TURNS_IN_TILE (SIDE * SIDE / THREADS)

KERNEL {
    const arguments args = ARGUMENTS;
    const unsigned_index_t block = this_block(args);
    SHARED_ARRAY value tile[SIDE][SIDE + 1]; /* the odd length spreads a column over the banks */
    SHARED_ARRAY index_t in_a[2][SIDE], in_c[2][SIDE]; /* by walk: rows, then columns */

    for (unsigned line = THREAD; line < 2 * SIDE; line += THREADS) {
        const int walk = line / SIDE;
        const place at = locate(args, walk, piece_of(args, block, walk) * SIDE + line % SIDE);
        in_a[walk][line % SIDE] = at.a;
        in_c[walk][line % SIDE] = at.room ? at.c : ABSENT;
    }
    BARRIER();
    LOCKSTEP_FOR (unsigned turn = 0; turn < TURNS_IN_TILE; turn++) {
        const unsigned element = dealt(THREAD, turn, THREADS, TURNS_IN_TILE);
        const unsigned row = element % SIDE, column = element / SIDE;
        tile[column][row] = load_a(args, a, in_a[0][row] + in_a[1][column]);
    }
    BARRIER();
    const output out = OUTPUT;
    LOCKSTEP_FOR (unsigned turn = 0; turn < TURNS_IN_TILE; turn++) {
        const unsigned element = dealt(THREAD, turn, THREADS, TURNS_IN_TILE);
        const unsigned row = element / SIDE, column = element % SIDE;
        if (in_c[0][row] != ABSENT && in_c[1][column] != ABSENT)
            store_sum(out, in_c[0][row] + in_c[1][column], tile[column][row]);
    }
}
