/* `einkern einsum` and `einkern matmul`: contractions of files. */
#include "commands.h"
#include "files/files.h"
#include "print.h"
#include "progress.h"
#include "spec.h"

#include <string.h>

typedef struct job {
    const char *spec; /* NULL for matmul */
    word_list paths;
    ek_dtype dtype;
    ek_options options;
    open_files files;
    destination *output; /* NULL for a result that is printed */
} job;

/* Moves past one term of a spec, and returns how many labels it has, or with an ellipsis -1. */
static int count_labels(const char **spec) {
    int labels = 0;
    for (int label; (label = next_label(spec));)
        labels = label == ELLIPSIS || labels < 0 ? -1 : labels + 1;
    return labels;
}

/* Text is always a matrix, so one row or column serves where the spec wants fewer axes. */
static void drop_unit_axes(ek_shape *shape, int labels) {
    const int64_t elements = shape->extents[0] * shape->extents[1];
    if ((labels == 0 && elements == 1) ||
        (labels == 1 && (shape->extents[0] == 1 || shape->extents[1] == 1)))
        *shape = (ek_shape){shape->dtype, labels, {elements}};
}

static outcome read_inputs(job *work, operands *all) {
    TRY(operands_create(all, work->paths.count));
    const char *terms = work->spec;
    for (int32_t i = 0; i < all->count; i++) {
        input_file *file;
        const char *member;
        TRY(files_open(&work->files, work->paths.words[i], &file, &member));
        TRY(input_read(file, member, &all->inputs[i]));
        const int labels = terms ? count_labels(&terms) : -1;
        if (is_text(file->format))
            drop_unit_axes(&all->inputs[i].shape, labels);
    }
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

static outcome compute(job *work, operands *all) {
    ek_options options = work->options;
    progress_line line;
    progress_start(&line, &options);
    TRY(read_inputs(work, all));
    const ek_view *const inputs = operands_views(all);
    ek_shape *const shape = &all->result.shape;
    ek_status status = work->spec ? ek_einsum_shape(work->spec, all->count, inputs, shape)
                                  : ek_matmul_shape(&inputs[0], &inputs[1], shape);
    TRY(check_operands(status, work, all));
    if (work->dtype != EK_DTYPE_AUTO)
        shape->dtype = work->dtype;
    if (work->output)
        TRY(destination_check(work->output, shape->dtype, shape->rank));
    TRY(tensor_allocate(&all->result, "the result"));

    const ek_view result = tensor_view(&all->result);
    status = work->spec ? ek_einsum(work->spec, all->count, inputs, &result, &options)
                        : ek_matmul(&inputs[0], &inputs[1], &result, &options);
    progress_end(&line);
    TRY(files_check(&work->files));
    return check_operands(status, work, all);
}

/* The output is opened first, so that a bad path is found before the work and not after it. */
static outcome compute_into_file(const request *asked, job *work, operands *all) {
    if (asked->json && asked->output[0] == '-' && strchr(":", asked->output[1]))
        return FAIL(MISUSED, "--json and -o - would both write to standard output");
    outcome result = destination_open(asked->output, asked->format, work->output);
    if (result == DONE)
        result = destination_check(work->output, work->dtype, 0);
    if (result == DONE)
        result = compute(work, all);
    if (result == DONE)
        result = destination_write(work->output, &all->result);
    return output_close(&work->output->file, result);
}

static outcome contract(const request *asked, ek_context *context, const char *spec,
                        word_list paths) {
    destination output;
    job work = {spec,
                paths,
                asked->dtype,
                request_options(asked, context),
                {.decimal_mark = asked->decimal_mark},
                asked->output ? &output : NULL};
    operands all = {0};
    const outcome result =
        work.output ? compute_into_file(asked, &work, &all) : compute(&work, &all);
    if (result == DONE && asked->json)
        print_tensor_json(&all.result, !asked->output);
    else if (result == DONE && !asked->output)
        print_tensor(&all.result);
    operands_free(&all);
    files_close(&work.files);
    return result;
}

static outcome run_einsum(const request *asked, ek_context *context) {
    const word_list words = asked->arguments;
    return contract(asked, context, words.words[0], (word_list){words.count - 1, words.words + 1});
}

static outcome run_matmul(const request *asked, ek_context *context) {
    return contract(asked, context, NULL, asked->arguments);
}

#define RESULT_HELP                                                                                \
    "A file is .npy, FILE.npz:NAME, FILE.safetensors:NAME or a text matrix, and - is a pipe.\n"    \
    "The result is printed, or with -o saved. OUT is replaced only on success, keeps its\n"        \
    "other tensors, and may be one of the inputs. The result's type is --dtype, or else\n"         \
    "the inputs' types promoted as in NumPy.\n\n"                                                  \
    "  --format NAME       of OUT: npy, npz, safetensors, csv, tsv or txt; else its extension\n"   \
    "  --decimal MARK      . or , for text in which that is ambiguous\n"

const command einsum_command = {
    .name = "einsum",
    .synopsis = "SPEC FILE... [-o OUT]",
    .summary = "contract files, as numpy.einsum does",
    .help = "Contracts any number of files, as numpy.einsum does. Quote SPEC, or the shell\n"
            "takes its '>' for a redirection.\n\n" RESULT_HELP "\n"
            "Examples:\n"
            "  einkern einsum 'abcd,ce->abed' a.npy b.npy -o c.npy\n"
            "  einkern einsum 'i,ij,j' x.npy a.npy y.npy\n"
            "  einkern einsum 'ii' a.npy                      # the trace\n"
            "  einkern einsum '...ij->...ji' a.npy -o a.npy   # transpose each matrix\n"
            "  einkern einsum 'i,i' x.npy y.npy --dtype i32   # int8 inputs, a wide sum\n",
    .fewest_arguments = 2,
    .most_arguments = INT_MAX,
    .takes_tensors = true,
    .takes_output = true,
    .run = run_einsum,
};

const command matmul_command = {
    .name = "matmul",
    .synopsis = "A B [-o OUT]",
    .summary = "multiply files, as numpy.matmul does",
    .help =
        "Multiplies two files, as numpy.matmul does: the last two axes are matrices,\n"
        "those before them broadcast, and a file with one axis is a vector.\n\n" RESULT_HELP "\n"
        "Examples:\n"
        "  einkern matmul a.npy b.npy -o c.npy\n"
        "  einkern matmul x.csv model.safetensors:weight -o results.npz:y\n"
        "  cat a.csv | einkern matmul - x.npy -o - --format tsv\n",
    .fewest_arguments = 2,
    .most_arguments = 2,
    .takes_tensors = true,
    .takes_output = true,
    .run = run_matmul,
};
