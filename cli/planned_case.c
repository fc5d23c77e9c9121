/* Plans a contraction from its sizes alone, and describes it. */
#include "planned_case.h"

#include "files/network.h"
#include "json.h"
#include "number.h"
#include "printable.h"
#include "sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

/* No spec passes this test. "...json" is a spec: an ellipsis and four labels. */
static bool names_file(const char *argument) {
    const char *const dot = strrchr(argument, '.');
    const bool is_ellipsis = dot && dot - argument >= 2 && dot[-1] == '.' && dot[-2] == '.';
    return strchr(argument, '/') || strcmp(argument, "-") == 0 ||
           (dot && !is_ellipsis && strcasecmp(dot, ".json") == 0);
}

static outcome read_case(const request *asked, planned_case *subject) {
    const char *const argument = asked->arguments.words[0];
    const ek_dtype dtype = asked->dtype != EK_DTYPE_AUTO ? asked->dtype : EK_F64;
    if (!names_file(argument)) {
        TRY(operands_from_sizes(argument, asked->sizes, dtype, &subject->tensors));
        return equation_from_spec(argument, &subject->labelled);
    }
    if (asked->sizes)
        return FAIL(MISUSED, "--sizes goes with a spec, but '%s' is a file, which has its own",
                    argument);
    return read_network(argument, dtype, &subject->labelled, &subject->tensors);
}

static bool can_be_addressed(const operands *all) {
    int64_t bytes;
    for (int32_t i = 0; i < all->count; i++)
        if (ek_shape_bytes(&all->inputs[i].shape, &bytes) != EK_OK)
            return false;
    return ek_shape_bytes(&all->result.shape, &bytes) == EK_OK;
}

/* With no output, the library plans only an order, for which nothing has to fit in 64 bits. One
 * input has no order. */
static ek_status plan_to_describe(planned_case *subject, const ek_view *result,
                                  const ek_options *options) {
    const operands *const all = &subject->tensors;
    if (all->count == 1 || can_be_addressed(all)) {
        const ek_status status =
            equation_explain(&subject->labelled, all->views, result, options, &subject->plan);
        if (all->count == 1 || status != EK_ERROR_OVERFLOW)
            return status;
    }
    return equation_explain(&subject->labelled, all->views, NULL, options, &subject->plan);
}

static outcome make_plan(const request *asked, plan_purpose purpose, planned_case *subject) {
    operands *const all = &subject->tensors;
    TRY(read_case(asked, subject));

    ek_view result = tensor_view(&all->result);
    operands_views(all);
    for (int32_t i = 0; i <= all->count && subject->is_managed; i++)
        (i < all->count ? &all->views[i] : &result)->flags = EK_MANAGED;
    const ek_options options = request_options(asked, subject->context);
    const ek_status status =
        purpose == TO_DESCRIBE
            ? plan_to_describe(subject, &result, &options)
            : equation_plan(&subject->labelled, all->views, &result, &options, &subject->plan);
    TRY(equation_check(&subject->labelled, status));
    TRY(check(ek_plan_list_sliced(subject->plan, subject->sliced, EK_MAX_SLICED_LABELS,
                                  &subject->sliced_count)));
    TRY(check(ek_plan_get_info(subject->plan, &subject->info)));
    TRY(check(ek_context_get_device(subject->context, &subject->device)));
    /* The back end "auto" may have planned for the CPU, which is the first device in the list. */
    return strcmp(subject->info.backend, subject->device.backend) == 0
               ? DONE
               : check(ek_list_devices(&subject->device, 1, &(int32_t){0}));
}

outcome run_case(const request *asked, ek_context *context, plan_purpose purpose,
                 outcome (*report)(planned_case *subject, bool json)) {
    planned_case subject = {.context = context, .is_described = asked->machine != NULL};
    TRY(check(ek_context_get_device(context, &subject.device)));
    subject.is_managed = subject.device.block_threads > 0;
    outcome result = make_plan(asked, purpose, &subject);
    if (result == DONE)
        result = report(&subject, asked->json);
    ek_plan_destroy(subject.plan);
    operands_free(&subject.tensors);
    equation_free(&subject.labelled);
    return result;
}

/* A file's network may have thousands of shapes, so they are only counted. */
static void print_problem(const planned_case *subject) {
    const operands *const all = &subject->tensors;
    const char *const file = subject->labelled.file;
    printf("problem    ");
    print_escaped(stdout, file ? file : subject->labelled.spec, "");
    printf(" in %s:", ek_dtype_name(all->result.shape.dtype));
    if (file && all->count > 2)
        printf(" %d tensors", all->count);
    else
        for (int32_t i = 0; i < all->count; i++)
            printf("%s %s", i ? "," : "", format_shape(&all->inputs[i].shape).text);
    printf(" -> %s\n", format_shape(&all->result.shape).text);
}

/* The FLOPs with slices, over those of the same order without. */
static double slicing_factor(const ek_plan_info *info) {
    return info->slices > 1 ? exp2(info->log2_flops - info->log2_unsliced_flops) : 1;
}

static void print_largest(const ek_plan_info *info) {
    const double elements = exp2(info->log2_largest);
    printf("largest    2^%.1f elements", info->log2_largest);
    if (elements < 0x1p63)
        printf(" (%s)", ek_format_count(llround(elements)).text);
    printf(" in an intermediate\n");
}

static void print_slices(const planned_case *subject) {
    const ek_plan_info *const info = &subject->info;
    const double factor = slicing_factor(info);
    printf("slices     %s, which take %s%.*f times the FLOPs of the same order unsliced\n",
           ek_format_count(info->slices).text, factor < 1000 ? "" : "2^", factor < 1000 ? 2 : 1,
           factor < 1000 ? factor : log2(factor));
    printf("sliced     ");
    for (int32_t i = 0; i < subject->sliced_count; i++) {
        const ek_sliced_label sliced = subject->sliced[i];
        ek_text room;
        printf("%s", i ? ", " : "");
        print_escaped(stdout, equation_label_name(&subject->labelled, sliced.label, &room), "");
        printf(" (width %" PRId64 ")", sliced.width);
    }
    putchar('\n');
}

static void print_network_json(const planned_case *subject) {
    const ek_plan_info *const info = &subject->info;
    json_measured("log2_flops", info->log2_flops);
    json_measured("log2_unsliced_flops", info->log2_unsliced_flops);
    json_measured("log2_largest", info->log2_largest);
    json_integer("slices", info->slices);
    json_measured("slicing_factor", slicing_factor(info));
    json_open("sliced", '[');
    for (int32_t i = 0; i < subject->sliced_count; i++) {
        ek_text room;
        json_open(NULL, '{');
        json_string("label",
                    equation_label_name(&subject->labelled, subject->sliced[i].label, &room));
        json_integer("width", subject->sliced[i].width);
        json_close('}');
    }
    json_close(']');
}

void print_case(const planned_case *subject) {
    const operands *const all = &subject->tensors;
    const ek_plan_info *const info = &subject->info;
    const ek_dtype dtype = all->result.shape.dtype;

    print_problem(subject);
    if (!is_network(subject))
        printf("folded     batch %" PRId64 ", m %" PRId64 ", n %" PRId64 ", k %" PRId64 "\n",
               info->batch, info->m, info->n, info->k);
    printf("FLOPs      %s in %s%s\n", format_large_count(info->flops, info->log2_flops).text,
           ek_dtype_name(info->accumulator),
           part_type(dtype) != dtype ? " (a complex multiply-add counts as 2)" : "");
    if (!has_only_order(subject))
        printf("bytes      %s, and %s of workspace\n", ek_format_bytes(info->bytes).text,
               ek_format_bytes((int64_t)info->workspace_bytes).text);
    if (all->count > 2)
        print_largest(info);
    if (subject->sliced_count > 0)
        print_slices(subject);
    if (has_only_order(subject))
        printf("device     none: it would be refused here\n");
    else if (subject->device.block_threads > 0)
        printf("device     %s (%s), %s\n", subject->device.backend, subject->device.isa,
               subject->device.name);
    else
        printf("device     %s (%s), %d thread%s\n", subject->device.backend, subject->device.isa,
               info->threads, info->threads == 1 ? "" : "s");
    if (subject->is_described)
        printf("machine    %s: %d cores, %d L3 caches, with this processor's kernels\n",
               subject->device.name, subject->device.cores, subject->device.cache_counts[2]);
    printf("strategy   %s%s%s\n", info->strategy, *info->details ? ": " : "", info->details);
    if (*info->solver)
        printf("solver     %s\n", info->solver);
}

void print_case_json(const planned_case *subject) {
    const operands *const all = &subject->tensors;
    const ek_plan_info *const info = &subject->info;

    json_string("spec", subject->labelled.spec);
    json_string("dtype", ek_dtype_name(all->result.shape.dtype));
    json_open("input_shapes", '[');
    for (int32_t i = 0; i < all->count; i++)
        json_integers(NULL, all->inputs[i].shape.extents, all->inputs[i].shape.rank);
    json_close(']');
    json_integers("result_shape", all->result.shape.extents, all->result.shape.rank);
    json_integer("batch", info->batch);
    json_integer("m", info->m);
    json_integer("n", info->n);
    json_integer("k", info->k);
    json_integer("flops", info->flops);
    json_string("accumulator", ek_dtype_name(info->accumulator));
    json_integer("bytes", info->bytes);
    json_integer("workspace_bytes", (int64_t)info->workspace_bytes);
    json_integer("intermediate_bytes", info->intermediate_bytes);
    json_string("backend", subject->device.backend);
    json_string("isa", subject->device.isa);
    if (subject->is_described)
        json_string("machine", subject->device.name);
    json_integer("threads", info->threads);
    json_string("strategy", info->strategy);
    json_string("solver", info->solver);
    json_string("details", info->details);
    if (is_network(subject))
        print_network_json(subject);
}
