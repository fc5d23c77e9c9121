/* `einkern einsum` and `einkern matmul`: contractions of files. */
#include "commands.h"
#include "npy.h"
#include "output.h"
#include "print.h"

typedef struct job {
    const char *spec; /* NULL for matmul */
    word_list paths;
    ek_dtype dtype;
    ek_options options;
} job;

static outcome read_inputs(const job *work, operands *all) {
    TRY(operands_create(all, work->paths.count));
    for (int32_t i = 0; i < all->count; i++)
        TRY(npy_read(work->paths.words[i], &all->inputs[i]));
    return DONE;
}

/* The library knows operands by their places, so after its complaint say which file is which. */
static outcome check_operands(ek_status status, const job *work, const operands *all) {
    const outcome result = check(status);
    if (status == EK_ERROR_SHAPE || status == EK_ERROR_DTYPE)
        for (int32_t i = 0; i < all->count; i++)
            fprintf(stderr, "  %s is %s %s\n", work->paths.words[i],
                    ek_dtype_name(all->inputs[i].shape.dtype),
                    format_shape(&all->inputs[i].shape).text);
    return result;
}

static outcome compute(const job *work, operands *all) {
    TRY(read_inputs(work, all));
    const ek_view *const inputs = operands_views(all);
    ek_shape *const shape = &all->result.shape;
    ek_status status = work->spec ? ek_einsum_shape(work->spec, all->count, inputs, shape)
                                  : ek_matmul_shape(&inputs[0], &inputs[1], shape);
    TRY(check_operands(status, work, all));
    if (work->dtype != EK_DTYPE_AUTO)
        shape->dtype = work->dtype;
    TRY(tensor_allocate(&all->result, "the result"));

    const ek_view result = tensor_view(&all->result);
    status = work->spec ? ek_einsum(work->spec, all->count, inputs, &result, &work->options)
                        : ek_matmul(&inputs[0], &inputs[1], &result, &work->options);
    return check_operands(status, work, all);
}

/* The output is opened first, so that a bad path is found before the work and not after it. */
static outcome compute_into_file(const job *work, operands *all, const char *path) {
    if (work->dtype != EK_DTYPE_AUTO)
        TRY(npy_check_dtype(work->dtype, path));
    output_file file;
    outcome result = output_open(path, &file);
    if (result == DONE)
        result = compute(work, all);
    if (result == DONE)
        result = npy_write(file.stream, path, &all->result);
    return output_close(&file, result);
}

static outcome contract(const request *asked, const job *work) {
    operands all = {0};
    const outcome result =
        asked->output ? compute_into_file(work, &all, asked->output) : compute(work, &all);
    if (result == DONE && asked->json)
        print_tensor_json(&all.result, !asked->output);
    else if (result == DONE && !asked->output)
        print_tensor(&all.result);
    operands_free(&all);
    return result;
}

static outcome run_einsum(const request *asked, ek_context *context) {
    const word_list paths = {asked->arguments.count - 1, asked->arguments.words + 1};
    const job work = {asked->arguments.words[0], paths, asked->dtype,
                      request_options(asked, context)};
    return contract(asked, &work);
}

static outcome run_matmul(const request *asked, ek_context *context) {
    const job work = {NULL, asked->arguments, asked->dtype, {.context = context}};
    return contract(asked, &work);
}

#define RESULT_HELP                                                                                \
    "The result is printed, or with -o saved as .npy. OUT is replaced only on success,\n"          \
    "and may be one of the inputs. The result's type is --dtype, or else the inputs'\n"            \
    "types promoted as in NumPy.\n"

const command einsum_command = {
    .name = "einsum",
    .synopsis = "SPEC FILE... [-o OUT]",
    .summary = "contract .npy files, as numpy.einsum does",
    .help = "Contracts any number of .npy files, as numpy.einsum does. Quote SPEC, or the shell\n"
            "takes its '>' for a redirection.\n\n" RESULT_HELP "\n"
            "Examples:\n"
            "  einkern einsum 'abcd,ce->abed' a.npy b.npy -o c.npy\n"
            "  einkern einsum 'i,ij,j' x.npy a.npy y.npy\n"
            "  einkern einsum 'ii' a.npy                      # the trace\n"
            "  einkern einsum '...ij->...ji' a.npy -o a.npy   # transpose each matrix\n"
            "  einkern einsum 'i,i' x.npy y.npy --dtype i32   # int8 inputs, a wide sum\n",
    .fewest_arguments = 2,
    .most_arguments = INT_MAX,
    .takes_output = true,
    .run = run_einsum,
};

const command matmul_command = {
    .name = "matmul",
    .synopsis = "A B [-o OUT]",
    .summary = "multiply .npy files, as numpy.matmul does",
    .help =
        "Multiplies two .npy files, as numpy.matmul does: the last two axes are matrices,\n"
        "those before them broadcast, and a file with one axis is a vector.\n\n" RESULT_HELP "\n"
        "Examples:\n"
        "  einkern matmul a.npy b.npy -o c.npy\n"
        "  einkern matmul a.npy x.npy --json\n",
    .fewest_arguments = 2,
    .most_arguments = 2,
    .takes_output = true,
    .run = run_matmul,
};
