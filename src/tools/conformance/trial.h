/* A trial is one einsum on random whole numbers, whose result must be exactly the naive loop's. */
#ifndef EK_TOOLS_CONFORMANCE_TRIAL_H
#define EK_TOOLS_CONFORMANCE_TRIAL_H

#include "tools/conformance/suite.h"

enum { EK_TRIAL_OPERANDS = 5, EK_TRIAL_LABELS = 26 };

/* `layouts` and `residences` have a letter for each operand, the output last. If there are too few
 * letters, the last one repeats. */
typedef struct {
    const char *name;
    const char *spec;                 /* of small letters, with "->" */
    int64_t extents[EK_TRIAL_LABELS]; /* in alphabetical order */
    ek_dtype dtypes[3];               /* input 0, the others, the output; 0: as before */
    /* r: row-major (the default). c: column-major. g: with gaps. b: with gaps, and backwards.
     * A capital conjugates. */
    const char *layouts;
    /* m: managed (the default). h: in host memory. d: on the device. */
    const char *residences;
    int alpha[2], beta[2]; /* real and imaginary; an alpha of 0 is not given */
    ek_dtype accumulator;
} ek_trial;

/* About how many operations the library needs for a trial. */
double ek_trial_operations(const ek_trial *trial);

ek_status ek_run_trial(ek_suite *suite, const ek_trial *trial);

#endif
