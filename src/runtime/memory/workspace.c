/* Scratch memory that is kept from one call to the next. */
#include "runtime/memory/workspace.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/memory.h"

static ek_status allocate(size_t bytes, ek_workspace **workspace) {
    const size_t whole = (size_t)ek_in_whole_pages((int64_t)(sizeof **workspace + bytes));
    void *memory;
    EK_TRY(ek_allocate(whole, &memory));
    *workspace = memory;
    (*workspace)->bytes = whole - sizeof **workspace;
    return EK_OK;
}

ek_status ek_workspace_acquire(ek_workspaces *workspaces, size_t bytes, ek_workspace **workspace) {
    ek_workspace *found = NULL;
    for (int i = 0; i < EK_COUNT_OF(workspaces->idle) && !found; i++)
        found = atomic_exchange(&workspaces->idle[i], NULL);
    if (!found || found->bytes < bytes) {
        ek_free(found);
        return allocate(bytes, workspace);
    }
    *workspace = found;
    return EK_OK;
}

void ek_workspace_release(ek_workspaces *workspaces, ek_workspace *workspace) {
    for (int i = 0; i < EK_COUNT_OF(workspaces->idle) && workspace; i++)
        workspace = atomic_exchange(&workspaces->idle[i], workspace);
    ek_free(workspace);
}

void ek_workspaces_clear(ek_workspaces *workspaces) {
    for (int i = 0; i < EK_COUNT_OF(workspaces->idle); i++)
        ek_free(atomic_exchange(&workspaces->idle[i], NULL));
}

ek_status ek_borrow_intermediates(ek_intermediates *intermediates, int64_t bytes, bool is_repeated,
                                  ek_loan *loan) {
    loan->lender = !ek_is_large(bytes) ? &intermediates->small
                   : is_repeated       ? &intermediates->large
                                       : NULL;
    return loan->lender ? ek_workspace_acquire(loan->lender, (size_t)bytes, &loan->workspace)
                        : allocate((size_t)bytes, &loan->workspace);
}

void ek_return_intermediates(ek_loan loan) {
    if (loan.lender)
        ek_workspace_release(loan.lender, loan.workspace);
    else
        ek_free(loan.workspace);
}
