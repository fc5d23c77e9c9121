/* Parses --sizes and shapes a spec's operands with it. */
#include "sizes.h"

#include "request.h"
#include "spec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* It is indexed by label. Only the few pages that are written to take any memory. */
typedef struct size_table {
    bool given[CODE_POINTS], is_in_spec[CODE_POINTS];
    int64_t extents[CODE_POINTS];
    ek_shape ellipsis;
} size_table;

static void skip_spaces(const char **text) {
    *text += strspn(*text, " ");
}

/* Skips `symbol` if it is there, and the spaces around it. */
static bool accept(const char **text, char symbol) {
    skip_spaces(text);
    if (**text != symbol)
        return false;
    ++*text;
    skip_spaces(text);
    return true;
}

/* Reads "2x3x4", or nothing for no axes. */
static bool read_extents(const char **text, ek_shape *shape) {
    shape->rank = 0;
    if (!isdigit((unsigned char)**text))
        return true;
    do {
        if (shape->rank == EK_MAX_RANK || !read_count(text, &shape->extents[shape->rank++]))
            return false;
    } while (accept(text, 'x'));
    return true;
}

/* Reads "i=8" or "...=2x3" up to a comma or the end, and returns its label, or 0. */
static int read_size(const char **text, size_table *table) {
    skip_spaces(text);
    const int label = read_label(text);
    if (!label || !accept(text, '='))
        return 0;
    const bool read = label == ELLIPSIS ? read_extents(text, &table->ellipsis)
                                        : read_count(text, &table->extents[label]);
    skip_spaces(text);
    return read && (**text == ',' || **text == '\0') ? label : 0;
}

static outcome parse_sizes(const char *text, size_table *table) {
    do {
        const char *const start = text;
        const int label = read_size(&text, table);
        if (!label)
            return FAIL(MISUSED,
                        "--sizes: cannot read '%.*s'; write a label and an extent from 0 to "
                        "2^63 - 1, as in i=8, or ...=2x3 for an ellipsis",
                        (int)strcspn(start, ","), start);
        if (table->given[label])
            return FAIL(MISUSED, "--sizes gives '%s' twice", label_text(label).text);
        table->given[label] = true;
    } while (accept(&text, ','));
    return DONE;
}

/* The spec is known to be sound, so each label of its result is in an input too. */
static outcome match_labels(const char *spec, const char *sizes, size_table *table) {
    int missing = 0;
    for (const char *next = spec; *next && *next != '-';)
        for (int label; (label = next_label(&next));) {
            table->is_in_spec[label] = true;
            missing = missing || table->given[label] ? missing : label;
        }
    for (const char *next = sizes; *next; accept(&next, ',')) {
        const int label = read_size(&next, table);
        if (!table->is_in_spec[label])
            return FAIL(MISUSED, "--sizes gives '%s', which is not in the spec '%s'",
                        label_text(label).text, spec);
    }
    if (missing)
        return FAIL(MISUSED, "no size for '%s': give one with --sizes, as in %s=%s",
                    label_text(missing).text, label_text(missing).text,
                    missing == ELLIPSIS ? "2x3" : "8");
    return DONE;
}

/* Shapes one input from its part of the spec, and moves to the next part. */
static outcome shape_input(const char **spec, const size_table *table, ek_shape *shape) {
    shape->rank = 0;
    for (int label; (label = next_label(spec));) {
        const int32_t axes = label == ELLIPSIS ? table->ellipsis.rank : 1;
        const int64_t *extents =
            label == ELLIPSIS ? table->ellipsis.extents : &table->extents[label];
        if (shape->rank + axes > EK_MAX_RANK)
            return FAIL(MISUSED, "an operand has more than %d axes", EK_MAX_RANK);
        memcpy(shape->extents + shape->rank, extents, (size_t)axes * sizeof *extents);
        shape->rank += axes;
    }
    return DONE;
}

static outcome shape_operands(const char *spec, const size_table *table, operands *all) {
    const char *next = spec;
    for (int32_t i = 0; i < all->count; i++)
        TRY(shape_input(&next, table, &all->inputs[i].shape));
    return check(ek_einsum_shape(spec, all->count, operands_views(all), &all->result.shape));
}

static outcome apply_sizes(const char *spec, const char *sizes, size_table *table, operands *all) {
    /* Shape the operands first with every extent 0, so that a bad spec is not blamed on the
     * sizes. */
    TRY(shape_operands(spec, table, all));
    if (sizes)
        TRY(parse_sizes(sizes, table));
    TRY(match_labels(spec, sizes ? sizes : "", table));
    return shape_operands(spec, table, all);
}

outcome operands_from_sizes(const char *spec, const char *sizes, ek_dtype dtype, operands *all) {
    TRY(operands_create(all, count_inputs(spec)));
    for (int32_t i = 0; i < all->count; i++)
        all->inputs[i].shape.dtype = dtype;
    size_table *const table = calloc(1, sizeof *table);
    const outcome result =
        table ? apply_sizes(spec, sizes, table, all) : FAIL(FAILED, "out of memory");
    free(table);
    return result;
}
