/* The storage behind managed tensors: its copies, and which of them are current. Throughout, a
 * space of NULL is the host. */
#ifndef EK_RUNTIME_STORAGE_H
#define EK_RUNTIME_STORAGE_H

#include "backend/space.h"

#include <einkern/tensor.h>

#include <pthread.h>

typedef struct ek_copy {
    ek_space *space; /* held */
    ek_region region;
    bool is_current, is_borrowed;
    struct ek_copy *next;
} ek_copy;

typedef struct {
    _Atomic int holders;
    int64_t bytes;
    void (*release)(void *user_data); /* of a borrowed copy */
    void *user_data;

    pthread_mutex_t mutex; /* over the rest, and held while a copy is brought up to date */
    ek_copy *copies;       /* none is current until the first write, and one always is after it */
    ek_copy *shared;       /* the one that others may change between calls, or NULL */
} ek_storage;

/* With one holder. */
ek_status ek_storage_create(int64_t bytes, ek_storage **storage);

/* Gives new storage the caller's memory as its shared copy. */
ek_status ek_storage_borrow(ek_storage *storage, ek_space *space, ek_region region);

/* NULL is ignored. */
void ek_storage_release(ek_storage *storage);

/* What a use needs of the values that are stored. */
typedef enum {
    EK_NEEDS_VALUES, /* it reads them */
    EK_KEEPS_VALUES, /* it writes some, and the others must stay, or be zero if there are none */
    EK_NEEDS_ROOM    /* it writes them all */
} ek_need;

/* Makes a copy ready. The caller says in an error whose storage it is. */
ek_status ek_storage_acquire(ek_storage *storage, ek_space *space, ek_need need, ek_region *region);

/* Notes that an acquired copy has been written, or that such a write is in its space's queue. */
ek_status ek_storage_commit(ek_storage *storage, ek_space *space);

/* Commits a write that the caller has yet to make. Only a shared copy can have one of those, if
 * there is such a copy, since nothing would write it back. With `shares`, this one becomes that. */
ek_status ek_storage_lend(ek_storage *storage, ek_space *space, bool shares);

ek_copy_state ek_storage_state(ek_storage *storage, const ek_space *space);

bool ek_storage_is_written(ek_storage *storage);

ek_status ek_storage_drop(ek_storage *storage, const ek_space *space);

#endif
