/* Plans for the tiny calls that keep coming back, most of whose time would go into reading the spec
 * and the shapes. The GIL guards them. */
#ifndef EINKERN_PYTHON_RECENT_H
#define EINKERN_PYTHON_RECENT_H

#include "operation.h"

/* An operation and its inputs' layouts, written out. */
typedef struct call_key {
    size_t length; /* in words; 0 for a call that is not of a kind to keep */
    uint64_t hash, words[64];
} call_key;

/* Writes a call's key, once its inputs have been viewed. `first`, the first input's dtype object,
 * is a part of the key because a result may inherit it, with its metadata. So is `takes_a_view`,
 * because such a call must not find the plan of one that asked for a copy. */
void write_key(const operation *what, bool takes_a_view, const operands *tensors,
               const PyArray_Descr *first, call_key *key);

/* False if the call has no plan yet. Otherwise *result is a new array, or NULL with an exception.
 */
bool run_recent(const call_key *key, const operands *tensors, PyObject **result);

/* Tells of a call that has just filled the new array `result` without a plan. It raises nothing. */
void note_call(const call_key *key, const operation *what, const operands *tensors,
               PyObject *result);

/* Drops all the plans. A plan keeps the threads and sizes that it was made with, so call this
 * whenever those change. */
void forget_recent(void);

#endif
