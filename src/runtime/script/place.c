/* Placing a script's intermediates in one block of memory, where those that are no longer needed
 * make room for others.
 *
 * It is first fit by decreasing size: each buffer, the largest first, gets the lowest offset that
 * is free for as long as it exists. That takes time in the square of their number, so a long script
 * is placed a batch of buffers at a time. */
#include "runtime/script/script.h"

enum { BATCH = 256 };

/* If more than this many are live when a batch begins, it goes above all the memory used so far. */
enum { MOST_OBSTACLES = 1024 };

typedef struct {
    ek_buffer *placed;  /* those that a buffer may have to avoid, by ascending offset */
    int64_t floor, top; /* where the search begins, and where the highest buffer ends */
} block;

static void forget_before(block *memory, int64_t step) {
    int obstacles = 0;
    for (ek_buffer **link = &memory->placed; *link;)
        if ((*link)->last_step < step) {
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
            obstacles++;
        }
    if (obstacles > MOST_OBSTACLES)
        *memory = (block){NULL, memory->top, memory->top};
}

/* Takes a batch off a list, and gives it by decreasing size. Equal ones keep their order. */
static ek_buffer *take_batch(ek_buffer **waiting) {
    ek_buffer *sorted = NULL, *latest = NULL;
    for (int count = 0; count < BATCH && *waiting; count++) {
        ek_buffer *const taken = *waiting;
        *waiting = taken->next;
        ek_buffer **link = latest && latest->bytes >= taken->bytes ? &latest->next : &sorted;
        while (*link && (*link)->bytes >= taken->bytes)
            link = &(*link)->next;
        taken->next = *link;
        *link = latest = taken;
    }
    return sorted;
}

static bool coexist(const ek_buffer *a, const ek_buffer *b) {
    return a->first_step <= b->last_step && b->first_step <= a->last_step;
}

static void place(block *memory, ek_buffer *buffer) {
    buffer->offset = ek_round_up(memory->floor, buffer->alignment);
    ek_buffer **link = &memory->placed;
    for (const ek_buffer *other = memory->placed;
         other && other->offset < buffer->offset + buffer->bytes; other = other->next)
        if (coexist(buffer, other) && other->offset + other->bytes > buffer->offset)
            buffer->offset = ek_round_up(other->offset + other->bytes, buffer->alignment);
    while (*link && (*link)->offset < buffer->offset)
        link = &(*link)->next;
    buffer->next = *link;
    *link = buffer;
    memory->top = ek_max(memory->top, buffer->offset + buffer->bytes);
}

ek_status ek_place_intermediates(ek_builder *builder, ek_poll *poll) {
    block memory = {0};
    while (builder->intermediates) {
        forget_before(&memory, builder->intermediates->first_step);
        for (ek_buffer *buffer = take_batch(&builder->intermediates), *next; buffer;
             buffer = next) {
            next = buffer->next;
            place(&memory, buffer);
            if (memory.top >> 58)
                return EK_FAIL(EK_ERROR_OVERFLOW, "the intermediates are larger than any memory");
            EK_TRY(ek_poll_after(poll, BATCH));
        }
    }
    builder->script->intermediate_bytes = memory.top;
    return EK_OK;
}
