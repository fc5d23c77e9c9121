/* Copying an operand one contiguous run at a time. */
#include "runtime/memory/scatter.h"

#include "base/dtype.h"
#include "base/error.h"

#include <einkern/view.h>

#include <string.h>

/* One run: where it starts on each side, in bytes from the start of the span. */
typedef struct {
    int64_t from, to, bytes;
} run;

static ek_status copy_run(const char *from, const ek_laid_out *to, run part) {
    const ek_region target = {to->span.buffer, to->span.offset + part.to, part.bytes};
    if (to->space)
        return ek_space_upload(to->space, to->space->queue, target, from + part.from);
    memcpy((char *)target.buffer + target.offset, from + part.from, (size_t)part.bytes);
    return EK_OK;
}

/* The bytes from the start of an operand's span to the element at these positions. */
static int64_t offset_of(const ek_problem *problem, int operand, const int64_t *positions) {
    int64_t elements = 0;
    for (const ek_dimension *at = problem->dimensions; at < problem->dimensions + problem->rank;
         at++, positions++)
        elements +=
            at->stride[operand] * (*positions - (at->stride[operand] < 0) * (at->extent - 1));
    return elements * ek_size_of(problem->dtype[operand]);
}

/* Copies the line along the dimension `inner` that goes through `positions`. */
static ek_status copy_line(int operand, const ek_problem *layout, const char *from,
                           const ek_laid_out *to, int inner, int64_t *positions) {
    const ek_problem *const problem = to->problem;
    int64_t begin = 0, end = problem->dimensions[inner].extent;
    if (ek_has_structure(problem, operand)) { /* dimension 0 is its rows, and 1 its columns */
        const int64_t diagonal = positions[!inner];
        if (problem->structure.is_upper == (inner == 1))
            begin = diagonal;
        else
            end = diagonal + 1;
    }
    const int64_t size = ek_size_of(problem->dtype[operand]);
    const int64_t from_step = layout->dimensions[inner].stride[operand] * size,
                  to_step = problem->dimensions[inner].stride[operand] * size;
    const int64_t length = from_step == size && to_step == size ? end - begin : 1;
    positions[inner] = begin;
    run part = {offset_of(layout, operand, positions), offset_of(problem, operand, positions),
                length * size};
    for (int64_t at = begin; at < end; at += length, part.from += from_step, part.to += to_step)
        EK_TRY(copy_run(from, to, part));
    return EK_OK;
}

static ek_status scatter_from_host(int operand, const ek_problem *layout, const char *from,
                                   const ek_laid_out *to) {
    uint8_t order[EK_MAX_DIMENSIONS];
    const int rank = ek_problem_memory_order(to->problem, operand, order);
    if (ek_fills_span(to->problem, operand) || rank == 0)
        return copy_run(from, to, (run){.bytes = to->span.bytes});
    int64_t positions[EK_MAX_DIMENSIONS] = {0};
    for (int carried = 0; carried < rank;) {
        EK_TRY(copy_line(operand, layout, from, to, order[0], positions));
        for (carried = 1; carried < rank; positions[order[carried++]] = 0)
            if (++positions[order[carried]] < layout->dimensions[order[carried]].extent)
                break;
    }
    return EK_OK;
}

ek_status ek_scatter(int operand, ek_laid_out from, void *from_queue, ek_laid_out to) {
    if (!from.space)
        return scatter_from_host(operand, from.problem,
                                 (const char *)from.span.buffer + from.span.offset, &to);
    void *on_host;
    EK_TRY(ek_allocate((size_t)from.span.bytes, &on_host));
    ek_status status = ek_space_download(from.space, from_queue, on_host, from.span);
    if (status == EK_OK)
        status = scatter_from_host(operand, from.problem, on_host, &to);
    ek_free(on_host);
    return status;
}
