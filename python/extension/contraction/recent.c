/* A direct-mapped cache of plans for the tiny calls that keep coming back. */
#include "recent.h"

#include "gil.h"
#include "result.h"

/* Making a plan costs as much as a few calls. So a call gets one only after it has come
 * CALLS_TO_PLAN times, with no other unplanned call for its slot in between. */
enum { SLOT_BITS = 8, CALLS_TO_PLAN = 4 };

typedef struct kept_plan {
    int holders; /* its slot, and the calls that are allocating a result, which can run any code */
    ek_plan *plan;
    PyArray_Descr *descr;
    extents shape;
    call_key key;
} kept_plan;

static struct slot {
    kept_plan *kept;
    uint64_t newcomer; /* a hash */
    int calls;         /* of the newcomer */
} slots[1 << SLOT_BITS];

static struct slot *slot_of(const call_key *key) {
    return &slots[key->hash >> (64 - SLOT_BITS)];
}

static void let_go(kept_plan *kept) {
    if (!kept || --kept->holders > 0)
        return;
    ek_plan_destroy(kept->plan);
    Py_DECREF(kept->descr);
    PyMem_Free(kept);
}

static void replace(struct slot *slot, kept_plan *kept) {
    kept_plan *const old = slot->kept;
    *slot = (struct slot){.kept = kept};
    let_go(old);
}

void write_key(const operation *what, bool takes_a_view, const operands *tensors,
               const PyArray_Descr *first, call_key *key) {
    key->length = 0;
    if ((what->kind != EINSUM && what->kind != MATMUL) || tensors->count >= FEW_VIEWS)
        return;
    const char *const text = what->kind == EINSUM ? what->text : "@";
    const size_t letters = strlen(text), text_words = letters / sizeof(uint64_t) + 1;
    size_t length = 2 + text_words;
    for (int32_t i = 0; i < tensors->count; i++)
        length += 1 + 2 * (size_t)tensors->views[i].rank;
    if (length > Py_ARRAY_LENGTH(key->words))
        return;

    uint64_t *word = key->words;
    *word++ = (uint64_t)what->kind << 1 | takes_a_view;
    *word++ = (uintptr_t)first; /* a plan that returns this dtype keeps its address in use */
    word[text_words - 1] = 0;
    memcpy(word, text, letters);
    word += text_words;
    for (const ek_view *view = tensors->views; view < output_of(tensors); view++) {
        *word++ = (uint64_t)view->dtype << 32 | (uint32_t)view->rank;
        for (int axis = 0; axis < view->rank; axis++) {
            *word++ = (uint64_t)view->shape[axis];
            *word++ = (uint64_t)view->strides[axis];
        }
    }
    key->length = length;
    key->hash = 0;
    for (size_t i = 0; i < length; i++) /* the factor is 2^64 over the golden ratio */
        key->hash = (key->hash + key->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
}

bool run_recent(const call_key *key, const operands *tensors, PyObject **result) {
    kept_plan *const kept = key->length ? slot_of(key)->kept : NULL;
    if (!kept || kept->key.length != key->length ||
        memcmp(kept->key.words, key->words, key->length * sizeof *key->words) != 0)
        return false;
    const void *inputs[FEW_VIEWS];
    for (int32_t i = 0; i < tensors->count; i++)
        inputs[i] = tensors->views[i].data;
    kept->holders++;
    *result = new_result(kept->descr, kept->shape.rank, kept->shape.values, false);
    if (*result &&
        !succeeded(ek_plan_run(kept->plan, inputs, PyArray_DATA((PyArrayObject *)*result), NULL)))
        Py_CLEAR(*result);
    let_go(kept);
    return true;
}

void note_call(const call_key *key, const operation *what, const operands *tensors,
               PyObject *result) {
    if (key->length == 0 || !is_tiny(tensors))
        return;
    struct slot *const slot = slot_of(key);
    slot->calls = slot->newcomer == key->hash ? slot->calls + 1 : 1;
    slot->newcomer = key->hash;
    if (slot->calls < CALLS_TO_PLAN)
        return;
    slot->calls = 0;
    kept_plan *const kept = PyMem_Malloc(sizeof *kept);
    if (!kept || make_plan(what, tensors, NULL, &kept->plan) != EK_OK) {
        PyMem_Free(kept);
        return;
    }
    const ek_view *const output = output_of(tensors);
    kept->holders = 1;
    kept->descr = (PyArray_Descr *)Py_NewRef(PyArray_DESCR((PyArrayObject *)result));
    kept->shape.rank = output->rank;
    memcpy(kept->shape.values, output->shape, (size_t)output->rank * sizeof *output->shape);
    kept->key = *key;
    replace(slot, kept);
}

void forget_recent(void) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(slots); i++)
        replace(&slots[i], NULL);
}
