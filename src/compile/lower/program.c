/* Writing the programs of fused passes, and reading them. */
#include "compile/lower/lowering.h"

#include <math.h>
#include <string.h>

int ek_add_instruction(ek_fusion *fusion, ek_instruction instruction) {
    ek_program *const program = &fusion->program;
    int at = 0;
    while (at < program->length &&
           memcmp(&program->instructions[at], &instruction, sizeof instruction) != 0)
        at++;
    if (at == program->length)
        program->instructions[program->length++] = instruction;
    return at;
}

static bool are_equal(const ek_window *a, const ek_window *b, int rank) {
    return a->buffer == b->buffer && a->packed == b->packed && a->offset == b->offset &&
           a->dtype == b->dtype &&
           memcmp(a->strides, b->strides, (size_t)rank * sizeof *a->strides) == 0;
}

int ek_add_load(ek_fusion *fusion, ek_window window, int rank) {
    uint8_t at = 0;
    while (at < fusion->program.loads && !are_equal(&fusion->loads[at], &window, rank))
        at++;
    if (at == fusion->program.loads)
        fusion->loads[fusion->program.loads++] = window;
    return ek_add_instruction(fusion, (ek_instruction){EK_OP_LOAD, (uint8_t)window.dtype, {at}});
}

int ek_add_constant(ek_fusion *fusion, ek_value number, ek_dtype dtype) {
    ek_value clean = {{0, 0}};
    memcpy(&clean, &number, (size_t)ek_size_of(ek_widened(dtype)));
    fusion->constants[fusion->program.constants] = clean;
    return ek_add_instruction(
        fusion, (ek_instruction){EK_OP_CONSTANT, (uint8_t)dtype, {fusion->program.constants++}});
}

/* A cast that leaves the widened value as it is takes no instruction. */
int ek_add_cast(ek_fusion *fusion, int argument, ek_dtype from, ek_dtype to) {
    const int code = fusion->program.instructions[argument].code;
    const bool is_truth = code >= EK_OP_EQUAL && code <= EK_OP_LESS_EQUAL;
    const bool are_whole = ek_kind_of(from) == EK_KIND_INTEGER && ek_kind_of(to) == EK_KIND_INTEGER;
    const bool is_kept_alike = are_whole
                                   ? ek_size_of(ek_widened(from)) == ek_size_of(ek_widened(to))
                                   : ek_widened(from) == ek_widened(to);
    if (is_kept_alike && (is_truth || ek_dtype_promote(from, to) == to))
        return argument;
    return ek_add_instruction(fusion,
                              (ek_instruction){EK_OP_CAST, (uint8_t)to, {(uint8_t)argument}});
}

int ek_splice(ek_fusion *fusion, const ek_pending *from, int sums) {
    const ek_fusion *const other = from->fusion;
    uint8_t places[EK_MAP_INSTRUCTIONS] = {0};
    for (int i = 0; i < other->program.length; i++) {
        ek_instruction instruction = other->program.instructions[i];
        const int first = instruction.arguments[0];
        for (int a = 0; a < ek_arity(instruction.code); a++)
            instruction.arguments[a] = places[instruction.arguments[a]];
        places[i] =
            (uint8_t)(instruction.code == EK_OP_SUMS && sums >= 0 ? sums
                      : instruction.code == EK_OP_LOAD
                          ? ek_add_load(fusion, other->loads[first], from->rank)
                      : instruction.code == EK_OP_CONSTANT
                          ? ek_add_constant(fusion, other->constants[first], instruction.dtype)
                          : ek_add_instruction(fusion, instruction));
    }
    return places[other->program.length - 1];
}

static bool is_broadcast(const ek_window *window, int index_count) {
    for (int index = 0; index < index_count; index++)
        if (window->strides[index] != 0)
            return false;
    return true;
}

/* How many doublings or halvings a scalar is, or INFINITY if that is not known before the run.
 * Integers wrap in any order, so theirs count for none. */
static double doublings_of(const ek_fusion *fusion, const ek_instruction *scalar) {
    const ek_dtype dtype = ek_widened(scalar->dtype);
    if (ek_kind_of(dtype) < EK_KIND_FLOAT)
        return 0;
    if (scalar->code != EK_OP_CONSTANT)
        return INFINITY;
    const ek_value *const constant = &fusion->constants[scalar->arguments[0]];
    const double size = hypot(ek_part_of(constant, dtype, 0), ek_part_of(constant, dtype, 1));
    return size > 0 ? fabs(log2(size)) : INFINITY;
}

double ek_scaling_of(const ek_pending *value) {
    const ek_fusion *const fusion = value->fusion;
    if (value->factor_count == 0 || fusion->program.reduction ||
        value->product_dtype != value->dtype)
        return INFINITY;
    const ek_instruction *const all = fusion->program.instructions;
    uint64_t linear = 0; /* a bit for each instruction that is the sums times a scalar */
    double doublings = 0;
    bool is_linear = false; /* the latest instruction */
    for (int i = 0; i < fusion->program.length; i++) {
        const ek_instruction *const at = &all[i];
        unsigned from_sums = 0; /* a bit for each argument that is */
        for (int a = 0; a < ek_arity(at->code); a++)
            from_sums |= (unsigned)(linear >> at->arguments[a] & 1) << a;
        if ((at->code == EK_OP_MULTIPLY && (from_sums == 1 || from_sums == 2)) ||
            (at->code == EK_OP_DIVIDE && from_sums == 1))
            doublings += doublings_of(fusion, &all[at->arguments[from_sums == 1]]);
        else if ((from_sums && at->code != EK_OP_NEGATE) ||
                 (at->code == EK_OP_LOAD &&
                  !is_broadcast(&fusion->loads[at->arguments[0]], value->index_count)))
            return INFINITY;
        is_linear = from_sums || at->code == EK_OP_SUMS;
        linear |= (uint64_t)is_linear << i;
    }
    return is_linear ? doublings : INFINITY;
}
