/* Thunks: stand-ins for a routine, which choose at their first call who is to serve it. */
#ifndef EK_BLAS_NEIGHBOURS_THUNKS_H
#define EK_BLAS_NEIGHBOURS_THUNKS_H

#include <stdbool.h>

typedef struct {
    void *ours, *theirs;
    bool (*prefers_ours)(void *evidence);
    void *evidence;
} blas_choice;

/* The address of a function that passes any routine's arguments on to `ours` or `theirs`, for the
 * cost of one jump. When no thunk is left, it is `theirs`. */
void *blas_thunk_for(blas_choice choice);

#endif
