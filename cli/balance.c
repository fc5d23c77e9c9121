/* Summing over a label of extent d multiplies a product of constants by d. The h axes that have the
 * label share the cancelling of that, so each multiplies its input's magnitude by d^(-1/h).
 *
 * In "ij,jk,kl->il" with j = 4 and k = 9, the magnitudes are 1/2, 1/6 and 1/3. */
#include "balance.h"

#include <math.h>
#include <stdlib.h>

typedef struct label_use {
    int32_t axes,
        long_axes; /* an axis of extent 1 is not long: it broadcasts, and takes no share */
    bool is_in_output;
} label_use;

/* The extent of the axis that has a term's label. Those after an ellipsis count from the end. */
static int64_t extent_at(const ek_labels *term, const ek_shape *shape, int32_t place) {
    for (int32_t before = 0; before < place; before++)
        if (term->labels[before] == EK_ELLIPSIS)
            return shape->extents[shape->rank - (term->count - place)];
    return shape->extents[place];
}

static void count_uses(const equation *labelled, const operands *all, label_use *uses) {
    for (int32_t i = 0; i <= all->count; i++) {
        const ek_labels *const term = &labelled->terms[i];
        for (int32_t place = 0; place < term->count; place++) {
            if (term->labels[place] == EK_ELLIPSIS) /* whose axes are never summed */
                continue;
            label_use *const use = &uses[term->labels[place]];
            if (i == all->count) {
                use->is_in_output = true;
            } else {
                use->axes++;
                use->long_axes += extent_at(term, &all->inputs[i].shape, place) > 1;
            }
        }
    }
}

outcome balance_inputs(const equation *labelled, const operands *all, double *magnitudes) {
    label_use *const uses = calloc((size_t)labelled->label_limit + 1, sizeof *uses);
    if (!uses)
        return FAIL(FAILED, "out of memory");
    count_uses(labelled, all, uses);
    for (int32_t i = 0; i < all->count; i++) {
        const ek_labels *const term = &labelled->terms[i];
        magnitudes[i] = 1;
        for (int32_t place = 0; place < term->count; place++) {
            if (term->labels[place] == EK_ELLIPSIS)
                continue;
            const label_use use = uses[term->labels[place]];
            const int64_t extent = extent_at(term, &all->inputs[i].shape, place);
            if (extent > 1 && (labelled->has_output ? !use.is_in_output : use.axes > 1))
                magnitudes[i] *= pow((double)extent, -1.0 / use.long_axes);
        }
    }
    free(uses);
    return DONE;
}
