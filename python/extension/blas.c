/* The BLAS on arrays and tensors: einkern/blas.py has arranged the arguments. */
#include "blas.h"

#include "contexts.h"
#include "contraction/call.h"
#include "gil.h"

/* The routine's enums and counts, in the order of its C function. */
typedef const int64_t choices[4];

static ek_status run(const char *name, choices c, ek_factor alpha, ek_factor beta,
                     const ek_view *in, const ek_view *out, const ek_options *options) {
    const ek_transposition op = (ek_transposition)c[0], second = (ek_transposition)c[1];
#define ROUTINE(routine, ...)                                                                      \
    if (strcmp(name, #routine) == 0)                                                               \
    return ek_blas_##routine(__VA_ARGS__, out, options)
    ROUTINE(asum, &in[0]);
    ROUTINE(nrm2, &in[0]);
    ROUTINE(iamax, &in[0]);
    ROUTINE(dot, &in[0], &in[1]);
    ROUTINE(dotc, &in[0], &in[1]);
    ROUTINE(axpy, alpha, &in[0]);
    ROUTINE(copy, &in[0]);
    ROUTINE(scal, alpha);
    ROUTINE(swap, &in[0]);
    ROUTINE(gemv, op, alpha, &in[0], &in[1], beta);
    ROUTINE(ger, alpha, &in[0], &in[1]);
    ROUTINE(gbmv, op, c[1], c[2], alpha, &in[0], &in[1], beta);
    ROUTINE(pack_band, c[0], c[1], &in[0]);
    ROUTINE(gemm, op, second, alpha, &in[0], &in[1], beta);
    ROUTINE(gemm_batched, op, second, alpha, &in[0], &in[1], beta);
    ROUTINE(syrk, (ek_triangle)c[0], second, alpha, &in[0], beta);
    ROUTINE(herk, (ek_triangle)c[0], second, alpha, &in[0], beta);
    ROUTINE(trsm, (ek_side)c[0], (ek_triangle)c[1], (ek_transposition)c[2], (ek_diagonal)c[3],
            alpha, &in[0]);
    return EK_ERROR_UNSUPPORTED;
}

/* A factor's tensor is the input at that position, if it is not negative. */
static bool find_tensor(const operands *tensors, int position, ek_factor *factor) {
    factor->tensor = position < 0 ? NULL : &tensors->views[position];
    return position < tensors->count || RAISE(PyExc_IndexError, "there is no input %d", position);
}

PyObject *py_blas(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name, *backend;
    long long given[4];
    int conjugates_second, positions[2];
    PyObject *inputs, *output;
    ek_factor alpha, beta;
    ek_options options = {0};
    operands tensors;
    if (!PyArg_ParseTuple(args, "s(LLLL)(O&i)(O&i)O!Opz", &name, &given[0], &given[1], &given[2],
                          &given[3], read_scalar, &alpha.number, &positions[0], read_scalar,
                          &beta.number, &positions[1], &PyTuple_Type, &inputs, &output,
                          &conjugates_second, &backend) ||
        !context_for(backend, &options.context) || !read_operands(&tensors, inputs, output))
        return NULL;
    bool ok =
        find_tensor(&tensors, positions[0], &alpha) && find_tensor(&tensors, positions[1], &beta);
    if (ok) {
        if (conjugates_second)
            tensors.views[1].flags |= EK_CONJUGATED;
        released_gil away;
        leave_python(&away, &tensors, &options);
        ok =
            return_to_python(&away, run(name, (choices){given[0], given[1], given[2], given[3]},
                                        alpha, beta, tensors.views, output_of(&tensors), &options));
    }
    release_operands(&tensors);
    return ok ? Py_NewRef(Py_None) : NULL;
}
