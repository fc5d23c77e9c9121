/* Einsum of one or two inputs: binding a spec's labels to the inputs' axes.
 *
 * An ellipsis that stands for n axes is spelt out as the labels -n to -1. That aligns the inputs'
 * ellipses at their last axes, as broadcasting does, and sorts them before all other labels, as an
 * implicit output does. */
#include "ops/contraction.h"
#include "ops/einsum_spec.h"
#include "ops/shape.h"
#include "problem/layout.h"

#include <inttypes.h>

enum { MAX_INPUTS = 2 };

typedef struct {
    ek_index index;
    int32_t label;
    bool repeated; /* on more than one axis of the inputs */
    bool kept;     /* in the result */
} binding;

/* Twice the most labels, and enough that neither letters nor ellipses ever share a slot. */
enum { SLOTS = 2 * EK_MAX_INDICES };

/* The labels met so far, and a hash table of them. It is emptied by clearing a bit for each slot.
 */
typedef struct {
    int count;
    int ellipsis_rank; /* the most axes that an input's ellipsis stands for */
    uint64_t occupied[SLOTS / 64];
    uint8_t slots[SLOTS]; /* positions in `bindings` */
    binding bindings[EK_MAX_INDICES];
} label_table;

static void clear_table(label_table *table) {
    table->count = table->ellipsis_rank = 0;
    for (int word = 0; word < EK_COUNT_OF(table->occupied); word++)
        table->occupied[word] = 0;
}

/* A label's binding; or NULL, and then *slot is where it would go. */
static inline binding *find_label(label_table *table, int32_t label, unsigned *slot) {
    for (*slot = (uint32_t)label % SLOTS; (table->occupied[*slot / 64] >> *slot % 64) & 1;
         *slot = (*slot + 1) % SLOTS) {
        binding *const candidate = &table->bindings[table->slots[*slot]];
        if (candidate->label == label)
            return candidate;
    }
    return NULL;
}

/* Notes a use of a label. A new binding has no axes, and an extent that gives way to any other. */
static binding *use_label(label_table *table, int32_t label) {
    unsigned slot;
    binding *const found = find_label(table, label, &slot);
    if (found) {
        found->repeated = true;
        return found;
    }
    table->occupied[slot / 64] |= UINT64_C(1) << slot % 64;
    table->slots[slot] = (uint8_t)table->count;
    table->bindings[table->count] = (binding){.index.extent = 1, .label = label};
    return &table->bindings[table->count++];
}

/* Returns false if the axis does not fit those that the index has. Extents broadcast from one input
 * to the other, but the axes of a diagonal must be equal. */
static bool join_axis(ek_index *index, const ek_view *view, int input, int axis) {
    const ek_axis_set diagonal = index->axes[input];
    if (diagonal ? view->shape[axis] != view->shape[ek_first_axis(diagonal)]
                 : !ek_broadcast(index->extent, view->shape[axis], &index->extent))
        return false;
    index->axes[input] |= ek_axis(axis);
    return true;
}

/* Sets the error for an axis that join_axis() refused. */
__attribute__((cold, noinline)) static void explain_mismatch(const ek_einsum_spec *spec,
                                                             const binding *bound,
                                                             const ek_view *inputs, int input,
                                                             int axis) {
    const int earlier = bound->index.axes[input] ? input : EK_A;
    const int earlier_axis = ek_first_axis(bound->index.axes[earlier]);
    ek_set_error("%s has extent %" PRId64 " on axis %d of %s, but %" PRId64 " on axis %d of %s",
                 bound->label < 0 ? "the ellipsis" : ek_spec_label_name(spec, bound->label).text,
                 inputs[earlier].shape[earlier_axis], earlier_axis, ek_operand_name(earlier),
                 inputs[input].shape[axis], axis, ek_operand_name(input));
}

/* Sets the error for a term that does not fit its input's rank, and points at the first label that
 * has no axis, or else at where one is missing. */
__attribute__((cold, noinline)) static void explain_rank(const ek_einsum_spec *spec,
                                                         const ek_view *view, int input) {
    const ek_term *const term = &spec->inputs[input];
    const int named = term->count - term->has_ellipsis;
    ek_set_error("%s has rank %d, with shape %s, but the spec gives it %d label%s",
                 ek_operand_name(input), view->rank, ek_format_shape(view->rank, view->shape).text,
                 named, named == 1 ? "" : "s");
    int i = 0;
    for (int axes = view->rank; i < term->count; i++)
        if (term->labels[i] != EK_ELLIPSIS && axes-- == 0)
            break;
    ek_spec_point_at(spec, term, i);
}

/* The first of the labels that an entry of a term stands for. The last is the entry itself, since
 * EK_ELLIPSIS is -1. */
static int64_t first_label(int32_t entry, int ellipsis_rank) {
    return entry == EK_ELLIPSIS ? -ellipsis_rank : entry;
}

static ek_status bind_input(label_table *table, const ek_einsum_spec *spec, const ek_view *inputs,
                            int input) {
    const ek_term *const term = &spec->inputs[input];
    const ek_view *const view = &inputs[input];
    EK_TRY(ek_check_shape(view, input));
    const int ellipsis_rank = view->rank - (term->count - term->has_ellipsis);
    if (ellipsis_rank < 0 || (ellipsis_rank > 0 && !term->has_ellipsis)) {
        explain_rank(spec, view, input);
        return EK_ERROR_SHAPE;
    }
    table->ellipsis_rank = (int)ek_max(table->ellipsis_rank, ellipsis_rank);

    for (int i = 0, axis = 0; i < term->count; i++) {
        const int32_t entry = term->labels[i];
        for (int64_t label = first_label(entry, ellipsis_rank); label <= entry; label++, axis++) {
            binding *const bound = use_label(table, (int32_t)label);
            if (!join_axis(&bound->index, view, input, axis)) {
                explain_mismatch(spec, bound, inputs, input, axis);
                ek_spec_point_at(spec, term, i);
                return EK_ERROR_SHAPE;
            }
        }
    }
    return EK_OK;
}

static void keep(binding *bound, ek_contraction *contraction) {
    bound->kept = true;
    ek_contraction_keep(contraction, bound->index);
}

static ek_status keep_listed_labels(label_table *table, const ek_einsum_spec *spec,
                                    ek_contraction *contraction) {
    const ek_term *const term = &spec->output;
    if (table->ellipsis_rank > 0 && !term->has_ellipsis)
        return EK_FAIL_AT(spec, term, 0, EK_ERROR_SPEC,
                          "the output drops the ellipsis (\"...\"), which stands for %d %s: keep "
                          "it, or use labels for what is to be summed",
                          table->ellipsis_rank, table->ellipsis_rank == 1 ? "axis" : "axes");

    for (int i = 0; i < term->count; i++) {
        const int32_t entry = term->labels[i];
        for (int64_t label = first_label(entry, table->ellipsis_rank); label <= entry; label++) {
            unsigned slot;
            binding *const bound = find_label(table, (int32_t)label, &slot);
            if (!bound || bound->kept)
                return EK_FAIL_AT(spec, term, i, EK_ERROR_SPEC, "%s is in the output %s",
                                  ek_spec_label_name(spec, entry).text,
                                  bound ? "twice" : "but in no input");
            keep(bound, contraction);
        }
    }
    return EK_OK;
}

/* The ellipsis and the labels that appear once, ascending. They mostly come in that order. */
static void keep_implied_labels(label_table *table, ek_contraction *contraction) {
    binding *sorted[EK_MAX_INDICES];
    int count = 0;
    for (binding *bound = table->bindings; bound < table->bindings + table->count; bound++) {
        if (bound->repeated && bound->label >= 0)
            continue;
        int place = count++;
        for (; place > 0 && sorted[place - 1]->label > bound->label; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = bound;
    }
    for (int i = 0; i < count; i++)
        keep(sorted[i], contraction);
}

static ek_status analyse(const ek_einsum_spec *spec, const ek_view *inputs,
                         ek_contraction *contraction) {
    label_table table;
    clear_table(&table);
    for (int input = 0; input < spec->count; input++)
        EK_TRY(bind_input(&table, spec, inputs, input));

    ek_contraction_begin(contraction, &inputs[EK_A], spec->count == 2 ? &inputs[EK_B] : NULL);
    if (spec->has_output)
        EK_TRY(keep_listed_labels(&table, spec, contraction));
    else
        keep_implied_labels(&table, contraction);
    for (int i = 0; i < table.count; i++)
        if (!table.bindings[i].kept)
            ek_contraction_sum(contraction, table.bindings[i].index);
    return EK_OK;
}

static ek_status check_arguments(const void *spec, int32_t count, const ek_view *inputs) {
    EK_REQUIRE(spec);
    if (count < 1)
        return EK_FAIL(EK_ERROR_ARGUMENT, "einsum needs an input, but `count` is %d", count);
    EK_REQUIRE(inputs);
    if (count > MAX_INPUTS)
        return EK_FAIL(EK_ERROR_UNSUPPORTED,
                       "einsum takes one or two inputs, not %d: contract them in pairs", count);
    return EK_OK;
}

/* These two are not inlined, so that the terms and the labels have left the stack by the time that
 * the engine needs it. */
__attribute__((noinline)) static ek_status
analyse_text(const char *text, int32_t count, const ek_view *inputs, ek_contraction *contraction) {
    ek_term terms[MAX_INPUTS];
    ek_einsum_spec spec;
    EK_TRY(check_arguments(text, count, inputs));
    EK_TRY(ek_spec_from_text(text, count, terms, &spec));
    return analyse(&spec, inputs, contraction);
}

__attribute__((noinline)) static ek_status analyse_labels(const ek_label_spec *labels,
                                                          int32_t count, const ek_view *inputs,
                                                          ek_contraction *contraction) {
    ek_term terms[MAX_INPUTS];
    ek_einsum_spec spec;
    EK_TRY(check_arguments(labels, count, inputs));
    EK_TRY(ek_spec_from_labels(labels, count, terms, &spec));
    return analyse(&spec, inputs, contraction);
}

ek_status ek_einsum(const char *spec, int32_t count, const ek_view *inputs, const ek_view *output,
                    const ek_options *options) {
    ek_contraction contraction;
    EK_TRY(analyse_text(spec, count, inputs, &contraction));
    return ek_contraction_run(&contraction, output, options);
}

ek_status ek_einsum_plan(const char *spec, int32_t count, const ek_view *inputs,
                         const ek_view *output, const ek_options *options, ek_plan **plan) {
    ek_contraction contraction;
    EK_TRY(analyse_text(spec, count, inputs, &contraction));
    return ek_contraction_plan(&contraction, output, options, plan);
}

ek_status ek_einsum_shape(const char *spec, int32_t count, const ek_view *inputs,
                          ek_shape *result) {
    ek_contraction contraction;
    EK_TRY(analyse_text(spec, count, inputs, &contraction));
    return ek_contraction_shape(&contraction, result);
}

ek_status ek_einsum_labels(const ek_label_spec *spec, int32_t count, const ek_view *inputs,
                           const ek_view *output, const ek_options *options) {
    ek_contraction contraction;
    EK_TRY(analyse_labels(spec, count, inputs, &contraction));
    return ek_contraction_run(&contraction, output, options);
}

ek_status ek_einsum_labels_plan(const ek_label_spec *spec, int32_t count, const ek_view *inputs,
                                const ek_view *output, const ek_options *options, ek_plan **plan) {
    ek_contraction contraction;
    EK_TRY(analyse_labels(spec, count, inputs, &contraction));
    return ek_contraction_plan(&contraction, output, options, plan);
}

ek_status ek_einsum_labels_shape(const ek_label_spec *spec, int32_t count, const ek_view *inputs,
                                 ek_shape *result) {
    ek_contraction contraction;
    EK_TRY(analyse_labels(spec, count, inputs, &contraction));
    return ek_contraction_shape(&contraction, result);
}
