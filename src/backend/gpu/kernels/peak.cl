/* The kernel that measures peak arithmetic for the roofline. Each thread runs TURNS independent
 * chains of multiply-adds on packs in registers, and each chain is args->run.extent long. */
KERNEL {
    const arguments args = ARGUMENTS;
    union {
        pack whole;
        real lanes[PACK];
    } seed;
    UNROLLED_FOR (int lane = 0; lane < PACK; lane++) {
        seed.lanes[lane] = (real)(THREAD + lane);
    }
    const real factor = scalar_at(args->alpha).part[0];
    const pack addend = factor * seed.whole;
    pack chains[TURNS];
    UNROLLED_FOR (int chain = 0; chain < TURNS; chain++) {
        chains[chain] = (real)chain * seed.whole;
    }
    PARTLY_UNROLLED_FOR (int i = 0; i < (int)args->run.extent; i++) {
        UNROLLED_FOR (int chain = 0; chain < TURNS; chain++) {
            chains[chain] = factor * chains[chain] + addend;
        }
    }
    UNROLLED_FOR (int chain = 0; chain < TURNS; chain++) {
        seed.whole = seed.whole + chains[chain];
    }
    /* The host never sets reads_output, but the compiler cannot know that, so it keeps the
     * chains. */
    if (args->reads_output)
        *(GLOBAL pack *)c = seed.whole;
}
