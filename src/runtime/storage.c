/* Keeping the copies of a storage. A transfer is always to or from the host. */
#include "runtime/storage.h"

#include "base/error.h"

#include <stdlib.h>

ek_status ek_storage_create(int64_t bytes, ek_storage **storage) {
    ek_storage *const made = calloc(1, sizeof *made);
    EK_REQUIRE_MEMORY(made, "a tensor");
    atomic_init(&made->holders, 1);
    made->bytes = bytes;
    pthread_mutex_init(&made->mutex, NULL);
    *storage = made;
    return EK_OK;
}

static ek_copy *copy_in(const ek_storage *storage, const ek_space *space) {
    ek_copy *copy = storage->copies;
    while (copy && copy->space != space)
        copy = copy->next;
    return copy;
}

/* The host's if that is current, since every transfer passes through it. */
static ek_copy *current_copy(const ek_storage *storage) {
    ek_copy *found = NULL;
    for (ek_copy *copy = storage->copies; copy; copy = copy->next)
        if (copy->is_current && (!found || !copy->space))
            found = copy;
    return found;
}

static void make_only_current(ek_storage *storage, const ek_copy *only) {
    for (ek_copy *copy = storage->copies; copy; copy = copy->next)
        copy->is_current = copy == only;
}

static void link_copy(ek_storage *storage, ek_copy *copy, ek_space *space, ek_region region) {
    if (space)
        ek_space_hold(space);
    *copy = (ek_copy){.space = space, .region = region, .next = storage->copies};
    storage->copies = copy;
}

static void unlink_copy(ek_storage *storage, ek_copy *copy) {
    ek_copy **link = &storage->copies;
    while (*link && *link != copy)
        link = &(*link)->next;
    *link = copy->next;
    if (copy->is_borrowed && copy->space && ek_space_wait(copy->space, copy->space->queue) != EK_OK)
        ek_warn("while letting go of a wrapped tensor: %s", ek_last_error());
    if (!copy->is_borrowed)
        ek_space_free(copy->space, ek_own_queue(copy->space), copy->region.buffer);
    ek_space_release(copy->space);
    free(copy);
}

ek_status ek_storage_borrow(ek_storage *storage, ek_space *space, ek_region region) {
    ek_copy *const copy = malloc(sizeof *copy);
    EK_REQUIRE_MEMORY(copy, "a tensor");
    link_copy(storage, copy, space, region);
    copy->is_current = copy->is_borrowed = true;
    storage->shared = copy;
    return EK_OK;
}

void ek_storage_release(ek_storage *storage) {
    if (!storage || --storage->holders > 0)
        return;
    while (storage->copies)
        unlink_copy(storage, storage->copies);
    if (storage->release)
        storage->release(storage->user_data);
    pthread_mutex_destroy(&storage->mutex);
    free(storage);
}

static char *host_address(const ek_copy *copy) {
    return (char *)copy->region.buffer + copy->region.offset;
}

/* A device's new copy starts as `contents`, if there are any, which spares it a wait in the queue.
 */
static ek_status allocate(ek_storage *storage, ek_space *space, const void *contents,
                          ek_copy **allocated) {
    ek_copy *const copy = malloc(sizeof *copy);
    EK_REQUIRE_MEMORY(copy, "a tensor");
    ek_region region = {.bytes = storage->bytes};
    const ek_status status =
        ek_space_allocate(space, ek_own_queue(space), region.bytes, contents, &region.buffer);
    if (status != EK_OK) {
        free(copy);
        return status;
    }
    link_copy(storage, copy, space, region);
    *allocated = copy;
    return EK_OK;
}

/* Makes the copy in `space` current, given that some copy is. */
static ek_status bring(ek_storage *storage, ek_space *space, ek_copy **brought) {
    ek_copy *copy = copy_in(storage, space), *source = current_copy(storage);
    const bool is_stale = !copy || !copy->is_current;
    if (is_stale && space) {
        EK_TRY(bring(storage, NULL, &source));
        EK_TRY(copy ? ek_space_upload(space, space->queue, copy->region, host_address(source))
                    : allocate(storage, space, host_address(source), &copy));
    } else if (is_stale) {
        if (!copy)
            EK_TRY(allocate(storage, NULL, NULL, &copy));
        EK_TRY(ek_space_download(source->space, source->space->queue, host_address(copy),
                                 source->region));
    }
    copy->is_current = true;
    *brought = copy;
    return EK_OK;
}

static ek_status acquire(ek_storage *storage, ek_space *space, ek_need need, ek_copy **copy) {
    if (storage->shared)
        make_only_current(storage, storage->shared);
    if (need != EK_NEEDS_ROOM && current_copy(storage))
        return bring(storage, space, copy);
    if (need == EK_NEEDS_VALUES && storage->bytes > 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "it has never been written");

    *copy = copy_in(storage, space);
    if (!*copy)
        EK_TRY(allocate(storage, space, NULL, copy));
    if (need != EK_KEEPS_VALUES)
        return EK_OK;
    EK_TRY(ek_space_zero(space, ek_own_queue(space), (*copy)->region));
    (*copy)->is_current = true;
    return EK_OK;
}

ek_status ek_storage_acquire(ek_storage *storage, ek_space *space, ek_need need,
                             ek_region *region) {
    ek_copy *copy = NULL;
    pthread_mutex_lock(&storage->mutex);
    const ek_status status = acquire(storage, space, need, &copy);
    if (status == EK_OK)
        *region = copy->region;
    pthread_mutex_unlock(&storage->mutex);
    return status;
}

ek_status ek_storage_commit(ek_storage *storage, ek_space *space) {
    ek_copy *ignored;
    pthread_mutex_lock(&storage->mutex);
    make_only_current(storage, copy_in(storage, space));
    const ek_status status =
        storage->shared ? bring(storage, storage->shared->space, &ignored) : EK_OK;
    pthread_mutex_unlock(&storage->mutex);
    return status;
}

static const char *name_of(const ek_space *space) {
    return space ? space->info.name : "the host";
}

ek_status ek_storage_lend(ek_storage *storage, ek_space *space, bool shares) {
    ek_status status = EK_OK;
    pthread_mutex_lock(&storage->mutex);
    ek_copy *const copy = copy_in(storage, space);
    if (storage->shared && storage->shared != copy) {
        status = EK_FAIL(EK_ERROR_ARGUMENT,
                         "the tensor is shared on %s, so it can be accessed for writing only there",
                         name_of(storage->shared->space));
    } else {
        make_only_current(storage, copy);
        storage->shared = shares ? copy : storage->shared;
    }
    pthread_mutex_unlock(&storage->mutex);
    return status;
}

ek_copy_state ek_storage_state(ek_storage *storage, const ek_space *space) {
    pthread_mutex_lock(&storage->mutex);
    const ek_copy *const copy = copy_in(storage, space);
    const bool is_current = copy && (storage->shared ? copy == storage->shared : copy->is_current);
    pthread_mutex_unlock(&storage->mutex);
    return is_current ? EK_CURRENT : copy ? EK_STALE : EK_ABSENT;
}

bool ek_storage_is_written(ek_storage *storage) {
    pthread_mutex_lock(&storage->mutex);
    const bool is_written = current_copy(storage) != NULL;
    pthread_mutex_unlock(&storage->mutex);
    return is_written;
}

static ek_status drop(ek_storage *storage, ek_copy *copy) {
    int current = 0;
    for (const ek_copy *other = storage->copies; other; other = other->next)
        current += other->is_current;
    if (copy == storage->shared || (copy->is_current && current == 1))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the copy on %s cannot be dropped: it is %s",
                       name_of(copy->space),
                       copy == storage->shared ? "shared" : "the only current one");
    unlink_copy(storage, copy);
    return EK_OK;
}

ek_status ek_storage_drop(ek_storage *storage, const ek_space *space) {
    pthread_mutex_lock(&storage->mutex);
    ek_copy *const copy = copy_in(storage, space);
    const ek_status status = copy ? drop(storage, copy) : EK_OK;
    pthread_mutex_unlock(&storage->mutex);
    return status;
}
