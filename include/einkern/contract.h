/* Contractions in one call. Each computes
 *
 *     output = alpha * (a sum of products of the inputs) + beta * output
 *
 * The caller provides the output, with exactly the result's shape (see shape.h) and of any type.
 * With beta = 0 the output is never read. An empty sum gives beta * output. NaN and Inf propagate,
 * even through a zero. Integers are exact and wrap. `options` may be NULL.
 *
 * A spec or a list of axes that makes no sense is EK_ERROR_SPEC, operands that do not fit it or
 * each other are EK_ERROR_SHAPE, and types or scalars that do not combine are EK_ERROR_DTYPE. */
#ifndef EINKERN_CONTRACT_H
#define EINKERN_CONTRACT_H

#include <einkern/context.h>
#include <einkern/view.h>

#include <stdbool.h>

/* Told what share of a long run is done, from 0 to 1. Returning false cancels the run, which then
 * gives EK_CANCELLED and leaves the output partly written. It is called between blocks, on the
 * calling thread (with a parallel-for of the caller's: on the first thread to start). A short
 * run never calls it. A GPU does only if the output is plain host memory, since other calls return
 * once their work is queued. A long search for an order calls it with 0, for a plan too. */
typedef bool (*ek_progress_fn)(void *user_data, double fraction_done);

/* How an einsum of three or more inputs chooses the order of its pairwise steps. The same problem
 * always gets the same order. */
typedef enum ek_ordering {
    EK_ORDER_AUTO = 0,    /* optimal for up to 10 inputs; beyond, a search: see `effort` */
    EK_ORDER_GREEDY = 1,  /* no search: the quickest to plan */
    EK_ORDER_OPTIMAL = 2, /* by default the fewest FLOPs; over 16 inputs are EK_ERROR_UNSUPPORTED */
    EK_ORDER_WRITTEN = 3  /* from left to right, and an expression's products as they were built */
} ek_ordering;

/* What that order minimises. */
typedef enum ek_objective {
    EK_MINIMIZE_TIME = 0,  /* a model of it: arithmetic, bytes moved and the fixed cost of a step */
    EK_MINIMIZE_FLOPS = 1, /* the multiply-adds */
    EK_MINIMIZE_SIZE = 2   /* the elements of the largest intermediate */
} ek_objective;

/* A label that is sliced: the steps that depend on it run once for each range of so many positions.
 * In a spec of text, a label is its code point. The n axes of an ellipsis are -n to -1. */
typedef struct ek_sliced_label {
    int32_t label;
    int64_t width;
} ek_sliced_label;

#define EK_MAX_SLICED_LABELS 60

/* One step of a path, as in numpy.einsum_path and opt_einsum. The operands at these positions leave
 * the list, which starts as the inputs, and their contraction joins it at the end. More than two
 * are contracted in pairs, in an order that the library chooses. */
typedef struct ek_path_step {
    int32_t count;
    const int32_t *positions;
} ek_path_step;

typedef struct ek_options {
    ek_context *context; /* NULL: the default one */
    /* Default 1 and 0. They must be real for a real accumulator and whole for an integer one. */
    ek_scalar alpha, beta;
    /* The type that inputs are converted to, multiplied in and summed in. The default holds the
     * inputs' and the output's values. f16 and bf16 stand for f32, and 8- and 16-bit integers for
     * 32-bit ones. Bool is for bool operands only. When beta is not 0, it is widened if it could
     * not hold the output's values. */
    ek_dtype accumulator;
    ek_progress_fn progress;
    void *progress_data;
    /* Scratch memory for the call, at any alignment. With less than
     * ek_plan_info.workspace_bytes it is slower, and with less than one thread needs it fails. By
     * default the context keeps its own. A GPU always does. */
    void *workspace;
    size_t workspace_bytes;
    /* From here on, all but the queue are for an einsum of three or more inputs. Other calls of
     * this header ignore them, but refuse an `exponent`. */
    ek_ordering ordering;
    /* The caller's own order, if the length is not 0. It must leave one operand. */
    int32_t path_length;
    const ek_path_step *path;
    /* The most bytes for all the intermediates that exist at one time. A network that needs more is
     * sliced. 0 stands for half of the memory that the process or the device may have. */
    int64_t memory_limit;
    /* The caller's in-order cl_command_queue or CUstream, on the context's device, to run on in
     * place of the context's own. Managed operands cannot have one. */
    void *queue;
    /* About how many seconds of one core to search for an order. With 0, a call searches for a
     * small share of the time that it will run, and a plan as if it were to run 100 times. */
    double effort;
    ek_objective minimize;
    /* Labels to slice, with a path. The library adds others if the memory limit calls for them. */
    int32_t sliced_count;
    const ek_sliced_label *sliced;
    /* If not NULL, the result is the output times 2^*exponent, and may be far beyond the type's
     * range. The output's largest real or imaginary part is then from 1 up to 2, unless all are 0.
     * It must have the accumulator's type, which is floating point, and beta must be 0. */
    int64_t *exponent;
    uint64_t reserved[12];
} ek_options;

#define EK_MAX_INPUTS 131072
#define EK_MAX_SPEC_LENGTH                                                                         \
    (1 << 26) /* bytes, which hold the most inputs, each of the highest rank */

/* NumPy's einsum, of any number of inputs: "ij,jk->ik", "bij,bjk", "...ii->...i", "ij,jk,kl".
 *
 * Labels are ASCII letters and digits, and in UTF-8 any code point above 127. Spaces are ignored.
 * Without "->", the result has the ellipsis's axes and then the labels that appear once, in the
 * order of their code points. A label repeated in one input takes its diagonal, one that is not in
 * the result is summed, and an extent of 1 broadcasts.
 *
 * Three or more inputs are contracted in pairs, with intermediates in the accumulator's type. The
 * context remembers the plans of the latest such calls. One that would run for over a day, or for
 * over 30 if it has a memory limit, is EK_ERROR_MEMORY at once. */
EK_API ek_status ek_einsum(const char *spec, int32_t count, const ek_view *inputs,
                           const ek_view *output, const ek_options *options);

#define EK_ELLIPSIS (-1)

/* One operand's labels: any numbers from 0 up, and EK_ELLIPSIS at most once. */
typedef struct ek_labels {
    int32_t count;
    const int32_t *labels;
} ek_labels;

/* An einsum spec in numbers. */
typedef struct ek_label_spec {
    const ek_labels *inputs; /* one for each input */
    const ek_labels *output; /* NULL: the ellipsis, then the labels that appear once, ascending */
} ek_label_spec;

/* ek_einsum() with numbers for labels, of which there may be more than there are letters. */
EK_API ek_status ek_einsum_labels(const ek_label_spec *spec, int32_t count, const ek_view *inputs,
                                  const ek_view *output, const ek_options *options);

/* Axis left[i] of the left operand goes with axis right[i] of the right one, and their extents must
 * be equal. A negative axis counts from the end. */
typedef struct ek_axis_pairs {
    int32_t count;
    const int32_t *left, *right;
} ek_axis_pairs;

typedef struct ek_dot_axes {
    ek_axis_pairs contracting, batch;
} ek_dot_axes;

/* XLA's DotGeneral. The result has the batch axes as listed, then the left operand's other axes,
 * then the right's, each in their own order. */
EK_API ek_status ek_dot_general(const ek_dot_axes *axes, const ek_view *left, const ek_view *right,
                                const ek_view *output, const ek_options *options);

/* NumPy's matmul: the last two axes are matrices and those before them broadcast. An operand of
 * rank 1 is a vector, and the result has no axis for it. */
EK_API ek_status ek_matmul(const ek_view *left, const ek_view *right, const ek_view *output,
                           const ek_options *options);

#endif
