/* A power iteration that runs unchanged on every back end:
 *
 *     EINKERN_BACKEND=opencl build/examples/devices
 *
 * The matrix goes to the device once, the vectors never leave it, and one number comes back. */
#include <einkern/einkern.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STATES = 500, STEPS = 50 };

static void check(ek_status status) {
    if (status != EK_OK) {
        fprintf(stderr, "%s\n", ek_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Each column adds up to 1, so multiplying by it keeps a vector's total. */
static ek_tensor *make_transitions(void) {
    ek_tensor *matrix;
    ek_view host;
    check(ek_tensor_create(EK_F32, 2, (int64_t[]){STATES, STATES}, &matrix));
    check(ek_tensor_access(matrix, EK_WRITE_ONLY, &host));
    for (int to = 0; to < STATES; to++)
        for (int from = 0; from < STATES; from++)
            ((float *)host.data)[to * STATES + from] =
                0.5f * (float)((to == from) + (to == from / 2));
    return matrix;
}

int main(void) {
    ek_tensor *const matrix = make_transitions(), *vectors[2];
    for (int i = 0; i < 2; i++)
        check(ek_tensor_create(EK_F32, 1, (int64_t[]){STATES}, &vectors[i]));
    const ek_view transitions = ek_tensor_view(matrix);
    const ek_view shares[] = {ek_tensor_view(vectors[0]), ek_tensor_view(vectors[1])};

    check(ek_fill(&shares[0], ek_real(1.0 / STATES), NULL));
    for (int step = 0; step < STEPS; step++) /* each call only queues its work */
        check(ek_matmul(&transitions, &shares[step % 2], &shares[(step + 1) % 2], NULL));
    float total = 0;
    const ek_view on_host = ek_dense(&total, EK_F32, 0, NULL);
    check(ek_einsum("i->", 1, &shares[STEPS % 2], &on_host, NULL));

    ek_device_info device;
    ek_counters counters;
    check(ek_context_get_device(NULL, &device));
    check(ek_context_get_counters(NULL, &counters));
    printf("%s: the total is %.4f, after %d upload(s) and %d download(s)\n", device.name, total,
           (int)counters.uploads, (int)counters.downloads);
    ek_tensor_destroy(matrix);
    ek_tensor_destroy(vectors[0]);
    ek_tensor_destroy(vectors[1]);
    return fabsf(total - 1) < 1e-4f ? EXIT_SUCCESS : EXIT_FAILURE;
}
