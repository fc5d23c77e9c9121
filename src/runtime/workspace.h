/* Scratch memory that is kept from one call to the next, so that its pages stay mapped. */
#ifndef EK_RUNTIME_WORKSPACE_H
#define EK_RUNTIME_WORKSPACE_H

#include <einkern/status.h>

#include <stdatomic.h>
#include <stddef.h>

/* A context keeps the memory of intermediates for the next call, but not more than this. */
enum { EK_MOST_BYTES_KEPT = 256 << 20 };

typedef struct {
    size_t bytes;
    char memory[];
} ek_workspace;

/* The idle ones. Empty when all zero. */
typedef struct {
    ek_workspace *_Atomic idle[4];
} ek_workspaces;

ek_status ek_workspace_acquire(ek_workspaces *workspaces, size_t bytes, ek_workspace **workspace);
void ek_workspace_release(ek_workspaces *workspaces, ek_workspace *workspace);
void ek_workspaces_clear(ek_workspaces *workspaces);

#endif
