/* Multiply-adds from registers, for the roofline: TURNS chains of packs, each as long as the run.
 */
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
    /* The host never asks for this, but the compiler cannot know. */
    if (args->reads_output)
        *(GLOBAL pack *)c = seed.whole;
}
