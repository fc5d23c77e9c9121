/* Einsum specs. The operands suit the spec's terms, so that a sound spec is planned too. */
#include "fuzz.h"

#include <ctype.h>

enum { MOST_INPUTS = 12, MOST_AXES = 2 * EK_MAX_RANK };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *const spec = as_text(data, size);
    int64_t extents[MOST_INPUTS][MOST_AXES];
    ek_view inputs[MOST_INPUTS];
    int count = 0;
    for (const char *next = spec; count == 0 || (count < MOST_INPUTS && *next++ == ','); count++) {
        int rank = 0;
        for (; *next && !strchr(",-", *next); next++)
            if (rank < MOST_AXES && (isalpha((uint8_t)*next) || *next == '.'))
                extents[count][rank++] = *next == 'z'   ? 0
                                         : *next == 'y' ? count % 3 + 1
                                                        : *next % 3 + 1;
        inputs[count] = ek_dense(NULL, EK_F32, rank, extents[count]);
    }
    ek_shape shape;
    ek_plan *plan = NULL;
    if (ek_einsum_shape(spec, count, inputs, &shape) == EK_OK) {
        const ek_view output = ek_dense(NULL, shape.dtype, shape.rank, shape.extents);
        const ek_status status = ek_einsum_plan(spec, count, inputs, &output, NULL, &plan);
        require(status == EK_OK || status == EK_ERROR_OVERFLOW || status == EK_ERROR_UNSUPPORTED);
    }
    ek_plan_destroy(plan);
    free(spec);
    return 0;
}
