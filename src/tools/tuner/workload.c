/* Reading a workload: from the rows of a table to the problems that the tuner measures. */
#include "tools/tuner/workload.h"

#include "base/hash.h"
#include "base/text.h"
#include "problem/routine.h"
#include "runtime/memory/placement.h"
#include "runtime/options.h"
#include "runtime/plan/listing.h"
#include "runtime/record.h"
#include "tools/tuner/table.h"

#include <einkern/contract.h>

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* The workload if none is given. Each row stands for a bucket, and has enough calls to take about
 * as long as any other. */
static const char sweep[] = "name spec sizes calls\n"
                            "square-96 ij,jk i=96,j=96,k=96 1200\n"
                            "square-192 ij,jk i=192,j=192,k=192 150\n"
                            "square-256 ij,jk i=250,j=250,k=250 70\n"
                            "square-384 ij,jk i=360,j=360,k=360 24\n"
                            "square-512 ij,jk i=500,j=500,k=500 9\n"
                            "square-768 ij,jk i=720,j=720,k=720 3\n"
                            "square-1024 ij,jk i=1000,j=1000,k=1000 1\n"
                            "transposed-a ji,jk i=500,j=500,k=500 9\n"
                            "transposed-b ij,kj i=500,j=500,k=500 9\n"
                            "few-rows ij,jk i=8,j=1000,k=3000 20\n"
                            "few-columns ij,jk i=3000,j=1000,k=8 20\n"
                            "short-sum ij,jk i=1500,j=30,k=1500 10\n"
                            "long-sum ji,jk i=30,j=60000,k=30 15\n"
                            "matrix-vector ij,j i=2000,j=2000 20\n"
                            "vector-matrix i,ij i=2000,j=2000 20\n"
                            "tiny-batch bij,bjk->bik b=20000,i=4,j=4,k=4 50\n"
                            "small-batch bij,bjk->bik b=250,i=30,j=30,k=30 80\n"
                            "permute abc->cab a=120,b=120,c=120 10\n"
                            "tensor aebf,dfce->abcd a=24,b=24,c=24,d=24,e=24,f=24 5\n";

enum { MOST_INPUTS = 128, SLOTS = 1 << 12 };

typedef struct seen {
    struct seen *next;
    ek_case found;
} seen;

typedef struct {
    ek_context *context;
    ek_arena *arena;
    ek_workload *workload;
    ek_case **end;
    ek_dtype dtype;
    const char *suffix; /* of the names */
    ek_table table;
    seen *slots[SLOTS];
    ek_shape shapes[MOST_INPUTS]; /* of the row at hand, which are too large for the stack */
    ek_view views[MOST_INPUTS];
} reader;

/* Packed weights get the layout that this device wants, whichever recorded them. */
static ek_status repack(const ek_device *device, ek_problem *problem) {
    if (ek_role_rank(problem, EK_N) != 1 || ek_role_rank(problem, EK_K) != 1)
        return EK_FAIL(EK_ERROR_FILE, "packed weights need one dimension each of n and k");
    ek_dimension *const n = &problem->dimensions[ek_role_begin(problem, EK_N)], *const k = n + 1;
    EK_TRY(ek_check_built(ek_problem_dtypes(problem)));
    const ek_backend *const backend = device->backend;
    problem->is_prepacked = backend->weights_format != NULL;
    const ek_format format =
        problem->is_prepacked ? backend->weights_format(device, problem->dtype[EK_B],
                                                        problem->dtype[EK_A], problem->accumulator)
                              : (ek_format){0};
    for (ek_dimension *at = problem->dimensions; at < n; at++)
        if (at->stride[EK_B])
            return EK_FAIL(EK_ERROR_FILE, "packed weights are one matrix, and have no batch");
    n->stride[EK_B] = problem->is_prepacked ? ek_round_up(k->extent, format.group) : 1;
    k->stride[EK_B] = problem->is_prepacked ? format.width : n->extent;
    problem->offset[EK_B] = 0;
    return EK_OK;
}

/* Adds a case, or adds the row's calls to an earlier case of the same problem. `problem` is NULL
 * for a row that has no sizes to tune. */
static ek_status add_case(reader *state, const char *name, const ek_problem *problem) {
    int64_t calls = 1;
    if (ek_cell(&state->table, "calls"))
        EK_TRY(ek_count_cell(&state->table, "calls", INT64_MAX, &calls));
    const size_t size = problem ? ek_problem_size(problem) : 0;
    seen **const slot = &state->slots[ek_mix_bytes(0, problem, size) % SLOTS], *entry;
    for (entry = problem ? *slot : NULL; entry; entry = entry->next)
        if (entry->found.problem && memcmp(entry->found.problem, problem, size) == 0) {
            entry->found.calls = ek_saturating_add(entry->found.calls, calls);
            return EK_OK;
        }
    ek_problem *kept = NULL;
    char *title;
    EK_TAKE(state->arena, entry, 1);
    EK_TAKE(state->arena, title, strlen(name) + strlen(state->suffix) + 1);
    stpcpy(stpcpy(title, name), state->suffix);
    if (problem) {
        EK_TAKE(state->arena, kept, 1);
        memcpy(kept, problem, size);
    }
    *entry = (seen){*slot,
                    {.name = title,
                     .problem = kept,
                     .calls = calls,
                     .obstacle = problem ? "no time was left" : "it has no sizes to tune"}};
    *slot = entry;
    *state->end = &entry->found;
    state->end = &entry->found.next;
    state->workload->count++;
    return EK_OK;
}

static ek_status read_recorded(reader *state) {
    static const char *const columns[EK_ROW_FIELDS] = {"work", "types", "traits", "dimensions"};
    const char *fields[EK_ROW_FIELDS];
    ek_problem problem;
    for (int i = 0; i < EK_ROW_FIELDS; i++)
        EK_TRY(ek_filled_cell(&state->table, columns[i], &fields[i]));
    EK_TRY(ek_read_row(fields, &problem));
    const ek_options options = {.accumulator = problem.accumulator,
                                .beta = ek_integer(problem.beta_class)};
    EK_TRY(ek_read_options(&options, problem.dtype, &problem.accumulator, &(ek_call){0}));
    if (problem.is_prepacked)
        EK_TRY(repack(&ek_main_engine(state->context)->device, &problem));
    char title[EK_TITLE_CAPACITY];
    ek_write_title(&problem, false, title);
    return add_case(state, title, &problem);
}

static ek_status read_extents(const char *sizes, int64_t extents[UCHAR_MAX + 1]) {
    while (ek_has_assignment(&sizes)) {
        ek_assignment size;
        EK_TRY(ek_read_assignment(&sizes, &size));
        int64_t *const extent = &extents[(unsigned char)*size.name];
        if (size.name[1] || *extent || !ek_parse_whole_number(size.value, extent) || *extent < 1)
            return EK_FAIL(EK_ERROR_FILE,
                           "expected each label once, with an extent from 1 up, but found %s=%s",
                           size.name, size.value);
    }
    return EK_OK;
}

static ek_status shape_inputs(const char *spec, const int64_t *extents, ek_dtype dtype,
                              ek_shape *shapes, ek_view *views, int *count) {
    *shapes = (ek_shape){0};
    *count = 1;
    for (const unsigned char *at = (const unsigned char *)spec; *at && *at != '-'; at++) {
        ek_shape *const shape = &shapes[*count - 1];
        if ((*at == ',' && *count == MOST_INPUTS) || (isalpha(*at) && shape->rank == EK_MAX_RANK))
            return EK_FAIL(EK_ERROR_FILE, "a spec has at most %d inputs, of rank %d", MOST_INPUTS,
                           EK_MAX_RANK);
        if (*at == '.' || (isalpha(*at) && !extents[*at]))
            return EK_FAIL(EK_ERROR_FILE, "the sizes have no extent for '%c'", *at);
        if (*at == ',')
            shapes[(*count)++].rank = 0;
        else if (isalpha(*at))
            shape->extents[shape->rank++] = extents[*at];
    }
    for (int input = 0; input < *count; input++)
        views[input] = ek_dense(NULL, dtype, shapes[input].rank, shapes[input].extents);
    return EK_OK;
}

static ek_status add_steps(reader *state, const char *name, const ek_plan *plan) {
    if (!plan->listing)
        return add_case(state, name, plan->problem);
    for (int i = 0; i < plan->listing->script.step_count; i++) {
        char title[EK_TITLE_CAPACITY];
        snprintf(title, sizeof title, "%.200s, step %d", name, i + 1);
        EK_TRY(add_case(state, title, plan->listing->steps[i].plan->problem));
    }
    return EK_OK;
}

static ek_status read_einsum(reader *state) {
    const char *spec, *sizes, *type = ek_cell(&state->table, "dtype"),
                              *name = ek_cell(&state->table, "name");
    int64_t extents[UCHAR_MAX + 1] = {0};
    ek_dtype dtype = state->dtype;
    ek_shape result;
    ek_view *const views = state->views;
    int count;
    ek_plan *plan;
    EK_TRY(ek_filled_cell(&state->table, "spec", &spec));
    EK_TRY(ek_filled_cell(&state->table, "sizes", &sizes));
    if (type && *type)
        EK_TRY(ek_dtype_from_name(type, &dtype));
    EK_TRY(read_extents(sizes, extents));
    EK_TRY(shape_inputs(spec, extents, dtype, state->shapes, views, &count));
    EK_TRY(ek_einsum_shape(spec, count, views, &result));
    const ek_view output = ek_dense(NULL, dtype, result.rank, result.extents);
    EK_TRY(ek_einsum_plan(spec, count, views, &output, &(ek_options){.context = state->context},
                          &plan));
    const ek_status status = add_steps(state, name && *name ? name : spec, plan);
    ek_plan_destroy(plan);
    return status;
}

/* Reads a transposition, written as a letter of the BLAS or as CBLAS names it. An empty cell is N,
 * like a missing column. */
static ek_status read_transpose(const ek_table *table, const char *column, bool *turns) {
    const char *const cell = ek_cell(table, column);
    char word[32];
    snprintf(word, sizeof word, "%s", cell && *cell ? cell : "n");
    ek_lower_case(word, sizeof word);
    const char *const bare = word + (strncmp(word, "cblas", 5) == 0 ? 5 : 0);
    *turns = ek_is_listed("t,c,trans,conjtrans,transpose,true", bare);
    if (!*turns && !ek_is_listed("n,notrans,false", bare))
        return EK_FAIL(EK_ERROR_FILE, "%s must be N, T or C, but is '%.64s'", column, cell);
    return EK_OK;
}

/* A routine's plain name from any of its symbols: dgemm from cblas_dgemm, dgemm_, dgemm_64_ or
 * cblas_dgemm64_. */
static void name_routine(const char *symbol, char *name, size_t capacity) {
    snprintf(name, capacity, "%s", symbol + (strncasecmp(symbol, "cblas_", 6) == 0 ? 6 : 0));
    ek_lower_case(name, capacity);
    size_t length = strlen(name);
    while (length > 0 && strchr("_64", name[length - 1]))
        length--;
    if (ek_is_listed("_,_64,_64_,64_", name + length))
        name[length] = '\0';
}

/* Reads m, n and k. In a column that the routine does not use, a cell that is no extent counts as
 * 1. */
static ek_status read_routine_extents(const ek_table *table, const char *kind, int64_t extents[3]) {
    static const char *const columns[] = {"m", "n", "k"};
    const char *const needed = strcmp(kind, "gemm") == 0         ? "m,n,k"
                               : strcmp(kind, "syrk") == 0       ? "m,k"
                               : ek_is_listed("gemv,trsm", kind) ? "m,n"
                                                                 : "";
    for (int i = 0; i < EK_COUNT_OF(columns); i++) {
        const ek_status status = ek_count_cell(table, columns[i], INT32_MAX, &extents[i]);
        if (status != EK_OK && ek_is_listed(needed, columns[i]))
            return status;
        extents[i] = status == EK_OK ? extents[i] : 1;
    }
    return EK_OK;
}

/* op(A), of a row-major A. */
static ek_matrix matrix_of(bool turns, int64_t rows, int64_t columns) {
    return (ek_matrix){rows, columns, turns ? 1 : columns, turns ? rows : 1};
}

/* The sizes mean what they do in the benchmarks: syrk makes m by m from m by k, gemv's matrix is m
 * by n, and trsm solves with a lower m by m from the left. */
static ek_status read_routine(reader *state) {
    const ek_table *const table = &state->table;
    const char *routine;
    char name[EK_TITLE_CAPACITY], kind[16];
    int64_t extents[3];
    bool turns[2];
    EK_TRY(ek_filled_cell(table, "routine", &routine));
    name_routine(routine, kind, sizeof kind);
    const char *const prefixes = "sdcz", *const prefix = strchr(prefixes, *kind);
    if (!*kind || !prefix ||
        !ek_is_listed("gemm,gemv,syrk,trsm,dot,axpy,nrm2,asum,getrf,potrf", kind + 1))
        return EK_FAIL(
            EK_ERROR_FILE,
            "'%.64s' is not s, d, c or z and then gemm, gemv, syrk, trsm, dot, axpy, nrm2, asum, "
            "getrf or potrf",
            routine);
    EK_TRY(read_routine_extents(table, kind + 1, extents));
    /* A bad cell is an error only under a transposition that the routine has. */
    const ek_status transa = read_transpose(table, "transa", &turns[0]);
    EK_TRY(ek_is_listed("gemm,gemv,syrk,trsm", kind + 1) ? transa : EK_OK);
    const ek_status transb = read_transpose(table, "transb", &turns[1]);
    EK_TRY(strcmp(kind + 1, "gemm") == 0 ? transb : EK_OK);
    const int64_t m = extents[0], n = extents[1], k = extents[2];
    snprintf(name, sizeof name, "%s-%dx%dx%d-%c%c", kind, (int)m, (int)n, (int)k, "NT"[turns[0]],
             "NT"[turns[1]]);
    const ek_dtype dtype = (ek_dtype)(EK_F32 + (prefix - prefixes));
    const ek_matrix a = matrix_of(turns[0], m, k),
                    stored = ek_transposed_if(turns[0], matrix_of(false, m, n));
    ek_problem problem;
    if (strcmp(kind + 1, "gemm") == 0) {
        ek_problem_of_product(&problem, dtype, a, matrix_of(turns[1], k, n),
                              matrix_of(false, m, n));
    } else if (strcmp(kind + 1, "gemv") == 0) {
        ek_problem_of_product(&problem, dtype, stored, matrix_of(false, stored.columns, 1),
                              matrix_of(false, stored.rows, 1));
    } else if (strcmp(kind + 1, "syrk") == 0) {
        ek_problem_of_product(&problem, dtype, a, ek_transposed_if(true, a),
                              matrix_of(false, m, m));
        problem.structure = (ek_structure){.kind = EK_SYMMETRIC, .operand = EK_C};
    } else if (strcmp(kind + 1, "trsm") == 0) {
        ek_problem_of_triangle(&problem, dtype, EK_SOLVE, false, matrix_of(turns[0], m, m),
                               turns[0], matrix_of(false, m, n));
    } else {
        return add_case(state, name, NULL);
    }
    EK_TRY(ek_problem_settle(&problem));
    return add_case(state, name, &problem);
}

static ek_status read_rows(reader *state, const char *text) {
    static const char *const headers[] = {"work,types,traits,dimensions", "spec,sizes",
                                          "routine,m,n", "routine,m,k", NULL};
    static ek_status (*const readers[])(reader *) = {read_recorded, read_einsum, read_routine,
                                                     read_routine};
    const size_t length = strlen(EK_RECORD_MARK);
    if (strncmp(text, EK_RECORD_MARK, length) == 0 &&
        strtol(text + length, NULL, 10) != EK_RECORD_FORMAT)
        return EK_FAIL(
            EK_ERROR_FILE,
            "line 1: the record has format %ld, and this version of einkern reads format %d",
            strtol(text + length, NULL, 10), EK_RECORD_FORMAT);
    const int kind = ek_find_header(text, headers, &state->table);
    if (kind < 0)
        return EK_FAIL(EK_ERROR_FILE, "no line is a header: one has 'spec' and 'sizes', or "
                                      "'routine', 'm', 'n' and 'k', or is that of EINKERN_RECORD");
    EK_TRY(ek_check_unique(&state->table, headers[kind]));
    EK_TRY(ek_check_unique(&state->table, "calls,dtype,k,transa,transb"));
    for (bool is_at_end = false; !is_at_end;) {
        ek_status status = ek_next_row(&state->table, &is_at_end);
        if (status == EK_OK && !is_at_end)
            status = readers[kind](state);
        if (status != EK_OK)
            return EK_FAIL(status == EK_ERROR_MEMORY ? status : EK_ERROR_FILE, "line %d: %s",
                           state->table.line.number, ek_last_error());
    }
    return state->workload->count ? EK_OK : EK_FAIL(EK_ERROR_FILE, "it has a header, but no rows");
}

ek_status ek_read_workload(const char *path, ek_dtype dtype, ek_context *context, ek_arena *arena,
                           ek_workload *workload) {
    if (dtype != EK_DTYPE_AUTO && !ek_is_dtype(dtype))
        return EK_FAIL(EK_ERROR_DTYPE, "the type %d is unknown", (int)dtype);
    reader *state;
    EK_TAKE(arena, state, 1);
    *state =
        (reader){context, arena, workload, &workload->cases, dtype ? dtype : EK_F64, .suffix = ""};
    if (!path && dtype == EK_DTYPE_AUTO) {
        state->suffix = ", f64";
        EK_TRY(read_rows(state, sweep));
        state->dtype = EK_F32;
        state->suffix = ", f32";
    }
    if (!path)
        return read_rows(state, sweep);
    char *text;
    EK_TRY(ek_load_text(path, &text));
    const ek_status status = ek_blame(path, read_rows(state, text));
    free(text);
    return status;
}
