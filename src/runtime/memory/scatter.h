/* Putting a result that was computed elsewhere in its place, and writing nothing else: the bytes
 * between its elements may be another thread's to write. */
#ifndef EK_RUNTIME_MEMORY_SCATTER_H
#define EK_RUNTIME_MEMORY_SCATTER_H

#include "backend/space.h"
#include "problem/problem.h"

/* Whether every byte of the span of an operand that is written gets a new value. */
static inline bool ek_fills_span(const ek_problem *problem, int operand) {
    return ek_problem_is_gapless(problem, operand) && !ek_has_structure(problem, operand);
}

/* An operand's span in some memory, and the problem that gives it its strides there. */
typedef struct {
    const ek_problem *problem;
    ek_space *space; /* NULL for the host */
    ek_region span;
} ek_laid_out;

/* Copies an operand's elements, or only the triangle of a triangular output. The two problems
 * differ at most in that operand's strides, and not at all if the operand fills its span in `to`.
 * If the source is a device whose work has failed, nothing is written. Copying to a device takes
 * one transfer for each contiguous run. */
ek_status ek_scatter(int operand, ek_laid_out from, void *from_queue, ek_laid_out to);

#endif
