/* A space is a device's own memory, with the queue that orders the work on it. The contexts on one
 * device share a space, so a tensor needs one copy for all of them, and that copy keeps the space
 * open.
 *
 * A buffer is the driver's opaque handle, so an offset into it is passed separately. Every
 * operation on a buffer takes a queue, and comes after the work that is already in that queue. */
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
    /* `contents` may be NULL. No operation uses the host memory that it is given after it
     * returns. */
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

    /* Checks a caller's buffer, and gives its region in the outermost buffer that contains it. If
     * the driver's buffers are pointers, that region has a buffer of NULL, the address as its
     * offset and no known end. */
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
    bool adopted_queue; /* `queue` is the caller's */
    int process;        /* the one that opened it */
    _Atomic int64_t counters[EK_COUNTERS];

    /* Under the library's lock. */
    int holders;
    ek_space *next; /* in the list of those that are open */
};

static inline void *ek_own_queue(const ek_space *space) {
    return space ? space->queue : NULL;
}

/* Finds and holds the device's open space that has adopted the caller's `queue`, or for NULL the
 * one with a queue of its own. Returns NULL if there is none. */
ek_space *ek_space_find(const char *backend, int index, void *queue);

/* Takes a new space whose first four fields are set, and returns it with one holder. If another
 * thread has opened the same device and queue meanwhile, it closes the new space and holds the
 * other thread's. */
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

/* If earlier work in the queue has failed, the download writes nothing. */
ek_status ek_space_download(ek_space *space, void *queue, void *to, ek_region from);

ek_status ek_space_wait(ek_space *space, void *queue);

/* Waits for every queue on the device, if the driver needs that. Call it before freeing a buffer or
 * a kernel that any queue may be using. NULL is ignored. */
void ek_space_drain(ek_space *space);

#endif
