/* Operands for the tuner. They hold -1, 0 and 1, so every order of summation gives the same bits,
 * and a hash of the output tells a right result from a wrong one. */
#ifndef EK_TOOLS_TUNER_OPERANDS_H
#define EK_TOOLS_TUNER_OPERANDS_H

#include "backend/backend.h"

/* Empty when all zero. Its host memory only grows, so that pages are touched once. */
typedef struct {
    const ek_problem *problem; /* that it holds, or NULL */
    ek_space *space;           /* that has `buffers`, or NULL */
    char *memory[EK_OPERANDS];
    int64_t capacities[EK_OPERANDS], bytes[EK_OPERANDS];
    void *buffers[EK_OPERANDS];
    ek_call call;
} ek_tuner_operands;

/* Gives a problem operands and a call: in a space, or for NULL on the host. The output starts with
 * the same values each time. */
ek_status ek_load_operands(ek_tuner_operands *operands, const ek_problem *problem, ek_space *space);

/* The loaded problem's call, with each operand shifted within a page as `way` decides. Where
 * operands lie can decide which sizes are faster, and a program's may lie anywhere. Only way 0,
 * which shifts nothing, computes the right result. */
ek_call ek_call_on_operands(const ek_tuner_operands *operands, uint64_t way);

/* Hashes all the output's memory, gaps included. A zero counts the same with either sign. */
ek_status ek_hash_output(const ek_tuner_operands *operands, uint64_t *hash);

void ek_free_operands(ek_tuner_operands *operands);

#endif
