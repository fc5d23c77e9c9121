/* The operands of C = A B, as indices of arrays. */
#ifndef EK_PROBLEM_OPERANDS_H
#define EK_PROBLEM_OPERANDS_H

enum { EK_A, EK_B, EK_C, EK_OPERANDS };

#endif
