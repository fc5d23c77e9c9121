/* The magnitude of an input of a product: finding it, and changing it by powers of two. */
#ifndef EK_RUNTIME_SCRIPT_MAGNITUDE_H
#define EK_RUNTIME_SCRIPT_MAGNITUDE_H

#include "runtime/script/run.h"

#include <float.h>

/* Every finite number of a floating-point type is below 2 to this power. */
static inline int ek_most_bits(ek_dtype dtype) {
    return ek_alignment_of(dtype) == 4 ? FLT_MAX_EXP : DBL_MAX_EXP;
}

/* A product whose inputs may have been replaced by copies. */
typedef struct {
    const ek_run *run;
    ek_problem problem;
    const ek_solution *solution; /* NULL once the problem has changed */
    ek_slot slots[EK_OPERANDS];
    bool is_writable[2];
    ek_borrowed copies[2];
} ek_scaled_product;

/* The run's intermediates may be changed in place, unless they are shared. Call
 * ek_end_scaled_product() afterwards. */
void ek_begin_scaled_product(const ek_run *run, const ek_step *step, ek_scaled_product *product);
void ek_end_scaled_product(ek_scaled_product *product);

/* Gives the largest real or imaginary part of an input, by its absolute value. Unless `is_finite`
 * says to pass them over, that may be Inf or NaN. */
ek_status ek_find_peak(ek_scaled_product *product, int input, bool is_finite, double *peak);

/* Gives the least of those parts that is not 0, for an input whose peak has been found and is not.
 */
ek_status ek_find_least(const ek_scaled_product *product, int input, double *least);

/* Multiplies an input, whose peak has been found, by 2^bits. */
ek_status ek_shift_input(ek_scaled_product *product, int input, int bits);

/* Multiplies by 2^bits the elements of a problem's operand that are at a slot, in place. */
ek_status ek_shift_in_place(const ek_run *run, const ek_problem *problem, int operand, ek_slot slot,
                            int bits);

#endif
