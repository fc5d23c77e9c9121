/* The message for a type that the build leaves out. */
#include "backend/parts.h"

#include "base/error.h"

void ek_explain_omitted_dtypes(uint32_t dtypes) {
    const ek_dtype dtype = (ek_dtype)__builtin_ctz(dtypes), widened = ek_widened(dtype);
    const ek_dtype part = widened == EK_U32 ? EK_I32 : widened == EK_U64 ? EK_I64 : widened;
    ek_set_error("this build of einkern leaves out %s: add %s to EINKERN_TYPES",
                 ek_dtype_name(dtype), ek_dtype_name(part));
}
