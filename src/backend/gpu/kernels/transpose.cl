/* The kernel for one input that is contiguous along another axis than the output. A block reads a
 * tile of TILE_M by TILE_N along the walk of the rows, which follows A's memory, and writes it
 * along the walk of the columns, which follows C's, so that both loads and stores coalesce.
 *
 * In shared memory each column of the tile is padded by one element, so that a row is spread over
 * the banks. With rows 0 to 3 and columns a and b:
 *
 *     a0 a1 a2 a3 --      A is read across:   a0 a1 a2 a3 b0 b1 b2 b3
 *     b0 b1 b2 b3 --      C is written down:  a0 b0 a1 b1 a2 b2 a3 b3
 */
#define LOADS (TILE_M * TILE_N / A_VECTOR / THREADS)
#define STORES (TILE_M * TILE_N / C_VECTOR / THREADS)

KERNEL {
    const arguments args = ARGUMENTS;
    const unsigned_index_t block = this_block(args);
    SHARED_ARRAY value tile[TILE_N][TILE_M + 1]; /* padded, as in the picture above */
    SHARED_ARRAY index_t in_a[TILE_M + TILE_N], in_c[TILE_M + TILE_N]; /* rows, then columns */

    ROLLED_FOR (unsigned line = THREAD; line < TILE_M + TILE_N; line += THREADS) {
        const bool is_row = line < TILE_M;
        const int walk = is_row ? EK_WALK_ROWS : EK_WALK_COLUMNS;
        const index_t first = partition_of(args, block, walk) * (is_row ? TILE_M : TILE_N);
        const place at = locate(args, walk, first + (is_row ? line : line - TILE_M));
        in_a[line] = at.a;
        in_c[line] = at.room ? at.c : ABSENT;
    }
    BARRIER();
    LOCKSTEP_FOR (unsigned turn = 0; turn < LOADS; turn++) {
        const unsigned element = dealt(THREAD, turn, THREADS, LOADS) * A_VECTOR;
        const unsigned row = element % TILE_M, column = element / TILE_M;
        value vector[A_VECTOR];
        load_vector(args, false, a, in_a[row] + in_a[TILE_M + column], vector);
        UNROLLED_FOR (int i = 0; i < A_VECTOR; i++)
            tile[column][row + i] = vector[i];
    }
    BARRIER();
    const output out = OUTPUT;
    LOCKSTEP_FOR (unsigned turn = 0; turn < STORES; turn++) {
        const unsigned element = dealt(THREAD, turn, THREADS, STORES) * C_VECTOR;
        const unsigned row = element / TILE_N, column = element % TILE_N;
        value vector[C_VECTOR];
        UNROLLED_FOR (int i = 0; i < C_VECTOR; i++)
            vector[i] = tile[column + i][row];
        if (in_c[row] != ABSENT && in_c[TILE_M + column] != ABSENT)
            store_vector(out, in_c[row] + in_c[TILE_M + column], vector);
    }
}
