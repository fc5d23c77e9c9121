/* The table of one instruction set: its movers, and its kernels for each compute type. */
#include "backend/cpu/kernels/convert.h"
#include "backend/cpu/kernels/move.h"

#define KERNELS(suffix) FOR_ISA(ek_kernels_, suffix)

extern const ek_kernels KERNELS(_f32), KERNELS(_f64), KERNELS(_c64), KERNELS(_c128), KERNELS(_i32),
    KERNELS(_i64);

#define ALGEBRA(suffix) FOR_ISA(ek_algebra_, suffix)

extern const ek_algebra ALGEBRA(_f32), ALGEBRA(_f64), ALGEBRA(_c64), ALGEBRA(_c128);

const ek_isa FOR_ISA(ek_isa_, ) = {
    .name = ISA_NAME,
    .vector_bytes = VECTOR_BYTES,
    .kernels = {[EK_F32] = &KERNELS(_f32),
                [EK_F64] = &KERNELS(_f64),
                [EK_C64] = &KERNELS(_c64),
                [EK_C128] = &KERNELS(_c128),
                [EK_I32] = &KERNELS(_i32),
                [EK_U32] = &KERNELS(_i32),
                [EK_I64] = &KERNELS(_i64),
                [EK_U64] = &KERNELS(_i64)},
    .algebra = {[EK_F32] = &ALGEBRA(_f32),
                [EK_F64] = &ALGEBRA(_f64),
                [EK_C64] = &ALGEBRA(_c64),
                [EK_C128] = &ALGEBRA(_c128)},
    .move = move,
    .convert = convert,
};
