/* The parts that a build may leave out: types, instruction sets and back ends. cmake/parts.cmake
 * defines EK_OMITTED as the sum of those that it leaves out. A whole build has no definition, and
 * all that is here then compiles to nothing. */
#ifndef EK_BACKEND_PARTS_H
#define EK_BACKEND_PARTS_H

#include "base/dtype.h"

#include <einkern/status.h>

#include <stddef.h>

/* A compute type's part is the set of all the types that are widened to it. */
enum {
    EK_PART_f32 = 1 << EK_F32 | 1 << EK_F16 | 1 << EK_BF16 | 1 << EK_BOOL,
    EK_PART_f64 = 1 << EK_F64,
    EK_PART_c64 = 1 << EK_C64,
    EK_PART_c128 = 1 << EK_C128,
    EK_PART_i32 = 1 << EK_I32 | 1 << EK_I16 | 1 << EK_I8 | 1 << EK_U32 | 1 << EK_U16 | 1 << EK_U8,
    EK_PART_i64 = 1 << EK_I64 | 1 << EK_U64,

    EK_PART_portable = 1 << EK_DTYPES,
    EK_PART_avx2 = EK_PART_portable << 1,
    EK_PART_avx512 = EK_PART_portable << 2,
    EK_PART_neon = EK_PART_portable << 3,

    EK_PART_cpu = EK_PART_portable << 4,
    EK_PART_cuda = EK_PART_portable << 5,
    EK_PART_opencl = EK_PART_portable << 6
};

#ifndef EK_OMITTED
#define EK_OMITTED 0
#endif

#define EK_BUILT_DTYPES (EK_ALL_DTYPES & ~(uint32_t)(EK_OMITTED))

#define EK_IS_BUILT(part) (!((EK_OMITTED)&EK_PART_##part))

/* The address of something that belongs to a part, or NULL if the part is left out. */
#define EK_IF_BUILT(part, object) (EK_IS_BUILT(part) ? &(object) : NULL)

/* Sets the error for the first of these types, which the build leaves out. */
__attribute__((cold)) void ek_explain_omitted_dtypes(uint32_t dtypes);

/* `dtypes` has a bit for each type. Nothing may ask a back end about a type that fails this, since
 * its tables of kernels are NULL. */
static inline ek_status ek_check_built(uint32_t dtypes) {
    const uint32_t omitted = dtypes & EK_ALL_DTYPES & ~EK_BUILT_DTYPES;
    if (!omitted)
        return EK_OK;
    ek_explain_omitted_dtypes(omitted);
    return EK_ERROR_UNSUPPORTED;
}

#endif
