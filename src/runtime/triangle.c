/* A triangle of any size, on any back end: halves of it, and the product that lies between them,
 * until they are as small as the back end wants. So nearly all the work is matrix products. */
#include "problem/routine.h"
#include "runtime/run.h"

#include <string.h>

/* Rows [first, first + count) of C, and as many of the triangle's rows and columns. */
typedef struct {
    int64_t first, count;
} stretch;

/* The caller's progress callback, and the elements of A that the products between halves have used:
 * of those that are finished, of the one that is running, and in the whole triangle. */
typedef struct {
    ek_progress_fn callback;
    void *data;
    double done, running, whole;
} progress;

/* Turns a product's progress into the whole triangle's. */
static bool report(void *argument, double fraction_of_product) {
    const progress *const of = argument;
    return of->callback(of->data, (of->done + fraction_of_product * of->running) / of->whole);
}

/* Moves a call's operand on by some elements. */
static void shift(const ek_engine *engine, ek_call *call, const ek_problem *problem, int operand,
                  int64_t elements) {
    ek_move_operand(engine, call, operand, elements * ek_size_of(problem->dtype[operand]));
}

static int64_t offset_of(const ek_problem *whole, int operand, stretch rows, stretch terms) {
    return whole->offset[operand] + rows.first * whole->dimensions[EK_AT_M].stride[operand] +
           terms.first * whole->dimensions[EK_AT_K].stride[operand];
}

/* C[rows] = alpha A[rows, terms] C[terms] + beta C[rows] */
static ek_status multiply(ek_engine *engine, const ek_problem *whole, ek_call call, stretch rows,
                          stretch terms) {
    const ek_dimension *const at = whole->dimensions;
    const int64_t c_row = at[EK_AT_M].stride[EK_C], c_column = at[EK_AT_N].stride[EK_C];
    ek_problem product;
    ek_problem_begin_matrices(&product, 2, whole->accumulator,
                              (ek_dimension){rows.count, {at[EK_AT_M].stride[EK_A], 0, c_row}},
                              (ek_dimension){at[EK_AT_N].extent, {0, c_column, c_column}},
                              (ek_dimension){terms.count, {at[EK_AT_K].stride[EK_A], c_row, 0}});
    product.conjugate[EK_A] = whole->conjugate[EK_A];
    product.beta_class = call.beta_class = EK_BETA_OTHER;
    EK_TRY(ek_problem_settle(&product));
    /* The offsets go in the call, so that products of one shape share a plan. */
    call.data[EK_B] = call.data[EK_C];
    call.offset[EK_B] = call.offset[EK_C];
    shift(engine, &call, &product, EK_A, offset_of(whole, EK_A, rows, terms));
    shift(engine, &call, &product, EK_B, offset_of(whole, EK_C, terms, terms));
    shift(engine, &call, &product, EK_C, offset_of(whole, EK_C, rows, terms));
    progress *const so_far = call.progress_data;
    so_far->done += so_far->running;
    so_far->running = (double)rows.count * (double)terms.count;
    return ek_finish_problem(engine, &product, &call);
}

static ek_status run_small_triangle(ek_engine *engine, const ek_problem *whole, ek_call call,
                                    stretch rows) {
    ek_problem small;
    memcpy(&small, whole, ek_problem_size(whole));
    small.dimensions[EK_AT_M].extent = small.extent[EK_M] = rows.count;
    small.dimensions[EK_AT_K].extent = small.extent[EK_K] = rows.count;
    call.progress = NULL;
    small.offset[EK_A] = small.offset[EK_C] = 0;
    shift(engine, &call, whole, EK_A, offset_of(whole, EK_A, rows, rows));
    shift(engine, &call, whole, EK_C, offset_of(whole, EK_C, rows, rows));
    return ek_finish_problem(engine, &small, &call);
}

static ek_status run_rows(ek_engine *engine, const ek_problem *whole, const ek_call *call,
                          stretch rows) {
    const ek_device *const device = &engine->device;
    const int64_t most = ek_size_value(&device->sizes, device->backend->size_index.triangle_rows);
    if (rows.count <= most)
        return run_small_triangle(engine, whole, *call, rows);

    /* The half at the triangle's tip depends on itself alone. */
    const int64_t half = ek_round_up(rows.count / 2, ek_power_below(ek_divide_up(most, 8)));
    const stretch top = {rows.first, half}, bottom = {rows.first + half, rows.count - half};
    const bool is_upper = whole->structure.is_upper;
    const stretch tip = is_upper ? bottom : top, rest = is_upper ? top : bottom;
    const ek_dtype dtype = whole->accumulator;
    ek_call step = *call;
    if (whole->work == EK_APPLY) {
        step.beta = ek_one(dtype);
        EK_TRY(run_rows(engine, whole, call, rest));
        EK_TRY(multiply(engine, whole, step, rest, tip));
        return run_rows(engine, whole, call, tip);
    }
    step.alpha = ek_minus_one(dtype);
    step.beta = call->alpha;
    EK_TRY(run_rows(engine, whole, call, tip));
    EK_TRY(multiply(engine, whole, step, rest, tip));
    step.alpha = ek_one(dtype);
    return run_rows(engine, whole, &step, rest);
}

/* An alpha that only the device knows scales C once, beforehand. */
static ek_status scale_first(ek_engine *engine, const ek_problem *problem, ek_call call) {
    ek_problem scaling = *problem;
    ek_problem_drop_product(&scaling);
    EK_TRY(ek_problem_settle(&scaling));
    call.beta = call.alpha;
    call.factors[EK_BETA] = call.factors[EK_ALPHA];
    call.factors[EK_ALPHA].buffer = NULL;
    call.beta_class = EK_BETA_OTHER;
    call.progress = NULL;
    return ek_finish_problem(engine, &scaling, &call);
}

ek_status ek_run_triangle(ek_engine *engine, const ek_problem *problem, const ek_call *call) {
    const stretch all = {0, problem->extent[EK_M]};
    progress so_far = {call->progress, call->progress_data,
                       .whole = (double)all.count * (double)all.count / 2};
    ek_call step = *call;
    if (call->factors[EK_ALPHA].buffer) {
        EK_TRY(scale_first(engine, problem, *call));
        step.alpha = ek_one(problem->accumulator);
        step.factors[EK_ALPHA].buffer = NULL;
    }
    step.progress = call->progress ? report : NULL;
    step.progress_data = &so_far;
    return run_rows(engine, problem, &step, all);
}
