/* Placing a script's intermediates in one block of memory, where those that are no longer needed
 * make room for others. The lowest gap that fits is taken, since it is the likeliest to be cached.
 */
#include "base/os/memory.h"
#include "ops/lazy/script.h"

/* With so many in the way, all that has been placed is left behind for good. The time then does not
 * grow as the square of their number. */
enum { MOST_BUFFERS_SEARCHED = 1024 };

void ek_place_buffers(ek_script *script) {
    ek_buffer *live = NULL; /* by ascending offset */
    int64_t number = 0, floor = 0, top = 0;
    for (const ek_script_step *step = script->steps; step; step = step->next, number++) {
        ek_buffer *const written = step->operands[EK_C].buffer, **link = &live;
        if (written->slot != EK_IN_SCRATCH)
            continue;
        written->bytes = ek_round_up(written->bytes, EK_CACHE_LINE);
        written->offset = floor;
        for (int searched = 0; *link;)
            if ((*link)->last_step < number) {
                *link = (*link)->next;
            } else if ((*link)->offset - written->offset >= written->bytes) {
                break;
            } else if (++searched == MOST_BUFFERS_SEARCHED) {
                written->offset = floor = top;
                *(link = &live) = NULL;
            } else {
                written->offset = ek_saturating_add((*link)->offset, (*link)->bytes);
                link = &(*link)->next;
            }
        written->next = *link;
        *link = written;
        top = ek_max(top, ek_saturating_add(written->offset, written->bytes));
    }
    script->info.intermediate_bytes = top;
}
