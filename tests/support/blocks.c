/* Drawing block-sparse tensors, and reading them element by element. */
#include "support/blocks.h"

#include "support/trial.h"

#include <stdlib.h>
#include <string.h>

axis_cut draw_cut(generator *random) {
    axis_cut cut = {.count = one_in(random, 60) ? 0 : (int32_t)random_between(random, 1, 3)};
    for (int32_t i = 0; i < cut.count; i++)
        cut.extents[i] = one_in(random, 10) ? 0 : random_magnitude(random, 1, 5);
    return cut;
}

int block_slot(int32_t rank, const int32_t *coordinate) {
    int slot = 0;
    for (int axis = 0; axis < rank; axis++)
        slot = MOST_SECTIONS * slot + coordinate[axis];
    return slot;
}

/* Where an element lies: in which block, and at what index in that. */
typedef struct {
    int32_t coordinate[MOST_AXES];
    int64_t within[MOST_AXES];
} block_place;

static block_place locate(const tensor *dense, const ek_sections *sections, int64_t index) {
    block_place place = {{0}, {0}};
    for (int axis = dense->rank - 1; axis >= 0; index /= dense->shape[axis--]) {
        place.within[axis] = index % dense->shape[axis];
        while (place.within[axis] >= sections[axis].extents[place.coordinate[axis]])
            place.within[axis] -= sections[axis].extents[place.coordinate[axis]++];
    }
    return place;
}

static char *element_of(const ek_view *block, const block_place *place) {
    int64_t offset = block->offset;
    for (int axis = 0; axis < block->rank; axis++)
        offset += place->within[axis] * block->strides[axis];
    return (char *)block->data + offset * (int64_t)ek_dtype_size(block->dtype);
}

static number conjugated_if(uint64_t flags, number value) {
    return (number){value.re, flags & EK_CONJUGATED ? -value.im : value.im};
}

static void draw_coordinates(generator *random, block_tensor *t, bool takes_all) {
    const int32_t rank = t->twin.rank;
    const int64_t rarity = random_between(random, 2, 5); /* of a missing block */
    int count = 1, order[MOST_BLOCKS];
    for (int axis = 0; axis < rank; axis++)
        count *= t->sections[axis].count;
    random_order(random, count, order);
    for (int i = 0; i < count; i++) {
        if (!takes_all && one_in(random, rarity))
            continue;
        int32_t *const coordinate = &t->coordinates[rank * t->block_count++];
        for (int axis = 0; axis < rank; order[i] /= t->sections[axis++].count)
            coordinate[axis] = order[i] % t->sections[axis].count;
        t->has_block[block_slot(rank, coordinate)] = true;
    }
}

static void wrap(generator *random, block_tensor *t) {
    const int32_t rank = t->twin.rank;
    const uint64_t flags = one_in(random, 3) ? EK_CONJUGATED : 0;
    ek_sparse_block blocks[MOST_BLOCKS];
    const ek_view *in_slot[MOST_BLOCKS] = {NULL};
    for (int32_t i = 0; i < t->block_count; i++) {
        const int32_t *const coordinate = &t->coordinates[rank * i];
        tensor *const block = &t->blocks[i];
        *block = (tensor){t->twin.dtype, .rank = rank};
        for (int axis = 0; axis < rank; axis++)
            block->shape[axis] = t->sections[axis].extents[coordinate[axis]];
        draw_strides(random, block, false);
        tensor_map(block);
        memset(block->pages, NAN_IN_EVERY_FLOAT, block->bytes);
        blocks[i] = (ek_sparse_block){coordinate, tensor_view(block)};
        blocks[i].view.flags = flags;
        blocks[i].view.offset = i % 3;
        blocks[i].view.data = block->data - i % 3 * ek_dtype_size(block->dtype);
        in_slot[block_slot(rank, coordinate)] = &blocks[i].view;
    }
    for (int64_t i = 0, count = tensor_elements(&t->twin); i < count; i++) {
        const block_place place = locate(&t->twin, t->sections, i);
        const ek_view *const block = in_slot[block_slot(rank, place.coordinate)];
        if (block)
            number_store(block->dtype, element_of(block, &place),
                         conjugated_if(flags, tensor_get(&t->twin, i)));
    }
    assert_ok(ek_sparse_wrap(t->twin.dtype, rank, t->sections, t->block_count, blocks, &t->sparse));
}

static void copy_and_view(generator *random, block_tensor *t) {
    const int32_t rank = t->twin.rank;
    int order[MOST_AXES];
    int32_t axes[MOST_AXES], coordinates[MOST_BLOCKS * MOST_AXES];
    ek_sections sections[MOST_AXES];
    tensor permuted = t->twin;
    permuted.flags = EK_CONJUGATED;
    random_order(random, rank, order);
    for (int axis = 0; axis < rank; axis++) {
        const int32_t to = axes[axis] = order[axis];
        permuted.shape[to] = t->twin.shape[axis];
        permuted.strides[to] = t->twin.strides[axis];
        sections[to] = t->sections[axis];
        for (int32_t i = 0; i < t->block_count; i++)
            coordinates[rank * i + to] = t->coordinates[rank * i + axis];
    }
    const ek_view view = tensor_view(&permuted);
    ek_sparse *copy = NULL, *transposed = NULL;
    assert_ok(ek_sparse_from_dense(&view, sections, t->block_count, coordinates, NULL, &copy));
    assert_ok(ek_sparse_transpose(copy, axes, &transposed));
    ek_sparse_destroy(copy);
    assert_ok(ek_sparse_conjugate(transposed, &t->sparse));
    ek_sparse_destroy(transposed);
}

block_tensor *block_tensor_draw(generator *random, const char *labels, const axis_cut *cuts,
                                ek_dtype dtype, block_form form) {
    block_tensor *const t = memset(malloc(sizeof *t), 0, sizeof *t);
    tensor *const twin = &t->twin;
    for (twin->dtype = dtype; labels[twin->rank]; twin->rank++) {
        const axis_cut *const cut = &cuts[labels[twin->rank] - 'a'];
        t->sections[twin->rank] = (ek_sections){cut->count, cut->extents};
        for (int32_t i = 0; i < cut->count; i++)
            twin->shape[twin->rank] += cut->extents[i];
    }
    draw_coordinates(random, t, form == DENSE);
    draw_strides(random, twin, false);
    tensor_map(twin);
    tensor_fill(twin, random, true);
    for (int64_t i = 0, count = tensor_elements(twin); i < count; i++) {
        const block_place place = locate(twin, t->sections, i);
        if (!t->has_block[block_slot(twin->rank, place.coordinate)])
            tensor_set(twin, i, (number){0, 0});
    }
    const ek_view view = tensor_view(twin);
    if (form == WRAPPED)
        wrap(random, t);
    else if (form == VIEWED)
        copy_and_view(random, t);
    else
        assert_ok(form == DENSE ? ek_sparse_wrap_dense(&view, &t->sparse)
                                : ek_sparse_from_dense(&view, t->sections, t->block_count,
                                                       t->coordinates, NULL, &t->sparse));
    return t;
}

void block_tensor_destroy(block_tensor *t) {
    ek_sparse_destroy(t->sparse);
    for (int32_t i = 0; i < t->block_count; i++)
        tensor_unmap(&t->blocks[i]);
    tensor_unmap(&t->twin);
    free(t);
}

bool has_elements_of(const ek_sparse *sparse, const tensor *dense, bool zeros_too) {
    ek_sparse_info info;
    assert_ok(ek_sparse_get_info(sparse, &info));
    bool fits = info.dtype == dense->dtype && info.rank == dense->rank;
    for (int axis = 0; fits && axis < info.rank; axis++)
        fits = info.shape[axis] == dense->shape[axis];
    if (!fits) {
        print_error("the type, %s, or the shape is wrong\n", ek_dtype_name(info.dtype));
        return false;
    }
    for (int64_t i = 0, count = tensor_elements(dense); i < count; i++) {
        const block_place place = locate(dense, info.sections, i);
        number found = {0, 0};
        int32_t position = -1;
        assert_ok(ek_sparse_find_block(sparse, place.coordinate, &position));
        if (position >= 0) {
            ek_sparse_block block;
            assert_ok(ek_sparse_get_block(sparse, position, &block));
            found = conjugated_if(block.view.flags,
                                  number_load(info.dtype, element_of(&block.view, &place)));
        }
        const number expected = tensor_get(dense, i);
        if ((position >= 0 || zeros_too) && (found.re != expected.re || found.im != expected.im)) {
            print_error("element %lld, in block %d, is %Lg%+Lgi, not %Lg%+Lgi\n", (long long)i,
                        position, found.re, found.im, expected.re, expected.im);
            return false;
        }
    }
    return true;
}

bool has_blocks(const ek_sparse *sparse, const bool expected[MOST_BLOCKS]) {
    ek_sparse_info info;
    assert_ok(ek_sparse_get_info(sparse, &info));
    int32_t count = 0;
    for (int slot = 0; slot < MOST_BLOCKS; slot++) {
        ek_sparse_block block;
        if (expected[slot] && (ek_sparse_get_block(sparse, count++, &block) != EK_OK ||
                               block_slot(info.rank, block.coordinate) != slot)) {
            print_error("block %d is not that of slot %d\n", count - 1, slot);
            return false;
        }
    }
    if (count != info.block_count)
        print_error("there are %d blocks, not %d\n", info.block_count, count);
    return count == info.block_count;
}

tensor blank_like(generator *random, const tensor *model, ek_dtype dtype) {
    tensor t = *model;
    t.dtype = dtype;
    draw_strides(random, &t, false);
    tensor_map(&t);
    memset(t.pages, CANARY, t.bytes);
    return t;
}
