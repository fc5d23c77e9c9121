/* Making a trial's operands, running it, and comparing it with the naive loop. */
#include "tools/conformance/trial.h"

#include "base/dtype.h"
#include "tools/whole.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { GAP = 0xff /* a NaN in every floating-point type */, MOST_TERMS_CHECKED = 1 << 24 };

/* A complex whole number, modulo 2^64. */
typedef struct {
    uint64_t re, im;
} whole;

static whole multiply(whole x, whole y) {
    return (whole){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

static whole add(whole x, whole y) {
    return (whole){x.re + y.re, x.im + y.im};
}

static whole whole_of(const int parts[2]) {
    return (whole){(uint64_t)parts[0], (uint64_t)parts[1]};
}

static void encode(whole x, ek_dtype dtype, void *element) {
    ek_encode_whole(x.re, x.im, dtype, element);
}

static bool is_same(ek_dtype dtype, const char *x, const char *y) {
    const int64_t part = ek_alignment_of(dtype);
    for (int64_t at = 0; at < ek_size_of(dtype); at += part) {
        uint64_t a = 0, b = 0;
        memcpy(&a, x + at, (size_t)part);
        memcpy(&b, y + at, (size_t)part);
        if (a != b && (ek_kind_of(dtype) <= EK_KIND_INTEGER || (a | b) << (65 - 8 * part) != 0))
            return false;
    }
    return true;
}

typedef struct {
    char labels[EK_MAX_RANK + 1];
    int64_t shape[EK_MAX_RANK], strides[EK_MAX_RANK];
    ek_view view;          /* its offset is from the start of the storage */
    int64_t stored, count; /* the storage's elements, and the view's */
    uint64_t seed;
    bool is_any_integer; /* else its values are small */
    ek_tensor *storage;
} operand;

/* The value at a place in an operand's storage. */
static whole value_at(const operand *o, int64_t place) {
    const uint64_t bits = ek_scramble(o->seed + (uint64_t)place);
    const ek_dtype dtype = o->view.dtype;
    const bool is_unsigned = ek_kind_of(dtype) == EK_KIND_INTEGER && !ek_is_signed_integer(dtype);
    const int spare = 64 - 8 * (int)ek_size_of(dtype);
    if (dtype == EK_BOOL)
        return (whole){bits % 5 == 0, 0};
    if (o->is_any_integer)
        return (whole){is_unsigned ? bits >> spare : (uint64_t)((int64_t)bits >> spare), 0};
    return (whole){bits % 7 - (is_unsigned ? 0 : 3),
                   ek_is_complex(dtype) ? (bits >> 32) % 7 - 3 : 0};
}

static char letter_for(const char *letters, int index, const char *fallback) {
    letters = letters ? letters : fallback;
    return letters[ek_min(index, (int64_t)strlen(letters) - 1)];
}

static void lay_out(operand *o, const int64_t *extents, ek_dtype dtype, char layout) {
    const int rank = (int)strlen(o->labels);
    const bool has_gaps = tolower(layout) == 'g' || tolower(layout) == 'b';
    o->view = ek_strided(NULL, dtype, rank, o->shape, o->strides);
    o->view.flags = isupper(layout) ? EK_CONJUGATED : 0;
    o->stored = has_gaps ? 2 : 1;
    o->count = 1;
    for (int i = 0; i < rank; i++) {
        const int axis = tolower(layout) == 'c' ? i : rank - 1 - i;
        const int64_t extent = o->shape[axis] = extents[o->labels[axis] - 'a'];
        o->strides[axis] = tolower(layout) == 'b' ? -o->stored : o->stored;
        o->view.offset += tolower(layout) == 'b' ? o->stored * ek_max(extent - 1, 0) : 0;
        o->stored = o->stored * extent + has_gaps;
        o->count *= extent;
    }
}

/* Sets `at` for some labels from their number in row-major order. */
static void unravel(const char *labels, const int64_t *extents, int64_t number, int64_t *at) {
    for (int i = (int)strlen(labels) - 1; i >= 0; i--) {
        at[labels[i] - 'a'] = number % extents[labels[i] - 'a'];
        number /= extents[labels[i] - 'a'];
    }
}

static int64_t place_of(const operand *o, const int64_t *at) {
    int64_t place = o->view.offset;
    for (int axis = 0; axis < o->view.rank; axis++)
        place += at[o->labels[axis] - 'a'] * o->strides[axis];
    return place;
}

/* The storage's first contents: gaps, and with `has_values` the elements between them. */
static void write_contents(const operand *o, bool has_values, char *bytes) {
    const int64_t size = ek_size_of(o->view.dtype);
    memset(bytes, GAP, (size_t)(o->stored * size));
    for (int64_t number = 0; has_values && number < o->count; number++) {
        int64_t place = o->view.offset;
        for (int64_t axis = o->view.rank - 1, rest = number; axis >= 0; rest /= o->shape[axis--])
            place += rest % o->shape[axis] * o->strides[axis];
        encode(value_at(o, place), o->view.dtype, bytes + place * size);
    }
}

typedef struct {
    const ek_trial *trial;
    int inputs; /* the output follows them */
    operand operands[EK_TRIAL_OPERANDS];
    char summed[EK_TRIAL_LABELS + 1];
    int64_t terms;
} einsum;

static void analyse(const ek_trial *trial, einsum *e) {
    *e = (einsum){.trial = trial, .terms = 1};
    const char *const arrow = strstr(trial->spec, "->");
    for (const char *label = trial->spec; label <= arrow; label++) {
        if (!islower(*label)) {
            e->inputs++;
            continue;
        }
        strncat(e->operands[e->inputs].labels, label, 1);
        if (!strchr(arrow, *label) && !strchr(e->summed, *label)) {
            strncat(e->summed, label, 1);
            e->terms *= trial->extents[*label - 'a'];
        }
    }
    ek_append(e->operands[e->inputs].labels, sizeof e->operands->labels, "%s", arrow + 2);

    ek_dtype dtypes[3] = {trial->dtypes[0] ? trial->dtypes[0] : EK_F32};
    bool all_integers = ek_kind_of(dtypes[0]) == EK_KIND_INTEGER && !trial->accumulator;
    for (int i = 1; i < 3; i++) {
        dtypes[i] = trial->dtypes[i] ? trial->dtypes[i] : dtypes[i - 1];
        all_integers &= ek_kind_of(dtypes[i]) == EK_KIND_INTEGER;
    }
    for (int i = 0; i <= e->inputs; i++) {
        operand *const o = &e->operands[i];
        lay_out(o, trial->extents, dtypes[i == e->inputs ? 2 : i > 0],
                letter_for(trial->layouts, i, "r"));
        o->seed = (uint64_t)(i + 1) << 40;
        o->is_any_integer = all_integers;
    }
}

double ek_trial_operations(const ek_trial *trial) {
    einsum e;
    analyse(trial, &e);
    return (double)e.terms * (double)e.operands[e.inputs].count;
}

static bool reads_output(const ek_trial *trial) {
    return trial->beta[0] || trial->beta[1];
}

/* Fills an operand's storage, and gives the view of it that its residence calls for. */
static ek_status make_view(ek_suite *suite, einsum *e, int index, ek_view *view) {
    operand *const o = &e->operands[index];
    const char residence = letter_for(e->trial->residences, index, "m");
    ek_tensor **const slot = ek_suite_slot(suite);
    ek_view all;
    EK_TRY(ek_tensor_create(o->view.dtype, 1, &o->stored, slot));
    o->storage = *slot;
    EK_TRY(ek_tensor_access(o->storage, EK_WRITE_ONLY, &all));
    write_contents(o, index < e->inputs || reads_output(e->trial), all.data);
    if (residence == 'm')
        all = ek_tensor_view(o->storage);
    if (residence == 'd')
        EK_TRY(ek_tensor_access_on(suite->options.context, o->storage, EK_READ_WRITE, &all));
    *view = o->view;
    view->data = all.data;
    view->flags |= all.flags;
    return EK_OK;
}

static whole expect(const einsum *e, int64_t *at) {
    const ek_trial *const trial = e->trial;
    whole sum = {0, 0};
    for (int64_t term = 0; term < e->terms; term++) {
        whole product = {1, 0};
        unravel(e->summed, trial->extents, term, at);
        for (const operand *o = e->operands; o < e->operands + e->inputs; o++) {
            const whole x = value_at(o, place_of(o, at));
            product = multiply(product, (whole){x.re, o->view.flags ? -x.im : x.im});
        }
        sum = add(sum, product);
    }
    const operand *const output = &e->operands[e->inputs];
    return add(trial->alpha[0] || trial->alpha[1] ? multiply(whole_of(trial->alpha), sum) : sum,
               multiply(whole_of(trial->beta), value_at(output, place_of(output, at))));
}

/* Compares every element, or a sample if that would take long, and every gap. It overwrites
 * `found`. */
static ek_status compare(const einsum *e, char *found) {
    const operand *const output = &e->operands[e->inputs];
    const ek_dtype dtype = output->view.dtype;
    const int64_t size = ek_size_of(dtype),
                  step = output->count * e->terms / MOST_TERMS_CHECKED | 1;
    for (int64_t number = output->count - 1; number >= 0; number--) {
        int64_t at[EK_TRIAL_LABELS];
        unravel(output->labels, e->trial->extents, number, at);
        char *const element = found + place_of(output, at) * size, expected[sizeof(whole)];
        if ((output->count - 1 - number) % step == 0) {
            const whole right = expect(e, at);
            encode(right, dtype, expected);
            if (!is_same(dtype, element, expected))
                return EK_WRONG("%s: element %" PRId64 " is not %" PRId64 "%+" PRId64 "i as %s",
                                e->trial->spec, number, (int64_t)right.re, (int64_t)right.im,
                                ek_dtype_name(dtype));
        }
        memset(element, GAP, (size_t)size);
    }
    for (int64_t byte = 0; byte < output->stored * size; byte++)
        if ((uint8_t)found[byte] != GAP)
            return EK_WRONG("%s: a gap between the output's elements was written", e->trial->spec);
    return EK_OK;
}

static ek_scalar scalar_of(const int parts[2]) {
    return parts[1]   ? ek_complex(parts[0], parts[1])
           : parts[0] ? ek_integer(parts[0])
                      : (ek_scalar){0};
}

ek_status ek_run_trial(ek_suite *suite, const ek_trial *trial) {
    einsum e;
    analyse(trial, &e);
    ek_view views[EK_TRIAL_OPERANDS], found;
    for (int i = 0; i <= e.inputs; i++)
        EK_TRY(make_view(suite, &e, i, &views[i]));
    const ek_options options = {.context = suite->options.context,
                                .alpha = scalar_of(trial->alpha),
                                .beta = scalar_of(trial->beta),
                                .accumulator = trial->accumulator};
    EK_TRY(ek_einsum(trial->spec, e.inputs, views, &views[e.inputs], &options));
    EK_TRY(ek_tensor_access(e.operands[e.inputs].storage, EK_READ_WRITE, &found));
    return compare(&e, found.data);
}
