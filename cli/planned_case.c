/* Plans a contraction from its sizes alone, and describes it. */
#include "planned_case.h"

#include "json.h"
#include "sizes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static outcome make_plan(const request *asked, planned_case *subject) {
    operands *const all = &subject->tensors;
    const ek_dtype dtype = asked->dtype != EK_DTYPE_AUTO ? asked->dtype : EK_F64;
    TRY(operands_from_sizes(subject->spec, asked->sizes, dtype, all));

    ek_view result = tensor_view(&all->result);
    operands_views(all);
    for (int32_t i = 0; i <= all->count && subject->is_managed; i++)
        (i < all->count ? &all->views[i] : &result)->flags = EK_MANAGED;
    const ek_options options = request_options(asked, subject->context);
    TRY(check(
        ek_einsum_plan(subject->spec, all->count, all->views, &result, &options, &subject->plan)));
    TRY(check(ek_plan_get_info(subject->plan, &subject->info)));
    TRY(check(ek_context_get_device(subject->context, &subject->device)));
    /* The back end "auto" may have planned for the CPU, which is the first device in the list. */
    return strcmp(subject->info.backend, subject->device.backend) == 0
               ? DONE
               : check(ek_list_devices(&subject->device, 1, &(int32_t){0}));
}

outcome run_case(const request *asked, ek_context *context,
                 outcome (*report)(planned_case *subject, bool json)) {
    planned_case subject = {.spec = asked->arguments.words[0], .context = context};
    TRY(check(ek_context_get_device(context, &subject.device)));
    subject.is_managed = subject.device.block_threads > 0;
    outcome result = make_plan(asked, &subject);
    if (result == DONE)
        result = report(&subject, asked->json);
    ek_plan_destroy(subject.plan);
    operands_free(&subject.tensors);
    return result;
}

void print_case(const planned_case *subject) {
    const operands *const all = &subject->tensors;
    const ek_plan_info *const info = &subject->info;
    const ek_dtype dtype = all->result.shape.dtype;

    printf("problem    %s in %s:", subject->spec, ek_dtype_name(dtype));
    for (int32_t i = 0; i < all->count; i++)
        printf("%s %s", i ? "," : "", format_shape(&all->inputs[i].shape).text);
    printf(" -> %s\n", format_shape(&all->result.shape).text);
    if (!is_network(subject))
        printf("folded     batch %" PRId64 ", m %" PRId64 ", n %" PRId64 ", k %" PRId64 "\n",
               info->batch, info->m, info->n, info->k);
    printf("FLOPs      %s in %s%s\n", ek_format_count(info->flops).text,
           ek_dtype_name(info->accumulator),
           part_type(dtype) != dtype ? " (a complex multiply-add counts as 2)" : "");
    printf("bytes      %s, and %s of workspace\n", ek_format_bytes(info->bytes).text,
           ek_format_bytes((int64_t)info->workspace_bytes).text);
    if (subject->device.block_threads > 0)
        printf("device     %s (%s), %s\n", subject->device.backend, subject->device.isa,
               subject->device.name);
    else
        printf("device     %s (%s), %d thread%s\n", subject->device.backend, subject->device.isa,
               info->threads, info->threads == 1 ? "" : "s");
    printf("strategy   %s%s%s\n", info->strategy, *info->details ? ": " : "", info->details);
    if (*info->solver)
        printf("solver     %s\n", info->solver);
}

void print_case_json(const planned_case *subject) {
    const operands *const all = &subject->tensors;
    const ek_plan_info *const info = &subject->info;

    json_string("spec", subject->spec);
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
    json_integer("threads", info->threads);
    json_string("strategy", info->strategy);
    json_string("solver", info->solver);
    json_string("details", info->details);
}
