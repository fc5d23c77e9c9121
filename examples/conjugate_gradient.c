/* Conjugate gradients on a banded system, unchanged on every back end:
 *
 *     EINKERN_BACKEND=opencl build/examples/conjugate_gradient
 *
 * The scalars are tensors too, so a step only queues work. The host waits once in every few steps,
 * to see whether it can stop. */
#include <einkern/einkern.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { UNKNOWNS = 20000, WIDTH = 2, STEPS_PER_LOOK = 20, MOST_STEPS = 400 };

static void check(ek_status status) {
    if (status != EK_OK) {
        fprintf(stderr, "%s\n", ek_last_error());
        exit(EXIT_FAILURE);
    }
}

static ek_tensor *tensors[16];
static int tensor_count;

static ek_view make(int32_t rank, int64_t rows, int64_t columns) {
    check(ek_tensor_create(EK_F32, rank, (int64_t[]){rows, columns}, &tensors[tensor_count]));
    return ek_tensor_view(tensors[tensor_count++]);
}

static float *on_host(const ek_view *managed, ek_access access) {
    ek_view host;
    check(ek_tensor_access(managed->data, access, &host));
    return host.data;
}

/* A stiff beam on springs: fourth differences, and a little more on the diagonal. */
static ek_view make_band(void) {
    static const float stencil[] = {1, -4, 6.25f, -4, 1};
    const ek_view band = make(2, 2 * WIDTH + 1, UNKNOWNS);
    float *const diagonals = on_host(&band, EK_WRITE_ONLY);
    for (int i = 0; i < (2 * WIDTH + 1) * UNKNOWNS; i++)
        diagonals[i] = stencil[i / UNKNOWNS];
    return band;
}

static void multiply(const ek_view *band, const ek_view *x, const ek_view *y) {
    check(ek_blas_gbmv(EK_NO_TRANSPOSE, WIDTH, WIDTH, ek_by(1), band, x, ek_by(0), y, NULL));
}

/* A triangular solve of order 1 is a division. */
static void divide(const ek_view *numerator, const ek_view *denominator, const ek_view *quotient) {
    check(ek_einsum("ij->ij", 1, numerator, quotient, NULL));
    check(ek_blas_trsm(EK_LEFT, EK_LOWER, EK_NO_TRANSPOSE, EK_NON_UNIT, ek_by(1), denominator,
                       quotient, NULL));
}

/* Starts from x = 0, and returns the steps that it has taken. */
static int solve(const ek_view *band, const ek_view *b, const ek_view *x) {
    const ek_view r = make(1, UNKNOWNS, 0), p = make(1, UNKNOWNS, 0), ap = make(1, UNKNOWNS, 0);
    const ek_view squares[] = {make(2, 1, 1), make(2, 1, 1)}, curvature = make(2, 1, 1),
                  ratio = make(2, 1, 1);
    check(ek_fill(x, ek_real(0), NULL));
    check(ek_blas_copy(b, &r, NULL));
    check(ek_blas_copy(b, &p, NULL));
    check(ek_blas_dot(&r, &r, &squares[0], NULL));
    const float enough = 1e-12f * *on_host(&squares[0], EK_READ);
    for (int step = 1;; step++) {
        const ek_view *const before = &squares[(step + 1) % 2], *const after = &squares[step % 2];
        multiply(band, &p, &ap);
        check(ek_blas_dot(&p, &ap, &curvature, NULL));
        divide(before, &curvature, &ratio);
        check(ek_blas_axpy(ek_by_tensor(1, &ratio), &p, x, NULL));
        check(ek_blas_axpy(ek_by_tensor(-1, &ratio), &ap, &r, NULL));
        check(ek_blas_dot(&r, &r, after, NULL));
        if (step == MOST_STEPS || (step % STEPS_PER_LOOK == 0 && *on_host(after, EK_READ) < enough))
            return step;
        divide(after, before, &ratio);
        check(ek_blas_scal(ek_by_tensor(1, &ratio), &p, NULL));
        check(ek_blas_axpy(ek_by(1), &r, &p, NULL));
    }
}

static float wanted(int i) {
    return sinf(0.001f * (float)i * (float)(i % 7));
}

int main(void) {
    const ek_view band = make_band(), b = make(1, UNKNOWNS, 0), x = make(1, UNKNOWNS, 0);
    float *const known = on_host(&x, EK_WRITE_ONLY);
    for (int i = 0; i < UNKNOWNS; i++)
        known[i] = wanted(i);
    multiply(&band, &x, &b);

    const int steps = solve(&band, &b, &x);
    const float *const found = on_host(&x, EK_READ);
    float error = 0;
    for (int i = 0; i < UNKNOWNS; i++)
        error = fabsf(found[i] - wanted(i)) <= error ? error : fabsf(found[i] - wanted(i));

    ek_device_info device;
    ek_counters counters;
    check(ek_context_get_device(NULL, &device));
    check(ek_context_get_counters(NULL, &counters));
    printf("%s: an error of %.1e after %d steps, %d upload(s) and %d download(s)\n", device.name,
           error, steps, (int)counters.uploads, (int)counters.downloads);
    while (tensor_count > 0)
        ek_tensor_destroy(tensors[--tensor_count]);
    return error < 1e-4f ? EXIT_SUCCESS : EXIT_FAILURE;
}
