/* Scratch memory that is kept from one call to the next, so that its pages stay mapped. */
#ifndef EK_RUNTIME_MEMORY_WORKSPACE_H
#define EK_RUNTIME_MEMORY_WORKSPACE_H

#include "base/os/memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t bytes;
    _Alignas(EK_CACHE_LINE) char memory[];
} ek_workspace;

/* The idle ones. Empty when all zero. */
typedef struct {
    ek_workspace *_Atomic idle[4];
} ek_workspaces;

ek_status ek_workspace_acquire(ek_workspaces *workspaces, size_t bytes, ek_workspace **workspace);
void ek_workspace_release(ek_workspaces *workspaces, ek_workspace *workspace);
void ek_workspaces_clear(ek_workspaces *workspaces);

/* The host's memory for the intermediates of networks and expressions. A small block is always kept
 * for the next call. A large one is kept only for the plans and functions that need one, which
 * share it; each of them clears `large` as it is destroyed, so nothing large outlives its users. */
typedef struct {
    ek_workspaces small, large;
} ek_intermediates;

static inline bool ek_is_large(int64_t bytes) {
    return bytes > 32 << 20;
}

typedef struct {
    ek_workspace *workspace;
    ek_workspaces *lender; /* NULL if it is freed after the call */
} ek_loan;

/* `is_repeated` says that the call is one of a plan or a function. */
ek_status ek_borrow_intermediates(ek_intermediates *intermediates, int64_t bytes, bool is_repeated,
                                  ek_loan *loan);
void ek_return_intermediates(ek_loan loan);

#endif
