/* The kernel of asum, nrm2 and iamax: a vector's sum of magnitudes, its norm, or the index of its
 * largest element. Each block reduces its share to a tally. If there are several blocks, a second
 * launch, with INPUTS of 0, combines their tallies. */

/* Blue's algorithm for the norm: squares are summed in three ranges, the small and the large ones
 * after scaling, so that none underflows or overflows. */
#if USES_F64
#define SMALL 0x1p-511
#define LARGE 0x1p486
#define SCALE_UP 0x1p537
#define SCALE_DOWN 0x1p-538
#else
#define SMALL 0x1p-63f
#define LARGE 0x1p52f
#define SCALE_UP 0x1p75f
#define SCALE_DOWN 0x1p-76f
#endif

/* A partial result. Only a norm uses all three ranges; the other reductions use `middle`. */
typedef struct {
    real small, middle, large;
    long index;
} tally;

DEVICE tally combine(tally x, tally y) {
    if (REDUCTION == EK_GPU_LARGEST)
        return y.middle > x.middle || (y.middle == x.middle && y.index < x.index) ? y : x;
    x.small += y.small;
    x.middle += y.middle;
    x.large += y.large;
    return x;
}

DEVICE tally tally_of_square(real x) {
    const real up = x * SCALE_UP, down = x * SCALE_DOWN;
    const tally made = {x < SMALL ? up * up : 0, x < SMALL || x > LARGE ? 0 : x * x,
                        x > LARGE ? down * down : 0, 0};
    return made;
}

DEVICE tally tally_of(value x, long index) {
    const real re = fabs(x.part[0]), im = fabs(imaginary(x));
    if (REDUCTION == EK_GPU_NORM)
        return combine(tally_of_square(re), tally_of_square(im));
    tally made = {0, re + im, 0, index};
    if (REDUCTION == EK_GPU_LARGEST && index == 0 && made.middle != made.middle)
        made.middle = float_from_bits(0x7f800000); /* a NaN wins in first place, and only there */
    return made;
}

DEVICE real norm_of(tally all) {
    if (all.large > 0)
        return sqrt(all.large + all.middle * SCALE_DOWN * SCALE_DOWN) / SCALE_DOWN;
    const real small = sqrt(all.small) / SCALE_UP, middle = sqrt(all.middle);
    return middle == 0 ? small : middle * sqrt(1 + (small / middle) * (small / middle));
}

KERNEL {
    const arguments args = ARGUMENTS;
    const index_t n = args->run.extent, turns = args->part_depth;
    const index_t first = this_block(args) * THREADS * turns;
    tally mine = {0, REDUCTION == EK_GPU_LARGEST ? -1 : 0, 0, 0};
    for (index_t turn = 0; turn < turns; turn++) {
        const index_t i = first + dealt(THREAD, turn, THREADS, turns);
        if (i < n && INPUTS == 1)
            mine = combine(mine, tally_of(load_a(args, a, i * args->run.stride[0]), i));
        else if (i < n)
            mine = combine(mine,
                           ((GLOBAL const tally *)((GLOBAL const char *)a + args->offset[0]))[i]);
    }

    const team whole_block = {THREAD, THREADS, 1, 0};
    COMBINE_LANES(whole_block, tally, mine, combine)
    GLOBAL char *const result = (GLOBAL char *)c + args->offset[2];
    if (THREAD > 0)
        return;
    if (n > THREADS * turns)
        ((GLOBAL tally *)result)[this_block(args)] = mine;
    else if (REDUCTION == EK_GPU_LARGEST)
        *(GLOBAL long *)result = mine.index;
    else
        *(GLOBAL real *)result = REDUCTION == EK_GPU_NORM ? norm_of(mine) : mine.middle;
}
