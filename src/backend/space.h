/* A space is a device's own memory, with the queue that orders the work on it. The contexts on one
 * device share a space, so a tensor needs one copy for all of them, and that copy holds the space.
 *
 * A buffer is the driver's handle, which nothing may be added to. Every operation on one takes a
 * queue, and comes after the work that is in it. */
#ifndef EK_BACKEND_SPACE_H
#define EK_BACKEND_SPACE_H

#include <einkern/device.h>

#include <stdatomic.h>
#include <stdbool.h>

typedef struct ek_space ek_space;

/* Some bytes of a buffer. */
typedef struct {
    void *buffer;
    int64_t offset, bytes;
} ek_region;

static inline bool ek_regions_meet(ek_region a, ek_region b) {
    return a.buffer == b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
}

/* What a driver provides. The functions further down check, count and call these. */
typedef struct {
    /* `contents` may be NULL. Host memory is never in use after a call has returned. */
    ek_status (*allocate)(ek_space *space, void *queue, int64_t bytes, const void *contents,
                          void **buffer);
    void (*free)(ek_space *space, void *queue, void *buffer);
    ek_status (*upload)(ek_space *space, void *queue, ek_region to, const void *from);
    ek_status (*download)(ek_space *space, void *queue, void *to, ek_region from);
    ek_status (*zero)(ek_space *space, void *queue, ek_region region);
    ek_status (*wait)(ek_space *space, void *queue);
    /* Optional: waits for every queue on the device, other libraries' too. A driver needs it if
     * `free` lets the memory be reused while another queue still has work on it. */
    void (*drain)(ek_space *space);
    /* Makes later work in `queue` wait for what is in the space's own. */
    ek_status (*join)(ek_space *space, void *queue);

    /* Checks a buffer, and finds it in the outermost one that it is a part of. If buffers are
     * pointers, that is NULL, with the address for an offset and no known end. */
    ek_status (*locate)(ek_space *space, void *buffer, bool is_output, ek_region *region);
    ek_status (*check_queue)(ek_space *space, void *queue);

    /* Called by the last holder. */
    void (*close)(ek_space *space);
} ek_space_operations;

/* In the order of ek_counters. */
typedef enum {
    EK_UPLOADS,
    EK_UPLOADED_BYTES,
    EK_DOWNLOADS,
    EK_DOWNLOADED_BYTES,
    EK_ALLOCATIONS,
    EK_FREES,
    EK_LAUNCHES,
    EK_KERNELS_COMPILED,
    EK_KERNELS_FROM_DISK,
    EK_COUNTERS
} ek_counter;

struct ek_space {
    const ek_space_operations *operations;
    ek_device_info info;
    void *queue;
    bool adopted_queue; /* it is the caller's */
    int process;        /* the one that opened it */
    _Atomic int64_t counters[EK_COUNTERS];

    /* Under the library's lock. */
    int holders;
    ek_space *next; /* in the list of those that are open */
};

static inline void *ek_own_queue(const ek_space *space) {
    return space ? space->queue : NULL;
}

/* Holds the open space with the caller's queue, or for NULL the device's ordinary one, if any. */
ek_space *ek_space_find(const char *backend, int index, void *queue);

/* Takes a new space whose first four fields are set, and returns it with one holder. If another
 * thread has opened the same meanwhile, it closes the new one and holds that. */
ek_space *ek_space_publish(ek_space *space);

void ek_space_hold(ek_space *space);

/* NULL is ignored. */
void ek_space_release(ek_space *space);

/* Fails in a forked child, where a call to the driver might never return. */
ek_status ek_space_check(const ek_space *space);

/* These four take a space of NULL for the host, which has no queue and takes no contents. Freeing a
 * buffer of NULL does nothing. */
ek_status ek_space_check_queue(ek_space *space, void *queue);
ek_status ek_space_allocate(ek_space *space, void *queue, int64_t bytes, const void *contents,
                            void **buffer);
void ek_space_free(ek_space *space, void *queue, void *buffer);
ek_status ek_space_zero(ek_space *space, void *queue, ek_region region);

ek_status ek_space_upload(ek_space *space, void *queue, ek_region to, const void *from);

/* If the work before it has failed, it writes nothing. */
ek_status ek_space_download(ek_space *space, void *queue, void *to, ek_region from);

ek_status ek_space_wait(ek_space *space, void *queue);

/* Comes before the freeing of a buffer or a kernel that any queue may be using. NULL is ignored. */
void ek_space_drain(ek_space *space);

#endif
