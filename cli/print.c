/* Prints tensors as nested lists. Each walk below takes an axis and a `block`: the row-major index
 * that the axes before it make up, so that past the last axis it is an element's index. */
#include "print.h"

#include "json.h"
#include "number.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_ELEMENTS = 1000, /* a larger tensor is summarised */
    MOST_PER_AXIS = 6,    /* in a summary, half of them from each end */
    LINE_WIDTH = 100
};

typedef struct page {
    const tensor *array;
    int64_t shown[EK_MAX_RANK]; /* how many indices of each axis */
    int width;                  /* of the widest element shown */
} page;

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Inner axes are served first. Outer ones get what is left, down to their first index alone, so
 * that 30 axes of extent 2 are summarised too. */
static void choose_indices(page *layout, bool summarised) {
    const ek_shape *const shape = &layout->array->shape;
    int64_t budget = MOST_ELEMENTS;
    for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
        const int64_t most = summarised ? smaller(MOST_PER_AXIS, budget) : budget;
        layout->shown[axis] = smaller(shape->extents[axis], most);
        budget /= layout->shown[axis];
    }
}

/* How many of the indices shown are from the start of the axis. The rest are from its end. */
static int64_t leading(const page *layout, int32_t axis) {
    return (layout->shown[axis] + 1) / 2;
}

static int64_t inner_block(const page *layout, int32_t axis, int64_t block, int64_t place) {
    const int64_t extent = layout->array->shape.extents[axis];
    const int64_t skipped = place < leading(layout, axis) ? 0 : extent - layout->shown[axis];
    return block * extent + place + skipped;
}

static number_text element(const page *layout, int64_t index) {
    return format_number(layout->array->shape.dtype, layout->array->data, index);
}

static void measure_block(page *layout, int32_t axis, int64_t block) {
    if (axis == layout->array->shape.rank) {
        const int width = (int)strlen(element(layout, block).text);
        layout->width = width > layout->width ? width : layout->width;
        return;
    }
    for (int64_t place = 0; place < layout->shown[axis]; place++)
        measure_block(layout, axis + 1, inner_block(layout, axis, block, place));
}

/* What comes before item `place`: a space or a wrap in a row, a new line between rows, and a blank
 * line between anything larger. */
static void print_separator(const page *layout, int32_t axis, int64_t place) {
    const int32_t rank = layout->array->shape.rank, inner_axes = rank - 1 - axis;
    const int per_line = (LINE_WIDTH - rank) / (layout->width + 1);
    if (inner_axes == 0 && per_line > 0 && place % per_line != 0)
        putchar(' ');
    else
        printf("%s%*s", inner_axes > 1 ? "\n\n" : "\n", axis + 1, "");
}

static void print_block(const page *layout, int32_t axis, int64_t block) {
    const ek_shape *const shape = &layout->array->shape;
    if (axis == shape->rank) {
        printf("%*s", layout->width, element(layout, block).text);
        return;
    }
    putchar('[');
    for (int64_t place = 0; place < layout->shown[axis]; place++) {
        if (place > 0)
            print_separator(layout, axis, place);
        print_block(layout, axis + 1, inner_block(layout, axis, block, place));
        if (place + 1 == leading(layout, axis) && layout->shown[axis] < shape->extents[axis]) {
            print_separator(layout, axis, place + 1);
            fputs("...", stdout);
        }
    }
    putchar(']');
}

void print_tensor(const tensor *array) {
    const size_t elements = array->bytes / ek_dtype_size(array->shape.dtype);
    const bool summarised = elements > MOST_ELEMENTS;
    if (elements == 0) {
        fputs("[]", stdout);
    } else {
        page layout = {.array = array};
        choose_indices(&layout, summarised);
        measure_block(&layout, 0, 0);
        print_block(&layout, 0, 0);
    }
    putchar('\n');
    if (summarised || elements == 0) /* the brackets do not tell the shape */
        printf("%s %s\n", ek_dtype_name(array->shape.dtype), format_shape(&array->shape).text);
}

/* JSON's numbers are finite. The rest become strings that Python's float() and JavaScript's
 * Number() both read. */
static void print_real_json(const char *key, number_text number) {
    static const struct {
        const char *ours, *json;
    } specials[] = {{"nan", "\"NaN\""}, {"inf", "\"Infinity\""}, {"-inf", "\"-Infinity\""}};
    const char *text = number.text;
    for (int i = 0; i < COUNT_OF(specials); i++)
        if (strcmp(number.text, specials[i].ours) == 0)
            text = specials[i].json;
    json_literal(key, text);
}

static void print_block_json(const char *key, const tensor *array, int32_t axis, int64_t block) {
    const ek_shape *const shape = &array->shape;
    const ek_dtype part = part_type(shape->dtype);
    if (axis == shape->rank && part == shape->dtype) {
        print_real_json(key, format_number(part, array->data, block));
        return;
    }
    json_open(key, '[');
    if (axis == shape->rank) {
        print_real_json(NULL, format_number(part, array->data, 2 * block));
        print_real_json(NULL, format_number(part, array->data, 2 * block + 1));
    } else if (array->bytes > 0) {
        for (int64_t i = 0; i < shape->extents[axis]; i++)
            print_block_json(NULL, array, axis + 1, block * shape->extents[axis] + i);
    }
    json_close(']');
}

void print_tensor_json(const tensor *array, bool with_values) {
    json_open(NULL, '{');
    json_string("dtype", ek_dtype_name(array->shape.dtype));
    json_integers("shape", array->shape.extents, array->shape.rank);
    if (with_values)
        print_block_json("values", array, 0, 0);
    json_close('}');
}
