/* Sharing spaces, and the checks and counts around a driver's operations. */
#include "backend/space.h"

#include "base/error.h"
#include "base/os/lock.h"
#include "base/os/memory.h"
#include "base/os/process.h"

#include <einkern/units.h>
#include <einkern/view.h>

#include <string.h>

static ek_space *open_spaces;

static ek_space *hold_open(const char *backend, int index, void *queue) {
    for (ek_space *space = open_spaces; space; space = space->next)
        if (strcmp(space->info.backend, backend) == 0 && space->info.index == index &&
            (space->adopted_queue ? space->queue : NULL) == queue) {
            space->holders++;
            return space;
        }
    return NULL;
}

ek_space *ek_space_find(const char *backend, int index, void *queue) {
    ek_lock();
    ek_space *const found = hold_open(backend, index, queue);
    ek_unlock();
    return found;
}

ek_space *ek_space_publish(ek_space *space) {
    space->process = ek_process();
    ek_lock();
    ek_space *const earlier = hold_open(space->info.backend, space->info.index,
                                        space->adopted_queue ? space->queue : NULL);
    if (!earlier) {
        space->holders = 1;
        space->next = open_spaces;
        open_spaces = space;
    }
    ek_unlock();
    if (earlier)
        space->operations->close(space);
    return earlier ? earlier : space;
}

void ek_space_hold(ek_space *space) {
    ek_lock();
    space->holders++;
    ek_unlock();
}

void ek_space_release(ek_space *space) {
    if (!space)
        return;
    ek_lock();
    const bool is_last = --space->holders == 0;
    for (ek_space **link = &open_spaces; is_last && *link; link = &(*link)->next)
        if (*link == space) {
            *link = space->next;
            break;
        }
    ek_unlock();
    if (is_last && space->process == ek_process())
        space->operations->close(space);
}

ek_status ek_space_check(const ek_space *space) {
    if (space->process == ek_process())
        return EK_OK;
    return EK_FAIL(EK_ERROR_BACKEND,
                   "%s was opened before this process was forked, and its driver does not survive "
                   "that: start the process afresh, or fork before using the device",
                   space->info.backend);
}

ek_status ek_space_check_queue(ek_space *space, void *queue) {
    if (!space)
        return queue ? EK_FAIL(EK_ERROR_ARGUMENT, "a queue was given, but the CPU has none")
                     : EK_OK;
    EK_TRY(ek_space_check(space));
    return queue == space->queue ? EK_OK : space->operations->check_queue(space, queue);
}

static ek_status count_transfer(ek_space *space, ek_counter transfers, int64_t bytes) {
    space->counters[transfers]++;
    space->counters[transfers + 1] += bytes;
    return EK_OK;
}

ek_status ek_space_allocate(ek_space *space, void *queue, int64_t bytes, const void *contents,
                            void **buffer) {
    if (!space)
        return ek_allocate((size_t)bytes, buffer);
    EK_TRY(ek_space_check(space));
    if (bytes > space->info.largest_buffer_bytes)
        return EK_FAIL(EK_ERROR_MEMORY, "a buffer of %s is needed, but the largest on %s is %s",
                       ek_format_bytes(bytes).text, space->info.name,
                       ek_format_bytes(space->info.largest_buffer_bytes).text);
    if (strcmp(space->info.kind, "cpu") == 0) /* its buffers are this process's memory */
        EK_TRY(ek_check_room((size_t)bytes));
    void *made;
    const ek_status status = space->operations->allocate(space, queue, bytes ? bytes : 1,
                                                         bytes ? contents : NULL, &made);
    if (status != EK_OK)
        return EK_FAIL(status, "cannot allocate %s on %s: %s", ek_format_bytes(bytes).text,
                       space->info.name, ek_last_error());
    *buffer = made;
    space->counters[EK_ALLOCATIONS]++;
    return contents && bytes ? count_transfer(space, EK_UPLOADS, bytes) : EK_OK;
}

void ek_space_free(ek_space *space, void *queue, void *buffer) {
    if (!space) {
        ek_free(buffer);
    } else if (buffer && space->process == ek_process()) {
        space->operations->free(space, queue, buffer);
        space->counters[EK_FREES]++;
    }
}

ek_status ek_space_zero(ek_space *space, void *queue, ek_region region) {
    if (!space) {
        memset((char *)region.buffer + region.offset, 0, (size_t)region.bytes);
        return EK_OK;
    }
    EK_TRY(ek_space_check(space));
    return region.bytes ? space->operations->zero(space, queue, region) : EK_OK;
}

ek_status ek_space_upload(ek_space *space, void *queue, ek_region to, const void *from) {
    EK_TRY(ek_space_check(space));
    if (to.bytes == 0)
        return EK_OK;
    EK_TRY(space->operations->upload(space, queue, to, from));
    return count_transfer(space, EK_UPLOADS, to.bytes);
}

ek_status ek_space_download(ek_space *space, void *queue, void *to, ek_region from) {
    EK_TRY(ek_space_wait(space, queue));
    if (from.bytes == 0)
        return EK_OK;
    EK_TRY(space->operations->download(space, queue, to, from));
    return count_transfer(space, EK_DOWNLOADS, from.bytes);
}

ek_status ek_space_wait(ek_space *space, void *queue) {
    EK_TRY(ek_space_check(space));
    return space->operations->wait(space, queue);
}

void ek_space_drain(ek_space *space) {
    if (space && space->operations->drain && space->process == ek_process())
        space->operations->drain(space);
}
