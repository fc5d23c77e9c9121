/* The parts of the general contraction. A block makes TILE_M by TILE_N elements of C, in register
 * tiles of REGISTER_M by REGISTER_N. For each TILE_K terms, it copies a tile of A and one of B to
 * shared memory, and multiplies those. lockstep.cl and alone.cl put the parts together.
 *
 * Rows, columns and terms are positions in walks, so a block first lists their offsets. After that
 * it does not matter how many dimensions there are. Every size is a power of two. */
#define TILES_M (TILE_M / REGISTER_M)
#define TILES_N (TILE_N / REGISTER_N)
#define GROUPS (REGISTER_M / GROUP)
#define PACKS (REGISTER_N / PACK)

/* A tile is panels of GROUP rows or PACK columns, which are read with one instruction for each
 * term. A panel has room for one term too many, so that the next starts in other banks. */
#define PANEL (TILE_K + 1)
#define A_TILE_REALS (PARTS * TILE_M * PANEL)
#define B_TILE_PACKS (PARTS * TILE_N * PANEL / PACK)

/* The column of C that a line of B's tile is for. Threads in lockstep get neighbouring columns in
 * each lane of their packs, so that their stores coalesce. */
DEVICE unsigned column_of(unsigned line) {
    const unsigned within = line % (TILES_N * PACK);
    return LOCKSTEP ? line - within + within % PACK * TILES_N + within / PACK : line;
}

/* Whether none of a block's elements will be used, since they lie beyond a triangle's diagonal. */
DEVICE bool is_skipped(arguments args, unsigned_index_t block) {
    if (!args->skips_tiles)
        return false;
    const index_t row = piece_of(args, block, EK_WALK_ROWS) * TILE_M;
    const index_t column = piece_of(args, block, EK_WALK_COLUMNS) * TILE_N;
    return args->is_upper ? column + TILE_N <= row : row + TILE_M <= column;
}

/* Lists the offsets of the block's rows and then its columns, in their input and in C. */
DEVICE void list_lines(arguments args, unsigned_index_t block, SHARED index_t *in_input,
                       SHARED index_t *in_c) {
    const place batch = locate(args, EK_WALK_BATCH, piece_of(args, block, EK_WALK_BATCH));
    const index_t part = piece_of(args, block, EK_WALK_SUM) * (index_t)args->part_stride;
    ROLLED_FOR (unsigned line = THREAD; line < TILE_M + TILE_N; line += THREADS) {
        const bool is_row = line < TILE_M;
        const int walk = is_row ? EK_WALK_ROWS : EK_WALK_COLUMNS;
        const index_t first = piece_of(args, block, walk) * (is_row ? TILE_M : TILE_N);
        const place at = locate(args, walk, first + (is_row ? line : column_of(line - TILE_M)));
        in_input[line] = is_row ? batch.a + at.a : batch.b + at.b;
        in_c[line] = at.room ? at.c + (is_row ? batch.c + part : 0) : ABSENT;
    }
}

/* Lists A's offsets of TILE_K terms, and then B's. */
DEVICE void list_depths(arguments args, SHARED index_t *depths, index_t first) {
    ROLLED_FOR (unsigned k = THREAD; k < TILE_K; k += THREADS) {
        const place at = locate(args, EK_WALK_SUM, first + k);
        depths[k] = at.room ? at.a : ABSENT;
        depths[TILE_K + k] = at.room ? at.b : ABSENT;
    }
}

/* The block's part of the sum's walk. */
DEVICE index_t first_term(arguments args, unsigned_index_t block) {
    return piece_of(args, block, EK_WALK_SUM) * (index_t)args->part_depth;
}

DEVICE index_t end_of_terms(arguments args, unsigned_index_t block) {
    return min(first_term(args, block) + (index_t)args->part_depth,
               (index_t)args->walks[EK_WALK_SUM].length);
}

/* What differs between A's tile and B's. */
typedef struct {
    GLOBAL const void *data;
    SHARED real *tile;
    SHARED const index_t *lines;
    bool is_b, along_k; /* whether its neighbours in memory are terms, and not lines */
    unsigned line_count, width;
} side;

DEVICE side left_side(GLOBAL const void *a, SHARED real *tile, SHARED const index_t *in_input) {
    const side made = {a, tile, in_input, false, A_ALONG_K, TILE_M, GROUP};
    return made;
}

DEVICE side right_side(GLOBAL const void *b, SHARED pack *tile, SHARED const index_t *in_input) {
    const side made = {b, (SHARED real *)tile, in_input + TILE_M, true, B_ALONG_K, TILE_N, PACK};
    return made;
}

/* A line past the edge repeats the first, and its results are dropped. A term past it must be 0. */
DEVICE value fetch(arguments args, side from, long offset) {
    return from.is_b ? load_b(args, from.data, offset) : load_a(args, from.data, offset);
}

DEVICE void deposit(side to, SHARED real *spot, value x) {
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        spot[part * to.line_count * PANEL] = x.part[part];
}

/* The real and the imaginary parts are in separate packs. */
typedef struct {
    pack at[REGISTER_M][PACKS][PARTS];
} register_tile;

/* The panels that register tile number `which` takes. */
DEVICE unsigned group_of(unsigned which, unsigned i) {
    return dealt(which / TILES_N, i, TILES_M, GROUPS);
}

DEVICE unsigned pack_of(unsigned which, unsigned j) {
    return dealt(which % TILES_N, j, TILES_N, PACKS);
}

/* `rows` and `columns` point at one term in a register tile's first panels. */
DEVICE void add_outer_product(register_tile *sums, SHARED const real *rows,
                              SHARED const pack *columns) {
    pack right[PACKS][PARTS];
    UNROLLED_FOR (int j = 0; j < PACKS; j++)
        UNROLLED_FOR (int part = 0; part < PARTS; part++)
            right[j][part] = columns[(part * TILE_N / PACK + pack_of(0, j)) * PANEL];
    UNROLLED_FOR (int i = 0; i < REGISTER_M; i++) {
        SHARED const real *const left = rows + group_of(0, i / GROUP) * PANEL * GROUP + i % GROUP;
        const real re = left[0], im = left[(PARTS - 1) * TILE_M * PANEL];
        UNROLLED_FOR (int j = 0; j < PACKS; j++)
            UNROLLED_FOR (int part = 0; part < PARTS; part++) {
                pack *const sum = &sums->at[i][j][part];
                *sum = re * right[j][part] + *sum;
                if (PARTS == 2)
                    *sum = (part ? im : -im) * right[j][PARTS - 1 - part] + *sum;
            }
    }
}

DEVICE void multiply_tiles(register_tile *sums, unsigned which, SHARED const real *a_tile,
                           SHARED const pack *b_tile, long terms) {
    SHARED const real *const rows = a_tile + group_of(which, 0) * PANEL * GROUP;
    SHARED const pack *const columns = b_tile + pack_of(which, 0) * PANEL;
    LOCKSTEP_FOR (long k = 0; k < terms; k++)
        add_outer_product(sums, rows + k * GROUP, columns + k);
}

DEVICE void store_tile(output out, register_tile sums, unsigned which, SHARED const index_t *in_c) {
    union {
        register_tile packs;
        real lanes[REGISTER_M][PACKS][PARTS][PACK];
    } open;
    open.packs = sums;
    LOCKSTEP_FOR (unsigned i = 0; i < REGISTER_M; i++) {
        const index_t row = in_c[group_of(which, i / GROUP) * GROUP + i % GROUP];
        LOCKSTEP_FOR (unsigned j = 0; j < REGISTER_N; j++) {
            const index_t column = in_c[TILE_M + pack_of(which, j / PACK) * PACK + j % PACK];
            if (row != ABSENT && column != ABSENT)
                store_sum(out, row + column,
                          value_of(open.lanes[i][j / PACK][0][j % PACK],
                                   open.lanes[i][j / PACK][PARTS - 1][j % PACK]));
        }
    }
}
