/* `einkern info`: the tensors in a file. */
#include "commands.h"
#include "files/files.h"
#include "json.h"
#include "printable.h"

static void print_json(const char *name, const declaration *declared, int64_t bytes) {
    json_open(NULL, '{');
    if (name)
        json_string("name", name);
    if (*declared->foreign_type) {
        json_string("unreadable", declared->foreign_type);
    } else {
        json_string("dtype", ek_dtype_name(declared->shape.dtype));
        json_integer("bytes", bytes);
    }
    json_integers("shape", declared->shape.extents, declared->shape.rank);
    json_close('}');
}

static void print_row(const char *name, const declaration *declared, int64_t bytes) {
    const bool is_foreign = *declared->foreign_type;
    printf("%-4s %10s  %-*s", is_foreign ? "-" : ek_dtype_name(declared->shape.dtype),
           is_foreign ? "-" : ek_format_bytes(bytes).text, name || is_foreign ? 24 : 0,
           format_shape(&declared->shape).text);
    if (name) {
        putchar(' ');
        print_escaped(stdout, name, "");
    }
    if (is_foreign)
        printf(" (unreadable: %s)", declared->foreign_type);
    putchar('\n');
}

/* With `print` NULL it only checks, so that a damaged file leaves no half of a list. */
static outcome list_tensors(input_file *file, int64_t first, int64_t end,
                            void (*print)(const char *, const declaration *, int64_t)) {
    for (int64_t i = first; i < end; i++) {
        declaration declared = {0};
        int64_t bytes = 0;
        TRY(file->format->declare(file, i, &declared));
        if (!*declared.foreign_type)
            TRY(count_declared_bytes(file->bytes.name, &declared.shape, &bytes));
        if (print)
            print(file->names ? file->names[i] : NULL, &declared, bytes);
    }
    return DONE;
}

static outcome describe(const request *asked, open_files *files) {
    input_file *file;
    const char *member;
    int64_t first = 0;
    TRY(files_open(files, asked->arguments.words[0], &file, &member));
    if (member)
        TRY(input_find(file, member, &first));
    const int64_t end = member ? first + 1 : file->count;
    TRY(list_tensors(file, first, end, NULL));
    if (!asked->json)
        return list_tensors(file, first, end, print_row);
    json_open(NULL, '{');
    json_string("format", is_text(file->format) ? "text" : file->format->name);
    json_open("tensors", '[');
    TRY(list_tensors(file, first, end, print_json));
    json_close(']');
    json_close('}');
    return DONE;
}

static outcome run_info(const request *asked, ek_context *context) {
    (void)context;
    open_files files = {.decimal_mark = asked->decimal_mark};
    const outcome result = describe(asked, &files);
    files_close(&files);
    return result;
}

const command info_command = {
    .name = "info",
    .synopsis = "FILE",
    .summary = "list the tensors in a file",
    .help = "Lists the type, size, shape and name of each tensor in a .npy, .npz, safetensors or\n"
            "text file.\n\n"
            "Examples:\n"
            "  einkern info model.safetensors\n"
            "  einkern info results.npz:y --json\n",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .takes_tensors = true,
    .run = run_info,
};
