/* The tiled contraction on a GPU: each thread has one register tile. Neighbouring threads copy
 * neighbouring elements, and the next tiles wait in registers while these are multiplied. */
typedef struct {
    unsigned line, k;
} cell;

/* A thread's cell at a turn is cell THREAD plus cell turn * THREADS. The two have no bit in common,
 * so their addresses add up too, and the second is a constant. */
DEVICE cell cell_at(side of, unsigned which) {
    const unsigned length = of.along_k ? TILE_K : of.line_count;
    const unsigned fast = which % length, slow = which / length;
    const cell found = {of.along_k ? slow : fast, of.along_k ? fast : slow};
    return found;
}

DEVICE void fetch_tile(arguments args, side from, SHARED const index_t *depths, value *fetched) {
    const cell mine = cell_at(from, THREAD);
    UNROLLED_FOR (unsigned turn = 0; turn < from.line_count * TILE_K / THREADS; turn++) {
        const cell step = cell_at(from, turn * THREADS);
        const index_t depth = (depths + mine.k)[step.k], line = (from.lines + mine.line)[step.line];
        const value x = fetch(args, from, line + (depth == ABSENT ? 0 : depth));
        fetched[turn] = depth == ABSENT ? value_of(0, 0) : x;
    }
}

DEVICE SHARED real *spot_of(side in, SHARED real *origin, cell at) {
    return origin + at.line / in.width * PANEL * in.width + at.k * in.width + at.line % in.width;
}

DEVICE void deposit_tile(side to, const value *fetched) {
    SHARED real *const mine = spot_of(to, to.tile, cell_at(to, THREAD));
    UNROLLED_FOR (unsigned turn = 0; turn < to.line_count * TILE_K / THREADS; turn++)
        deposit(to, spot_of(to, mine, cell_at(to, turn * THREADS)), fetched[turn]);
}

KERNEL {
    const arguments args = ARGUMENTS;
    const unsigned_index_t block = this_block(args);
    SHARED_ARRAY real a_tile[A_TILE_REALS];
    SHARED_ARRAY pack b_tile[B_TILE_PACKS];
    SHARED_ARRAY index_t in_input[TILE_M + TILE_N], in_c[TILE_M + TILE_N];
    SHARED_ARRAY index_t depths[2][2 * TILE_K]; /* of this step and the next, by turns */
    const side left = left_side(a, a_tile, in_input), right = right_side(b, b_tile, in_input);
    const index_t begin = first_term(args, block), end = end_of_terms(args, block);
    if (is_skipped(args, block))
        return;
    list_lines(args, block, in_input, in_c);
    list_depths(args, depths[0], begin);
    BARRIER();

    register_tile sums = {0};
    value next_a[TILE_M * TILE_K / THREADS], next_b[TILE_N * TILE_K / THREADS];
    fetch_tile(args, left, depths[0], next_a);
    fetch_tile(args, right, depths[0] + TILE_K, next_b);
    for (index_t first = begin, next = 1; first < end; first += TILE_K, next ^= 1) {
        list_depths(args, depths[next], first + TILE_K);
        deposit_tile(left, next_a);
        deposit_tile(right, next_b);
        BARRIER();
        fetch_tile(args, left, depths[next], next_a);
        fetch_tile(args, right, depths[next] + TILE_K, next_b);
        multiply_tiles(&sums, THREAD, a_tile, b_tile, TILE_K);
        BARRIER();
    }
    store_tile(OUTPUT, sums, THREAD, in_c);
}
