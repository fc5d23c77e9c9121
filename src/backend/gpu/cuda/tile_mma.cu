/* Multiplying tiles on tensor cores, in place of kernels/tile_fma.cl. A register tile is shared by
 * the 32 threads of a warp, and is made of fragments of 16 by 8.
 *
 * A word is what one register holds: an f64, two terms of 16 bits or four of 8. Counted in words,
 * PTX's mma has the same shape in every type. Lane 4 * g + t of a warp has:
 *
 *     of A, rows g and g + 8, words t and t + 4
 *     of B, column g, words t and t + 4
 *     of the sums, rows g and g + 8, columns 2 * t and 2 * t + 1
 */
#define WARP 32
#define FRAGMENTS_M (REGISTER_M / 16)
#define FRAGMENTS_N (REGISTER_N / 8)

#if SUM_TYPE == TYPE_f64 || SUM_TYPE == TYPE_c128
#define TERMS_PER_WORD 1
#define ZERO_TERM value_of(0, 0)
#define load_terms load_vector
typedef value term;
typedef double word;

DEVICE word word_of(const term *terms, int part) {
    return terms->part[part];
}
#else /* both inputs have the same narrow type, whose bits go to the tiles as they are */
#define TERMS_PER_WORD (A_TYPE == TYPE_i8 ? 4 : 2)
#define ZERO_TERM 0
#if A_TYPE == TYPE_i8
typedef uchar term;
#else
typedef ushort term;
#endif
typedef uint word;

DEVICE void load_terms(arguments args, bool is_b, const void *input, long offset, term *terms) {
    const int length = is_b ? B_VECTOR : A_VECTOR, bytes = aligned_bytes(A_TYPE, length);
    const term *const vector = (const term *)input_at(args, is_b, input, offset);
    move_vector(terms, vector, bytes);
    UNROLLED_FOR (int i = 0; i < length && bytes < 4; i++)
        terms[i] = vector[i];
}

DEVICE word word_of(const term *terms, int) {
    word made = 0;
    UNROLLED_FOR (int i = 0; i < TERMS_PER_WORD; i++)
        made |= (word)terms[i] << 8 * sizeof(term) * i;
    return made;
}
#endif

#define MMA(shape_and_types, of_sum, of_word)                                                      \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "             \
        "{%0,%1,%2,%3};"                                                                           \
        : of_sum(sums[0]), of_sum(sums[1]), of_sum(sums[2]), of_sum(sums[3])                       \
        : of_word(a[0]), of_word(a[1]), of_word(a[2]), of_word(a[3]), of_word(b[0]),               \
          of_word(b[1]))

/* One fragment's sums += a * b. */
DEVICE void mma(real sums[4], const word a[4], const word b[2]) {
#if TERMS_PER_WORD == 4
    MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
#elif TERMS_PER_WORD == 2 && A_TYPE == TYPE_f16
    MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", "r");
#elif TERMS_PER_WORD == 2
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", "r");
#elif __CUDA_ARCH__ >= 900
    MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
#else /* Ampere has only a quarter of that shape in f64 */
    UNROLLED_FOR (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
            : "d"(a[i]), "d"(b[i / 2]));
#endif
}

/* A tile lies the way its input does, so that a vector stays whole: a line's words adjoin if the
 * input's terms do, and otherwise the same word of every line. The padding puts the 8 lines by 4
 * words that a warp reads at once in different banks. Imaginary parts follow all the real ones. */
#define WORDS (TILE_K / TERMS_PER_WORD)
#define PITCH(along_k, lines) ((along_k) ? WORDS + 4 : (lines) + 32 / (int)sizeof(word))
#define PLANE(along_k, lines) (((along_k) ? (lines) : WORDS) * PITCH(along_k, lines))

/* When the sums are done, each warp rearranges them in the same memory, eight rows at a time. */
typedef union {
    struct {
        word a[PARTS * PLANE(A_ALONG_K, TILE_M)], b[PARTS * PLANE(B_ALONG_K, TILE_N)];
    } inputs;
    value rows[THREADS / WARP][8][REGISTER_N + 8];
} shared_tiles;

DEVICE unsigned slot_in(bool along_k, unsigned lines, unsigned line, unsigned which_word) {
    const unsigned pitch = PITCH(along_k, lines);
    return along_k ? line * pitch + which_word : which_word * pitch + line;
}

DEVICE unsigned slot_of(side in, cell at) {
    return slot_in(in.along_k, in.line_count, at.line, at.k / TERMS_PER_WORD);
}

DEVICE void deposit(shared_tiles *tiles, side to, unsigned slot, const term *terms) {
    word *const tile = to.is_b ? tiles->inputs.b : tiles->inputs.a;
    UNROLLED_FOR (int part = 0; part < PARTS; part++)
        (tile + slot)[part * PLANE(to.along_k, to.line_count)] = word_of(terms, part);
}

typedef struct {
    real at[FRAGMENTS_M][FRAGMENTS_N][PARTS][4];
} register_tile;

/* The thread's warp adds the 8 words that begin at term `first` of the tiles. */
DEVICE void multiply_tiles(register_tile *sums, unsigned thread, const shared_tiles *tiles,
                           int first, int) {
    const unsigned warp = thread / WARP, g = thread % WARP / 4;
    const unsigned t = first / TERMS_PER_WORD + thread % 4;
    const word *const rows =
        tiles->inputs.a + slot_in(A_ALONG_K, TILE_M, warp / TILES_N * REGISTER_M + g, t);
    const word *const columns =
        tiles->inputs.b + slot_in(B_ALONG_K, TILE_N, warp % TILES_N * REGISTER_N + g, t);
    word b[FRAGMENTS_N][PARTS][2];
    UNROLLED_FOR (int j = 0; j < FRAGMENTS_N; j++)
        UNROLLED_FOR (int w = 0; w < 2 * PARTS; w++)
            b[j][w / 2][w % 2] = columns[w / 2 * PLANE(B_ALONG_K, TILE_N) +
                                         slot_in(B_ALONG_K, TILE_N, 8 * j, w % 2 * 4)];
    UNROLLED_FOR (int i = 0; i < FRAGMENTS_M; i++)
        UNROLLED_FOR (int part = 0; part < PARTS; part++) {
            word a[4], negated[4];
            UNROLLED_FOR (int w = 0; w < 4; w++) {
                a[w] = rows[part * PLANE(A_ALONG_K, TILE_M) +
                            slot_in(A_ALONG_K, TILE_M, 16 * i + w % 2 * 8, w / 2 * 4)];
                negated[w] = -a[w];
            }
            UNROLLED_FOR (int j = 0; j < FRAGMENTS_N; j++)
                UNROLLED_FOR (int other = 0; other < PARTS; other++)
                    mma(sums->at[i][j][part ^ other], part & other ? negated : a, b[j][other]);
        }
}

/* A lane's sums are only pairs of columns. Through shared memory, lanes get whole vectors, and
 * neighbouring lanes neighbouring ones. */
DEVICE void store_tile(output out, register_tile sums, unsigned thread, shared_tiles *tiles,
                       const index_t *in_c) {
    const unsigned warp = thread / WARP, lane = thread % WARP;
    const index_t *const rows = in_c + warp / TILES_N * REGISTER_M;
    const index_t *const columns = in_c + TILE_M + warp % TILES_N * REGISTER_N;
    UNROLLED_FOR (int first = 0; first < REGISTER_M; first += 8) {
        UNROLLED_FOR (int j = 0; j < 2 * FRAGMENTS_N; j++) {
            const real(*const parts)[4] = sums.at[first / 16][j / 2];
            const int which = first % 16 / 4 + j % 2;
            tiles->rows[warp][lane / 4][j / 2 * 8 + lane % 4 * 2 + j % 2] =
                value_of(parts[0][which], parts[PARTS - 1][which]);
        }
        __syncwarp();
        UNROLLED_FOR (unsigned turn = 0; turn < 8 * REGISTER_N; turn += WARP * C_VECTOR) {
            const unsigned element = turn + lane * C_VECTOR;
            const unsigned i = element / REGISTER_N, j = element % REGISTER_N;
            if (i < 8 && rows[first + i] != ABSENT && columns[j] != ABSENT)
                store_vector(out, rows[first + i] + columns[j], &tiles->rows[warp][i][j]);
        }
        __syncwarp();
    }
}
