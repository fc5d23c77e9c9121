/* The loop of the tiled contraction on a GPU. Neighbouring threads copy neighbouring elements, so
 * their loads coalesce. It is software-pipelined: the next tiles are loaded into registers while
 * those in shared memory are multiplied. */

/* Listing the terms' offsets occupies one thread for each term and leaves the others idle, so it is
 * done for several tiles at once. */
#define LISTED_TERMS (TILE_K > 64 ? TILE_K : 64)

/* The sum's last tile may be partly empty. It is multiplied this many terms at a time, and only as
 * far as it is filled. */
#define LEAST_TERMS (TILE_K < 8 * TERMS_PER_WORD ? TILE_K : 8 * TERMS_PER_WORD)

/* A thread copies a patch of a tile at each turn: the fewest elements that are whole vectors in the
 * input and whole words in the tile. With lines a to d, vectors of 4 and words of 2 terms:
 *
 *     the input is contiguous   vectors that are loaded     words that are deposited
 *     along the sum             a0 a1 a2 a3                 a0 a1 | a2 a3
 *     along the lines           a0 b0 c0 d0 | a1 b1 c1 d1   a0 a1 | b0 b1 | c0 c1 | d0 d1
 */
#define PATCH(along_k, vector)                                                                     \
    (!(along_k) ? (vector)*TERMS_PER_WORD : (vector) > TERMS_PER_WORD ? (vector) : TERMS_PER_WORD)
#define PATCHES(along_k, vector, lines) ((lines)*TILE_K / PATCH(along_k, vector))
#define FETCHED(along_k, vector, lines)                                                            \
    ((PATCHES(along_k, vector, lines) + THREADS - 1) / THREADS * PATCH(along_k, vector))

/* Where patch number `which` begins. A thread takes patch THREAD + turn * THREADS. The two addends
 * have no bit in common, so the patch's cell and slot are the sums of theirs. Those of the first
 * are computed once, and those of the second are compile-time constants. */
DEVICE cell patch_at(side of, unsigned which) {
    const unsigned terms = of.along_k ? PATCH(true, of.vector) : TERMS_PER_WORD;
    const unsigned lines = of.along_k ? 1 : of.vector;
    const unsigned length = of.along_k ? TILE_K / terms : of.line_count / lines;
    const unsigned fast = which % length, slow = which / length;
    const cell found = {(of.along_k ? slow : fast) * lines, (of.along_k ? fast : slow) * terms};
    return found;
}

DEVICE void fetch_tile(arguments args, side from, SHARED const index_t *depths, term *fetched) {
    const unsigned patches = PATCHES(from.along_k, from.vector, from.line_count);
    const unsigned size = PATCH(from.along_k, from.vector);
    const cell mine = patch_at(from, THREAD);
    if (patches < THREADS && THREAD >= patches)
        return;
    UNROLLED_FOR (unsigned turn = 0; turn * THREADS < patches; turn++) {
        const cell step = patch_at(from, turn * THREADS);
        const index_t line = (from.lines + mine.line)[step.line];
        UNROLLED_FOR (unsigned i = 0; i < size; i += from.vector) {
            const index_t depth = (depths + mine.k)[step.k + (from.along_k ? i : i / from.vector)];
            term *const vector = fetched + turn * size + i;
            UNROLLED_FOR (unsigned lane = 0; lane < from.vector; lane++)
                vector[lane] = ZERO_TERM;
            if (depth != ABSENT)
                load_terms(args, from.is_b, from.data, line + depth, vector);
        }
    }
}

DEVICE void deposit_tile(SHARED shared_tiles *tiles, side to, const term *fetched) {
    const unsigned patches = PATCHES(to.along_k, to.vector, to.line_count);
    const unsigned size = PATCH(to.along_k, to.vector);
    const unsigned mine = slot_of(to, patch_at(to, THREAD));
    if (patches < THREADS && THREAD >= patches)
        return;
    UNROLLED_FOR (unsigned turn = 0; turn * THREADS < patches; turn++)
        UNROLLED_FOR (unsigned w = 0; w < size / TERMS_PER_WORD; w++) {
            cell at = patch_at(to, turn * THREADS);
            at.line += to.along_k ? 0 : w;
            at.k += to.along_k ? w * TERMS_PER_WORD : 0;
            term word[TERMS_PER_WORD];
            UNROLLED_FOR (unsigned i = 0; i < TERMS_PER_WORD; i++)
                word[i] = fetched[turn * size +
                                  (to.along_k ? w * TERMS_PER_WORD + i : i * to.vector + w)];
            deposit(tiles, to, mine + slot_of(to, at), word);
        }
}

KERNEL {
    const arguments args = ARGUMENTS;
    const unsigned_index_t block = this_block(args);
    SHARED_ARRAY shared_tiles tiles[1];
    SHARED_ARRAY index_t in_input[TILE_M + TILE_N], in_c[TILE_M + TILE_N];
    SHARED_ARRAY index_t depths[2 * LISTED_TERMS];
    const side left = left_side(a, in_input), right = right_side(b, in_input);
    const index_t begin = first_term(args, block), terms = end_of_terms(args, block) - begin;
    if (is_skipped(args, block))
        return;
    list_lines(args, block, in_input, in_c);

    register_tile sums = {0};
    __attribute__((aligned(16))) term next_a[FETCHED(A_ALONG_K, A_VECTOR, TILE_M)];
    __attribute__((aligned(16))) term next_b[FETCHED(B_ALONG_K, B_VECTOR, TILE_N)];
    /* Each round fetches the tiles that begin at term `next`, and multiplies those before them. */
    ROLLED_FOR (index_t next = 0; next < terms + TILE_K; next += TILE_K) {
        const unsigned listed = (unsigned)next % LISTED_TERMS;
        if (next > 0) {
            deposit_tile(tiles, left, next_a);
            deposit_tile(tiles, right, next_b);
        }
        if (next < terms && listed == 0)
            list_depths(args, depths, begin + next, LISTED_TERMS);
        BARRIER();
        if (next < terms) {
            fetch_tile(args, left, depths + listed, next_a);
            fetch_tile(args, right, depths + LISTED_TERMS + listed, next_b);
        }
        UNROLLED_FOR (int k = 0; k < TILE_K; k += LEAST_TERMS)
            if (next > 0 && next - TILE_K + k < terms)
                multiply_tiles(&sums, THREAD, tiles, k, LEAST_TERMS);
        BARRIER();
    }
    store_tile(OUTPUT, sums, THREAD, tiles, in_c);
}
