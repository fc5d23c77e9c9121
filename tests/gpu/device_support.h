/* What the tests of both GPU back ends share. */
#ifndef TESTS_GPU_DEVICE_SUPPORT_H
#define TESTS_GPU_DEVICE_SUPPORT_H

#include "support/contraction.h"

ek_context *open_context(const char *backend, const char *params);

ek_counters counters_of(ek_context *context);

/* A matrix with every element `value`, current on the host. */
ek_tensor *matrix_of(int64_t rows, int64_t columns, float value);

ek_status multiply(const ek_options *options, ek_tensor *a, ek_tensor *b, ek_tensor *c);

/* Fails unless every element of a dense f32 matrix is `value`. */
void assert_all(ek_tensor *matrix, float value);

/* Runs some of the conformance suite, and fails unless at least one check passes and none fails. */
void assert_conforms(ek_context *context, const char *only);

/* A way to make a driver fail. */
typedef struct {
    const char *backend;
    void (*arm)(int nth); /* makes the nth call from now fail */
    bool (*disarm)(void); /* returns whether it did */
    ek_status expected;   /* or EK_OK for any failure */
} faults;

/* Fails each call in turn, through operations of every kind. Each must give a status and leave its
 * output as it was, and must then succeed. Returns how many calls there were. */
int assert_survives_each_fault(const faults *driver);

#endif
