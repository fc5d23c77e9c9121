/* The messages for bad pointers, and the check of a region. */
#include "runtime/memory/checks.h"

#include "problem/layout.h"

#include <inttypes.h>

void ek_explain_bad_pointer(int operand, ek_dtype dtype, const void *data) {
    if (!data)
        ek_set_error("the data of %s is NULL", ek_operand_name(operand).text);
    else
        ek_set_error("the data of %s is not aligned to the %d bytes of %s",
                     ek_operand_name(operand).text, (int)ek_alignment_of(dtype),
                     ek_dtype_name(dtype));
}

ek_status ek_check_region(ek_space *space, int operand, ek_dtype dtype, ek_region region,
                          ek_region *found) {
    EK_TRY(ek_check_address(operand, space ? EK_BOOL : dtype, region.buffer));
    ek_region whole = {NULL, (int64_t)(uintptr_t)region.buffer, INT64_MAX};
    if (space) {
        EK_TRY(ek_space_check(space));
        const ek_status status =
            space->operations->locate(space, region.buffer, operand == EK_C, &whole);
        if (status != EK_OK)
            return EK_FAIL(status, "the data of %s: %s", ek_operand_name(operand).text,
                           ek_last_error());
    }
    if (whole.buffer && (region.offset < 0 || region.offset + region.bytes > whole.bytes))
        return EK_FAIL(EK_ERROR_SHAPE,
                       "%s reaches from byte %" PRId64 " to %" PRId64 " of a buffer of %" PRId64,
                       ek_operand_name(operand).text, region.offset, region.offset + region.bytes,
                       whole.bytes);
    *found = (ek_region){whole.buffer, whole.offset + region.offset, region.bytes};
    return whole.buffer ? EK_OK : ek_check_address(operand, dtype, region.buffer);
}
