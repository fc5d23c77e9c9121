/* Making test matrices, and comparing them with their shadows. */
#include "tools/conformance/test_matrix.h"

#include "base/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int64_t ek_draw(ek_round *round, int64_t count) {
    return (int64_t)(ek_scramble(++round->draws) >> 32) % count;
}

int64_t ek_draw_extent(ek_round *round, int64_t most) {
    return round->number % 2 ? most - ek_draw(round, ek_max(most / 2, 1)) : 1 + ek_draw(round, 6);
}

double complex *ek_test_element(const ek_test_matrix *matrix, int64_t item, int64_t row,
                                int64_t column) {
    const int64_t index[] = {item, row, column}, *const own = index + (matrix->view.rank < 3);
    int64_t place = matrix->view.offset;
    for (int axis = 0; axis < matrix->view.rank; axis++)
        place += own[axis] * matrix->strides[axis];
    return matrix->shadow + place;
}

void ek_spoil_test_matrix(const ek_test_matrix *matrix) {
    memset(matrix->shadow, 0xff, (size_t)matrix->stored * sizeof *matrix->shadow);
}

/* Draws a layout: by rows or by columns; dense, padded, or with gaps and perhaps backwards. */
static void lay_out(ek_round *round, ek_test_matrix *matrix) {
    const int rank = matrix->view.rank;
    const bool by_columns = ek_draw(round, 2), has_gaps = ek_draw(round, 4) == 0;
    const int64_t padding = ek_draw(round, 3);
    matrix->stored = 1 + has_gaps;
    for (int i = 0; i < rank; i++) {
        const int axis = rank - 1 - (by_columns && rank > 1 && i < 2 ? 1 - i : i);
        const bool is_backwards = has_gaps && ek_draw(round, 2);
        matrix->strides[axis] = is_backwards ? -matrix->stored : matrix->stored;
        matrix->view.offset += is_backwards ? matrix->stored * (matrix->shape[axis] - 1) : 0;
        matrix->stored = matrix->stored * matrix->shape[axis] + padding;
    }
}

ek_status ek_make_test_matrix(ek_round *round, ek_dtype dtype, int rank, const int64_t *shape,
                              ek_test_matrix *matrix) {
    matrix->view = ek_strided(NULL, dtype, rank, matrix->shape, matrix->strides);
    int64_t extents[3] = {1, 1, 1};
    for (int axis = 0; axis < rank; axis++)
        extents[axis + (rank < 3)] = matrix->shape[axis] = shape[axis];
    lay_out(round, matrix);

    ek_tensor **const slot = ek_suite_slot(round->suite);
    ek_view shadow;
    EK_TRY(ek_tensor_create(EK_C128, 1, &matrix->stored, slot));
    EK_TRY(ek_tensor_access(*slot, EK_WRITE_ONLY, &shadow));
    matrix->shadow = shadow.data;
    ek_spoil_test_matrix(matrix);
    for (int64_t i = 0; i < extents[0] * extents[1] * extents[2]; i++) {
        const double re = (double)ek_draw(round, 7) - 3, im = (double)ek_draw(round, 7) - 3;
        *ek_test_element(matrix, i / extents[2] / extents[1], i / extents[2] % extents[1],
                         i % extents[2]) = ek_is_complex(dtype) ? re + im * I : re;
    }
    return EK_OK;
}

ek_status ek_publish_test_matrix(ek_round *round, ek_test_matrix *matrix) {
    const ek_dtype dtype = matrix->view.dtype;
    const int64_t size = ek_size_of(dtype);
    ek_tensor **const slot = ek_suite_slot(round->suite);
    ek_view all;
    EK_TRY(ek_tensor_create(dtype, 1, &matrix->stored, slot));
    EK_TRY(ek_tensor_access(matrix->storage = *slot, EK_WRITE_ONLY, &all));
    for (int64_t i = 0; i < matrix->stored; i++) {
        const double re = creal(matrix->shadow[i]);
        const ek_value value =
            dtype == EK_I64 ? (ek_value){.u64 = isnan(re) ? UINT64_MAX : (uint64_t)(int64_t)re}
                            : ek_value_of(dtype, re, cimag(matrix->shadow[i]));
        memcpy((char *)all.data + i * size, &value, (size_t)size);
    }
    const int64_t residence = ek_draw(round, 4);
    if (residence >= 2)
        all = ek_tensor_view(matrix->storage);
    if (residence == 1)
        EK_TRY(ek_tensor_access_on(round->options.context, matrix->storage, EK_READ_WRITE, &all));
    matrix->view.data = all.data;
    matrix->view.flags |= all.flags;
    return EK_OK;
}

/* A device's square root may be off by a few units in the last place. */
static bool agrees(const ek_round *round, double found, double expected, ek_dtype dtype) {
    if (isnan(expected))
        return dtype == EK_I64 ? found == -1 : isnan(found);
    return fabs(found - expected) <= round->tolerance * fmax(fabs(expected), 1) ||
           found == expected ||
           (expected != floor(expected) &&
            fabs(found - expected) <=
                fabs(expected) * (ek_alignment_of(dtype) == 4 ? 0x1p-20 : 0x1p-49));
}

ek_status ek_compare_test_matrix(const ek_round *round, const ek_test_matrix *matrix) {
    const ek_dtype dtype = matrix->view.dtype;
    const int64_t size = ek_size_of(dtype);
    ek_view all;
    EK_TRY(ek_tensor_access(matrix->storage, EK_READ, &all));
    for (int64_t i = 0; i < matrix->stored; i++) {
        ek_value value = {{0, 0}};
        memcpy(&value, (const char *)all.data + i * size, (size_t)size);
        const double re =
            dtype == EK_I64 ? (double)(int64_t)value.u64 : ek_part_of(&value, dtype, 0);
        const double im = ek_part_of(&value, dtype, 1);
        const double complex expected = matrix->shadow[i];
        if (!agrees(round, re, creal(expected), dtype) ||
            (ek_is_complex(dtype) && !agrees(round, im, cimag(expected), dtype)))
            return EK_WRONG("round %d: place %" PRId64 " of %" PRId64 " has %g%+gi, not %g%+gi",
                            round->number, i, matrix->stored, re, im, creal(expected),
                            cimag(expected));
    }
    return EK_OK;
}

ek_status ek_draw_factor(ek_round *round, bool is_real, ek_drawn_factor *drawn) {
    static const double numbers[] = {1, -1, 2, -3, 0};
    const double re = numbers[ek_draw(round, EK_COUNT_OF(numbers))];
    const bool is_complex = !is_real && ek_is_complex(round->dtype) && ek_draw(round, 2);
    const double im = is_complex && re != 0 ? -2 : 0;
    drawn->value = re + im * I;
    drawn->factor = ek_by_complex(re, im);
    if (ek_draw(round, 2))
        return EK_OK;
    EK_TRY(ek_make_test_matrix(round, is_complex ? round->dtype : ek_real_type_of(round->dtype), 0,
                               NULL, &drawn->matrix));
    *ek_test_element(&drawn->matrix, 0, 0, 0) = -drawn->value;
    drawn->factor = ek_by_tensor(-1, &drawn->matrix.view);
    return ek_publish_test_matrix(round, &drawn->matrix);
}
