/* The descriptor of fused elementwise work: a short program, run at every point of some dimensions.
 *
 * A dimension with stride 0 in the output is reduced. A map that reads the SUMS of a product is its
 * epilogue, and has the dimensions of the product's output. Like a problem, it holds no pointer. */
#ifndef EK_PROBLEM_MAP_H
#define EK_PROBLEM_MAP_H

#include "base/arithmetic.h"
#include "base/dtype.h"

#include <einkern/expr.h>

/* With these, a map fits in the parameters of a CUDA kernel. */
enum { EK_MAP_LOADS = 6, EK_MAP_CONSTANTS = 12, EK_MAP_RANK = 8, EK_MAP_INSTRUCTIONS = 52 };

/* The operands, after those that are loaded. */
enum { EK_MAP_OUTPUT = EK_MAP_LOADS, EK_MAP_OPERANDS };

/* The codes of instructions, beside those of ek_op. None is GREATER, GREATER_EQUAL or REAL. */
enum { EK_OP_LOAD = 128, EK_OP_CONSTANT, EK_OP_SUMS, EK_OP_CAST, EK_OP_WHERE };

/* Every value is kept in its type widened. An operation's arguments and result have one such type,
 * so a comparison gives 0 or 1 in it. Only a cast narrows, and it drops an imaginary part. */
typedef struct {
    uint8_t code;
    uint8_t dtype;        /* ek_dtype */
    uint8_t arguments[3]; /* earlier instructions; or the number of a load or a constant */
} ek_instruction;

/* The last instruction gives the result. What is not in use is 0. */
typedef struct {
    uint8_t length, loads, constants;
    uint8_t output_dtype;
    uint8_t reduction;  /* EK_OP_ADD, MULTIPLY, MINIMUM or MAXIMUM, or 0 */
    uint8_t padding[3]; /* 0, since programs are compared byte by byte */
    ek_instruction instructions[EK_MAP_INSTRUCTIONS];
} ek_program;

typedef struct {
    int64_t extent;
    int64_t stride[EK_MAP_OPERANDS]; /* in elements */
} ek_map_dimension;

typedef struct {
    ek_program program;
    /* The register of each instruction. It is none of its arguments'. */
    uint8_t registers[EK_MAP_INSTRUCTIONS], register_count;
    uint8_t widest_bytes; /* of any value */
    ek_value constants[EK_MAP_CONSTANTS];
    /* A reduction may be dealt out in parts: part p goes to an output p * part_stride further. */
    int64_t parts, part_stride;
    /* The output's, by ascending stride, all of which are positive; and then the reduced ones. */
    int rank, output_rank;
    ek_map_dimension dimensions[EK_MAP_RANK];
} ek_map;

/* How many earlier instructions one refers to. */
static inline int ek_arity(int code) {
    switch (code) {
    case EK_OP_LOAD:
    case EK_OP_CONSTANT:
    case EK_OP_SUMS: return 0;
    case EK_OP_CAST: return 1;
    case EK_OP_WHERE: return 3;
    default: return code < EK_OP_ADD ? 1 : 2;
    }
}

static inline ek_dtype ek_result_dtype(const ek_program *program) {
    return ek_widened(program->instructions[program->length - 1].dtype);
}

/* A bit for each type that it uses, as in ek_device_info. */
uint32_t ek_program_dtypes(const ek_program *program);

/* Sets the registers from the program. */
void ek_allocate_registers(ek_map *map);

/* The product of the extents of the dimensions [begin, end). */
int64_t ek_map_volume(const ek_map *map, int begin, int end);

/* As ek_expr_info and ek_plan_info define them. They saturate. */
int64_t ek_map_flops(const ek_map *map);
int64_t ek_map_bytes(const ek_map *map);

#endif
