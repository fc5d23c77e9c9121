/* Locating the buffers of a run, and finding its scratch memory. */
#include "runtime/script/frame.h"

/* The bytes to skip from the start of the scratch memory to the intermediates. */
static int64_t padding_of(const ek_run *run) {
    const ek_device *const device = &run->engine->device;
    const uintptr_t address =
        (device->space ? 0 : (uintptr_t)run->scratch.buffer) + (uintptr_t)run->scratch.offset;
    return (int64_t)(-address & (uintptr_t)(ek_scratch_alignment(device) - 1));
}

static int64_t offset_at(const ek_loop_nest *loop, const int64_t *position,
                         const int64_t *strides) {
    int64_t offset = 0;
    for (int axis = 0; strides && axis < loop->axis_count; axis++)
        offset += position[axis] * strides[axis];
    return offset;
}

static inline ek_slot locate(const ek_run *run, ek_buffer_ref ref) {
    for (; run->loop && ref.buffer->slot >= 0; run = run->outer) {
        const ek_loop_input *const input = &run->loop->inputs[ref.buffer->slot];
        ref.buffer = input->ref.buffer;
        ref.offset += input->ref.offset + offset_at(run->loop, run->position, input->strides);
    }
    const int64_t number = ref.buffer->slot;
    ek_slot slot;
    if (number == EK_INTERMEDIATE)
        slot = (ek_slot){.data = run->scratch.buffer,
                         .offset = run->scratch.offset + padding_of(run) + ref.buffer->offset};
    else if (number == EK_OUTPUT_SLOT)
        slot = run->output;
    else
        slot = run->inputs ? run->inputs[number] : (ek_slot){.data = (void *)run->pointers[number]};
    slot.offset += ref.offset;
    if (!run->engine->device.space && !slot.is_unbound) {
        slot.data = ek_advance(slot.data, slot.offset);
        slot.offset = 0;
    }
    return slot;
}

ek_slot ek_locate(const ek_run *run, ek_buffer_ref ref) {
    return ref.buffer ? locate(run, ref) : (ek_slot){0};
}

bool ek_call_of(const ek_run *run, const ek_step *step, ek_call *call) {
    const bool is_scaled = run->is_scaled && ek_writes_output(step);
    *call = is_scaled ? *run->call : ek_plain_call(step->accumulator);
    if (step->adds) {
        call->beta = call->alpha;
        call->beta_class = EK_BETA_ONE;
    }
    call->workspace = NULL;
    call->queue = run->call->queue;
    call->is_awaited = run->call->is_awaited;
    call->is_on_one_thread = run->call->is_on_one_thread;
    call->keeps_to_workspace = run->call->keeps_to_workspace;
    call->thread = run->call->thread;
    bool is_bound = true;
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const ek_buffer_ref ref = step->operands[operand];
        const ek_slot slot = ref.buffer ? locate(run, ref) : (ek_slot){0};
        call->data[operand] = slot.data;
        call->offset[operand] = slot.offset;
        is_bound &= !slot.is_unbound;
    }
    return is_bound;
}

ek_region ek_spare_scratch(const ek_script *script, const ek_run *run) {
    const int64_t taken =
        script->intermediate_bytes > 0 ? padding_of(run) + script->intermediate_bytes : 0;
    return (ek_region){run->scratch.buffer, run->scratch.offset + taken,
                       ek_max(run->scratch.bytes - taken, 0)};
}

ek_status ek_borrow(ek_engine *engine, void *queue, int64_t bytes, ek_borrowed *borrowed) {
    *borrowed = (ek_borrowed){.region.bytes = bytes};
    if (engine->device.space)
        return ek_space_allocate(engine->device.space, queue, bytes, NULL,
                                 &borrowed->region.buffer);
    EK_TRY(ek_borrow_intermediates(&engine->intermediates, bytes, false, &borrowed->loan));
    borrowed->region.buffer = borrowed->loan.workspace->memory;
    return EK_OK;
}

void ek_give_back(ek_engine *engine, void *queue, ek_borrowed borrowed) {
    if (borrowed.loan.workspace)
        ek_return_intermediates(borrowed.loan);
    else if (borrowed.own.memory)
        ek_return_scratch(&engine->store, borrowed.thread, borrowed.own);
    else if (borrowed.region.buffer)
        ek_space_free(engine->device.space, queue, borrowed.region.buffer);
}

/* What threads pack is kept for the next call, however much it is; large intermediates are not. On
 * a device, a script with loops may have been made for the host, which aligns their memory less. */
ek_status ek_find_scratch(ek_engine *engine, const ek_call *call, const ek_script *script,
                          ek_region *offered, ek_borrowed *borrowed) {
    const ek_device *const device = &engine->device;
    const int64_t bytes = script->least_scratch_bytes;
    *borrowed = (ek_borrowed){.loan.lender = &engine->workspaces, .thread = call->thread};
    if (offered->bytes >= bytes)
        return EK_OK;
    if (device->space || ek_is_large(script->intermediate_bytes)) {
        const int64_t slack = script->nested_bytes > 0 ? 2 * ek_scratch_alignment(device) : 0;
        EK_TRY(ek_borrow(engine, call->queue, bytes + slack, borrowed));
    } else if (call->thread > 0) {
        borrowed->own = ek_take_scratch(&engine->store, call->thread, bytes);
        if (!borrowed->own.memory)
            return EK_OUT_OF_MEMORY("the scratch of a thread");
        borrowed->region = (ek_region){borrowed->own.memory, 0, bytes};
    } else {
        EK_TRY(ek_workspace_acquire(&engine->workspaces, (size_t)bytes, &borrowed->loan.workspace));
        borrowed->region = (ek_region){borrowed->loan.workspace->memory, 0, bytes};
    }
    *offered = borrowed->region;
    return EK_OK;
}

void ek_begin_turn(const ek_run *outer, const ek_step *step, int64_t number, ek_region scratch,
                   ek_turn *turn) {
    const ek_loop_nest *const loop = step->loop;
    const ek_dtype widened = ek_writes_output(step) ? outer->accumulator : EK_DTYPE_AUTO;
    ek_call_of(outer, step, &turn->call);
    turn->call.progress = NULL;
    if (loop->adds || number % loop->terms != 0) {
        turn->call.beta = ek_one(widened ? widened : step->accumulator);
        turn->call.beta_class = EK_BETA_ONE;
        turn->call.factors[EK_BETA].buffer = NULL;
    }
    for (int axis = 0; axis < loop->axis_count; number /= loop->extents[axis++])
        turn->position[axis] = number % loop->extents[axis];
    ek_buffer_ref output = step->operands[EK_C];
    output.offset += offset_at(loop, turn->position, loop->output_strides);
    turn->run = (ek_run){.engine = outer->engine,
                         .outer = outer,
                         .loop = loop,
                         .position = turn->position,
                         .output = locate(outer, output),
                         .call = &turn->call,
                         .is_scaled = true,
                         .scratch = scratch,
                         .run_as_job = outer->run_as_job,
                         .context = outer->context,
                         .accumulator = widened,
                         .guard = outer->guard,
                         .is_in_guarded_step = outer->is_in_guarded_step || step->is_guarded};
}
