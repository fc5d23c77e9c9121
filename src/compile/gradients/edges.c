/* From a product of messages to steps. */
#include "compile/gradients/edges.h"

static ek_status new_buffer(const ek_compiled_tree *tree, ek_message *message) {
    ek_buffer_ref *const ref = &message->operand.ref;
    EK_TRY(ek_new_intermediate(tree->arena, message->bytes,
                               ek_alignment_for(message->bytes, tree->dtype), &ref->buffer));
    ref->buffer->is_shared = true;
    return EK_OK;
}

/* Gives a dense intermediate with the axes of a layout, in their order. */
static ek_status make_like(const ek_compiled_tree *tree, const ek_layout *model, ek_message *made) {
    int64_t elements;
    *made = (ek_message){.operand.dtype = tree->dtype};
    EK_TRY(ek_lay_out_densely(tree, model, &made->operand.layout, &elements));
    made->bytes = ek_saturating_multiply(elements, ek_size_of(tree->dtype));
    return EK_OK;
}

/* A sum in a type that is narrower than the intermediates' would be rounded again and again. So it
 * is made in an intermediate, which is copied in the end. */
static ek_status stand_in(const ek_compiled_tree *tree, ek_message *message) {
    const ek_operand environment = message->operand;
    ek_problem *copy;
    EK_TRY(make_like(tree, &environment.layout, message));
    EK_TRY(ek_problem_of_operands(tree, &message->operand, NULL, &environment, &copy));
    message->operand.is_conjugated = environment.is_conjugated;
    message->copy = copy;
    message->copied_to = environment.ref;
    return EK_OK;
}

ek_status ek_make_sum(const ek_compiled_tree *tree, ek_message *message) {
    ek_problem *clear;
    if (message->operand.dtype != tree->dtype)
        EK_TRY(stand_in(tree, message));
    if (!message->has_home)
        EK_TRY(new_buffer(tree, message));
    EK_TRY(ek_problem_of_operands(tree, NULL, NULL, &message->operand, &clear));
    message->has_home = true;
    message->clear = clear;
    return EK_OK;
}

static ek_status add_step(const ek_emitter *out, const ek_step *step) {
    out->cost->work += step->work * (out->loops ? (double)out->loops->nest->turns : 1);
    EK_TRY(ek_add_step(out->builder, step));
    return ek_poll_after(out->request->poll, 256);
}

ek_status ek_begin_sum(const ek_emitter *out, ek_message *message) {
    if (!message->clear)
        return EK_OK;
    const ek_step step =
        ek_product_step(message->clear, (ek_buffer_ref[]){[EK_C] = message->operand.ref});
    return add_step(out, &step);
}

ek_status ek_end_sum(const ek_emitter *out, const ek_message *message) {
    if (!message->copy)
        return EK_OK;
    const ek_step step = ek_product_step(
        message->copy, (ek_buffer_ref[]){message->operand.ref, [EK_C] = message->copied_to});
    return add_step(out, &step);
}

/* How the script that is being built refers to a message. One from outside a loop becomes an input
 * of that loop, even if the loop writes it. */
static ek_status reach(const ek_emitter *out, ek_message *message, ek_buffer_ref *ref) {
    *ref = message->operand.ref;
    if (!out->loops)
        return EK_OK;
    if (message->known_in != out->loops->nest)
        EK_TRY(ek_pass_into_loop(&out->slicing, out->loops, message->operand.cut_strides, *ref,
                                 &message->inner));
    message->known_in = out->loops->nest;
    *ref = (ek_buffer_ref){message->inner, 0};
    return EK_OK;
}

static ek_status give_buffer(const ek_emitter *out, ek_message *message) {
    EK_TRY(new_buffer(out->request->tree, message));
    message->inner = message->operand.ref.buffer;
    message->known_in = out->loops ? out->loops->nest : NULL;
    return EK_OK;
}

static ek_operand conjugated_if(bool conjugates, const ek_message *message) {
    ek_operand operand = message->operand;
    operand.is_conjugated ^= conjugates && ek_is_complex(operand.dtype);
    return operand;
}

static ek_status add_product(const ek_emitter *out, ek_message *a, ek_message *b, ek_message *c) {
    const ek_operand left = conjugated_if(c->operand.is_conjugated, a),
                     right = conjugated_if(c->operand.is_conjugated, b ? b : a);
    ek_buffer_ref refs[EK_OPERANDS] = {{0}};
    ek_problem *problem;
    EK_TRY(c->has_home ? EK_OK : give_buffer(out, c));
    EK_TRY(reach(out, a, &refs[EK_A]));
    EK_TRY(b ? reach(out, b, &refs[EK_B]) : EK_OK);
    EK_TRY(reach(out, c, &refs[EK_C]));
    EK_TRY(ek_problem_of_operands(out->request->tree, &left, b ? &right : NULL, &c->operand,
                                  &problem));
    problem->beta_class = c->clear ? EK_BETA_ONE : EK_BETA_ZERO;
    ek_step step = ek_product_step(problem, refs);
    step.adds = c->clear != NULL;
    step.is_guarded = out->request->is_guarded && c->operand.ref.buffer->slot == EK_INTERMEDIATE;
    return add_step(out, &step);
}

/* An environment is the same all along a label that only its own tensor has. So it is computed
 * without such labels, and then spread along them. */
ek_status ek_add_message(const ek_emitter *out, ek_message *a, ek_message *b, ek_message *c) {
    const ek_compiled_tree *const tree = out->request->tree;
    const ek_layout *const whole = &c->operand.layout;
    ek_layout_axis axes[EK_MAX_RANK];
    ek_layout shared = {0, axes};
    for (int i = 0; i < whole->rank; i++)
        if (tree->network->indices[whole->axes[i].index].holders > 1)
            axes[shared.rank++] = whole->axes[i];
    if (!b || shared.rank == whole->rank)
        return add_product(out, a, b, c);
    ek_message once;
    EK_TRY(make_like(tree, &shared, &once));
    EK_TRY(add_product(out, a, b, &once));
    return add_product(out, &once, NULL, c);
}
