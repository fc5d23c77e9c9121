/* The checks of managed tensors: what is transferred, and which copy an operation sees. */
#include "backend/parts.h"
#include "tools/conformance/suite.h"

#include <string.h>

enum { SIDE = 5, ELEMENTS = SIDE * SIDE };

/* A matrix whose elements are all `value` on the host. With a `value` of 0 it is left unwritten. */
static ek_status make_matrix(ek_suite *suite, float value, ek_tensor **matrix) {
    ek_tensor **const slot = ek_suite_slot(suite);
    EK_TRY(ek_tensor_create(EK_F32, 2, (int64_t[]){SIDE, SIDE}, slot));
    *matrix = *slot;
    if (value == 0)
        return EK_OK;
    ek_view host;
    EK_TRY(ek_tensor_access(*matrix, EK_WRITE_ONLY, &host));
    for (int i = 0; i < ELEMENTS; i++)
        ((float *)host.data)[i] = value;
    return EK_OK;
}

static ek_status multiply(ek_context *context, ek_tensor *a, ek_tensor *b, int beta, ek_tensor *c) {
    const ek_view left = ek_tensor_view(a), right = ek_tensor_view(b), output = ek_tensor_view(c);
    return ek_matmul(&left, &right, &output,
                     &(ek_options){.context = context, .beta = ek_integer(beta)});
}

static ek_status fill(const ek_suite *suite, ek_tensor *tensor, double value) {
    const ek_view view = ek_tensor_view(tensor);
    return ek_fill(&view, ek_real(value), &(ek_options){.context = suite->options.context});
}

/* Fails unless a dense tensor's first `count` elements are `value`, and the rest up to `total` are
 * 0. */
static ek_status expect_elements(ek_tensor *tensor, int count, float value, int total) {
    ek_view host;
    EK_TRY(ek_tensor_access(tensor, EK_READ, &host));
    for (int i = 0; i < total; i++)
        if (((const float *)host.data)[i] != (i < count ? value : 0))
            return EK_WRONG("element %d is %g, not %g", i, ((const float *)host.data)[i],
                            i < count ? value : 0);
    return EK_OK;
}

/* Fails unless there have been so many transfers since *counters were read, and reads them anew. */
static ek_status expect_transfers(const ek_suite *suite, ek_counters *counters, int uploads,
                                  int downloads) {
    const ek_counters before = *counters;
    EK_TRY(ek_context_get_counters(suite->options.context, counters));
    const int up = (int)(counters->uploads - before.uploads);
    const int down = (int)(counters->downloads - before.downloads);
    if (up != uploads || down != downloads)
        return EK_WRONG("%d uploads and %d downloads, not %d and %d", up, down, uploads, downloads);
    return EK_OK;
}

static ek_status require_transfers(const ek_suite *suite, ek_counters *counters) {
    if (strcmp(suite->device.backend, "cpu") == 0)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "the CPU has no memory of its own");
    return ek_context_get_counters(suite->options.context, counters);
}

static ek_status a_chain_transfers_each_input_once(ek_suite *suite) {
    ek_context *const context = suite->options.context;
    ek_counters counters;
    ek_tensor *a, *b, *c, *d;
    EK_TRY(require_transfers(suite, &counters));
    EK_TRY(make_matrix(suite, 1, &a));
    EK_TRY(make_matrix(suite, 2, &b));
    EK_TRY(make_matrix(suite, 0, &c));
    EK_TRY(make_matrix(suite, 7, &d)); /* it is overwritten, so it needs no upload */
    /* The back end "auto" sends work to where its operands are, so `a` is put on the device
     * first. */
    EK_TRY(ek_tensor_access_on(context, a, EK_READ_WRITE, &(ek_view){0}));
    EK_TRY(multiply(context, a, a, 0, c));
    EK_TRY(multiply(context, c, a, 0, d));
    EK_TRY(ek_tensor_access_on(context, b, EK_READ, &(ek_view){0}));
    EK_TRY(multiply(context, d, b, 1, c));
    EK_TRY(expect_transfers(suite, &counters, 2, 0));
    EK_TRY(expect_elements(c, ELEMENTS, 255, ELEMENTS));
    EK_TRY(expect_elements(c, ELEMENTS, 255, ELEMENTS));
    return expect_transfers(suite, &counters, 0, 1);
}

static ek_status expect_states(const ek_suite *suite, const ek_tensor *tensor,
                               ek_copy_state on_host, ek_copy_state on_device) {
    ek_copy_state host, device;
    EK_TRY(ek_tensor_get_state(tensor, &host));
    EK_TRY(ek_tensor_get_state_on(suite->options.context, tensor, &device));
    EK_EXPECT(host == on_host && device == on_device);
    return EK_OK;
}

static ek_status each_access_transfers_only_what_it_must(ek_suite *suite) {
    static const struct {
        bool on_device;
        ek_access access;
        int uploads, downloads;
        ek_copy_state host, device;
    } steps[] = {{false, EK_READ, 0, 0, EK_CURRENT, EK_ABSENT},
                 {true, EK_READ, 1, 0, EK_CURRENT, EK_CURRENT},
                 {true, EK_READ_WRITE, 0, 0, EK_STALE, EK_CURRENT},
                 {false, EK_READ_WRITE, 0, 1, EK_CURRENT, EK_STALE},
                 {true, EK_READ_WRITE, 1, 0, EK_STALE, EK_CURRENT},
                 {false, EK_WRITE_ONLY, 0, 0, EK_CURRENT, EK_STALE},
                 {true, EK_WRITE_ONLY, 0, 0, EK_STALE, EK_CURRENT}};
    ek_counters counters;
    ek_tensor *a;
    ek_view view;
    EK_TRY(require_transfers(suite, &counters));
    EK_TRY(make_matrix(suite, 1, &a));
    for (int i = 0; i < EK_COUNT_OF(steps); i++) {
        EK_TRY(steps[i].on_device
                   ? ek_tensor_access_on(suite->options.context, a, steps[i].access, &view)
                   : ek_tensor_access(a, steps[i].access, &view));
        EK_TRY(expect_transfers(suite, &counters, steps[i].uploads, steps[i].downloads));
        EK_TRY(expect_states(suite, a, steps[i].host, steps[i].device));
    }
    EK_EXPECT(ek_tensor_drop_on(suite->options.context, a) == EK_ERROR_ARGUMENT);
    EK_TRY(ek_tensor_drop(a));
    return expect_states(suite, a, EK_ABSENT, EK_CURRENT);
}

static ek_status what_was_never_written_cannot_be_read(ek_suite *suite) {
    ek_tensor *a, *c;
    EK_TRY(ek_check_built(1u << EK_F32)); /* or the refusals below would be for the type */
    EK_TRY(make_matrix(suite, 0, &a));
    EK_TRY(make_matrix(suite, 3, &c));
    EK_EXPECT(ek_tensor_access(a, EK_READ, &(ek_view){0}) == EK_ERROR_ARGUMENT);
    EK_EXPECT(multiply(suite->options.context, a, a, 0, c) == EK_ERROR_ARGUMENT);
    EK_EXPECT(multiply(suite->options.context, c, c, 1, a) == EK_ERROR_ARGUMENT);
    return expect_elements(c, ELEMENTS, 3, ELEMENTS);
}

static ek_status beta_adds_to_the_newest_copy(ek_suite *suite) {
    ek_context *const context = suite->options.context;
    ek_tensor *a, *c;
    ek_view host;
    EK_TRY(make_matrix(suite, 1, &a));
    EK_TRY(make_matrix(suite, 0, &c));
    EK_TRY(multiply(context, a, a, 0, c));
    EK_TRY(ek_tensor_access(c, EK_READ_WRITE, &host));
    for (int i = 0; i < ELEMENTS; i++)
        ((float *)host.data)[i] += 100;
    EK_TRY(multiply(context, a, a, 1, c));
    return expect_elements(c, ELEMENTS, 110, ELEMENTS);
}

static ek_status views_share_storage_and_keep_it(ek_suite *suite) {
    ek_tensor *whole, **const top = ek_suite_slot(suite), **const flat = ek_suite_slot(suite);
    EK_TRY(make_matrix(suite, 0, &whole));
    EK_TRY(ek_tensor_slice(whole, 0, 1, 2, -1, top));
    EK_TRY(ek_tensor_reshape(whole, 1, (int64_t[]){ELEMENTS}, flat));
    ek_tensor_destroy(whole);
    suite->tensors[suite->tensor_count - 1] = NULL;
    EK_TRY(fill(suite, *top, 0.5));
    return expect_elements(*flat, 2 * SIDE, 0.5f, ELEMENTS);
}

static ek_status resizing_keeps_the_first_elements(ek_suite *suite) {
    ek_tensor *a;
    EK_TRY(make_matrix(suite, 0, &a));
    EK_TRY(fill(suite, a, -2));
    EK_TRY(ek_tensor_resize(suite->options.context, a, 1, (int64_t[]){7}));
    EK_TRY(ek_tensor_resize(suite->options.context, a, 2, (int64_t[]){3, 4}));
    return expect_elements(a, 7, -2, 12);
}

static ek_status wrapped_memory_stays_current(ek_suite *suite) {
    ek_tensor *a, **const wrapped = ek_suite_slot(suite);
    ek_view host;
    EK_TRY(make_matrix(suite, 1, &a));
    EK_TRY(ek_tensor_access(a, EK_READ_WRITE, &host));
    EK_TRY(ek_tensor_wrap(suite->options.context, &host, NULL, NULL, wrapped));
    EK_TRY(multiply(suite->options.context, *wrapped, *wrapped, 0, *wrapped));
    for (int i = 0; i < ELEMENTS; i++)
        ((float *)host.data)[i] -= 3;
    EK_TRY(multiply(suite->options.context, *wrapped, *wrapped, 0, *wrapped));
    return expect_elements(a, ELEMENTS, 20, ELEMENTS);
}

void ek_check_tensors(ek_suite *suite) {
    static const ek_named_check checks[] = {
        {"tensor/chain", a_chain_transfers_each_input_once, 0},
        {"tensor/accesses", each_access_transfers_only_what_it_must, 0},
        {"tensor/never-written", what_was_never_written_cannot_be_read, 0},
        {"tensor/newest-copy", beta_adds_to_the_newest_copy, 0},
        {"tensor/views", views_share_storage_and_keep_it, 0},
        {"tensor/resize", resizing_keeps_the_first_elements, 0},
        {"tensor/wrapped", wrapped_memory_stays_current, 0},
    };
    ek_suite_run(suite, checks, EK_COUNT_OF(checks));
}
