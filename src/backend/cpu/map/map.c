/* Cutting a map into tiles, reducing them, and sharing them among threads. */
#include "backend/cpu/map/map.h"

#include "backend/cpu/plan/schedule.h"
#include "backend/cpu/threads/parallel_for.h"
#include "backend/cpu/threads/progress.h"
#include "base/error.h"

/* A register's rows are multiples of this many elements, and so of any vector. */
enum { GRANULE = 16 };

_Static_assert((EK_MAP_INSTRUCTIONS + EK_EXTRA_REGISTERS) * GRANULE * sizeof(ek_value) <=
                   EK_REGISTER_FILE_BYTES,
               "any program has room for the smallest tile");

void ek_begin_box(ek_map_box *box, const ek_isa *isa, const ek_map_call *call) {
    const ek_program *const program = &call->map->program;
    box->isa = isa;
    box->map = call->map;
    box->rank = 0;
    for (int side = 0; side < EK_MAP_SIDES; side++) {
        box->data[side] = side < program->loads || side == EK_MAP_OUTPUT ? call->data[side] : NULL;
        box->sizes[side] = 0;
    }
    box->sizes[EK_MAP_OUTPUT] = ek_size_of(program->output_dtype);
    for (const ek_instruction *at = program->instructions;
         at < program->instructions + program->length; at++)
        if (at->code == EK_OP_LOAD || at->code == EK_OP_SUMS)
            box->sizes[at->code == EK_OP_SUMS ? EK_MAP_SUMS : at->arguments[0]] =
                ek_size_of(at->dtype);
}

/* A dimension's merit for a tile: 2 for each side that is contiguous along it, and 1 more for the
 * output, since a scatter costs more than a gather. */
static int count_contiguous(const ek_box_dimension *dimension) {
    int count = dimension->stride[EK_MAP_OUTPUT] == 1 && !dimension->is_reduced;
    for (int side = 0; side < EK_MAP_SIDES; side++)
        count += 2 * (dimension->stride[side] == 1);
    return count;
}

/* Moves to `place` the dimension, from `place` on, that most sides are contiguous along. A
 * dimension of at least `long_extent` is preferred to any shorter one. */
static void bring_forward(ek_map_box *box, int place, int64_t long_extent) {
    int best = place, most = -1;
    for (int d = place; d < box->rank; d++) {
        const ek_box_dimension *const dimension = &box->dimensions[d];
        const int merit =
            count_contiguous(dimension) + 4 * EK_MAP_SIDES * (dimension->extent >= long_extent);
        best = merit > most ? d : best;
        most = merit > most ? merit : most;
    }
    const ek_box_dimension chosen = box->dimensions[best];
    for (; best > place; best--)
        box->dimensions[best] = box->dimensions[best - 1];
    box->dimensions[place] = chosen;
}

void ek_cut_into_tiles(ek_map_box *box, int64_t bytes) {
    while (box->rank < 2)
        box->dimensions[box->rank++] = (ek_box_dimension){.extent = 1};
    bring_forward(box, 0, box->isa->vector_bytes / box->map->widest_bytes);
    bring_forward(box, 1, 2);
    const int registers = box->map->register_count +
                          (box->map->program.reduction ? EK_EXTRA_REGISTERS : EK_TOTAL_REGISTERS);
    const int64_t room = ek_max(bytes / (registers * box->map->widest_bytes) & -GRANULE, GRANULE);
    ek_box_dimension *const columns = &box->dimensions[0], *const rows = &box->dimensions[1];
    bool transposes = false;
    for (int side = 0; side < EK_MAP_SIDES; side++)
        transposes |= rows->stride[side] == 1 && columns->stride[side] != 0;
    const int64_t widest = room / (transposes ? ek_min(rows->extent, GRANULE) : 1);
    columns->tile = ek_even_chunk(columns->extent, ek_max(widest & -GRANULE, GRANULE), GRANULE);
    rows->tile = room / ek_round_up(columns->tile, GRANULE);
    rows->tile = ek_min(transposes ? ek_power_below(rows->tile) : rows->tile, rows->extent);
    box->output_tiles = box->reduced_tiles = 1;
    for (int d = 0; d < box->rank; d++) {
        ek_box_dimension *const dimension = &box->dimensions[d];
        dimension->tile = d < 2 ? dimension->tile : 1;
        dimension->tiles = ek_divide_up(dimension->extent, dimension->tile);
        *(dimension->is_reduced ? &box->reduced_tiles : &box->output_tiles) *= dimension->tiles;
    }
}

/* Moves a tile to position `number` among the tiles of the reduced dimensions, or of the
 * output's. */
static void locate(const ek_map_box *box, bool is_reduced, int64_t number, ek_tile *tile) {
    for (int d = 0; d < box->rank; d++) {
        const ek_box_dimension *const dimension = &box->dimensions[d];
        if (dimension->is_reduced != is_reduced)
            continue;
        const int64_t rest = number < dimension->tiles ? 0 : number / dimension->tiles;
        const int64_t begin = (number - rest * dimension->tiles) * dimension->tile;
        number = rest;
        if (d < 2)
            *(d ? &tile->rows : &tile->columns) =
                ek_min(dimension->tile, dimension->extent - begin);
        for (int side = 0; side < EK_MAP_SIDES && begin; side++)
            if (tile->data[side])
                tile->data[side] += begin * dimension->stride[side] * box->sizes[side];
    }
}

/* A tile of the output, as far as it has been reduced. */
typedef struct {
    ek_sheet sheet;
    int64_t terms;
} total;

/* Joins the task's first argument to a total: as one term, or as one for each of its rows. */
static void join(const ek_elementwise *kernels, ek_sheet_task task, bool by_rows, total *into) {
    ek_sheet terms = task.arguments[0];
    const int64_t count = by_rows ? task.rows : 1;
    task.result = into->sheet;
    task.result.row_bytes = by_rows ? 0 : task.result.row_bytes;
    if (into->terms == 0) {
        ek_sheet_task first = task;
        first.code = EK_OP_CAST;
        first.rows = by_rows ? 1 : task.rows;
        kernels->apply(&first);
        task.rows -= first.rows;
        terms.data += task.rows ? terms.row_bytes : 0;
    }
    task.arguments[0] = task.result;
    task.arguments[1] = terms;
    if (task.rows > 0)
        kernels->apply(&task);
    into->terms += count;
}

/* After this many terms, the running total is added to a second total and starts afresh. Summing in
 * two levels keeps the rounding error small. */
enum { MOST_TERMS = 256 };

/* A tile takes about a microsecond, which is too short to report by itself. */
enum { TILES_PER_REPORT = 32 };

/* The tiles that one thread has interpreted. */
typedef struct {
    ek_reporter reporter;
    int64_t tiles;
} tally;

/* Counts a tile as done. `done` is NULL if there is no progress callback. Returns false if the run
 * should stop. */
static bool count_tile(tally *done) {
    return !done || ++done->tiles % TILES_PER_REPORT != 0 ||
           ek_report(&done->reporter, TILES_PER_REPORT);
}

/* Makes one tile of the output from a part of its terms. Returns false if the run should stop. */
static bool reduce(const ek_map_box *box, ek_interpreter *interpreter, const ek_tile *corner,
                   int64_t part, tally *done) {
    const ek_map *const map = box->map;
    const ek_dtype dtype = ek_result_dtype(&map->program);
    const ek_elementwise *const kernels = box->isa->elementwise[dtype];
    const ek_box_dimension *const columns = &box->dimensions[0], *const rows = &box->dimensions[1];
    const int extra = map->register_count;
    total near = {ek_register(interpreter, extra + EK_TOTAL_REGISTERS, dtype), 0},
          far = {ek_register(interpreter, extra + EK_TOTAL_REGISTERS + 1, dtype), 0};
    ek_sheet_task task = {.code = map->program.reduction, .is_signed = ek_is_signed_integer(dtype)};
    const int64_t end = ek_share_begin(box->reduced_tiles, map->parts, part + 1);
    for (int64_t at = ek_share_begin(box->reduced_tiles, map->parts, part); at < end; at++) {
        ek_tile tile = *corner;
        locate(box, true, at, &tile);
        task.arguments[0] = ek_interpret(interpreter, &tile);
        task.rows = tile.rows;
        task.columns = tile.columns;
        for (int d = 0; d < 2 && box->dimensions[d].is_reduced; d++) {
            task.result = ek_register(interpreter, extra + EK_SPARE_REGISTER, dtype);
            kernels->fold(&task);
            task.arguments[0] = task.result;
            task.columns = task.rows;
            task.rows = 1;
        }
        join(kernels, task, rows->is_reduced, &near);
        task.rows = rows->is_reduced ? 1 : task.rows;
        if (near.terms >= MOST_TERMS || (at + 1 == end && far.terms > 0)) {
            task.arguments[0] = near.sheet;
            join(kernels, task, false, &far);
            near.terms = 0;
        }
        if (!count_tile(done))
            return false;
    }
    ek_store_sheet(
        interpreter, far.terms ? far.sheet : near.sheet,
        corner->data[EK_MAP_OUTPUT] + part * map->part_stride * box->sizes[EK_MAP_OUTPUT],
        (ek_plane){task.rows, task.columns, .to_row = rows->stride[EK_MAP_OUTPUT],
                   .to_column = (columns->is_reduced ? rows : columns)->stride[EK_MAP_OUTPUT]});
    return true;
}

/* Makes the tiles [begin, end) of the output, which are numbered part by part. */
static void run_tiles(const ek_map_box *box, int64_t begin, int64_t end, tally *done) {
    ek_interpreter interpreter;
    interpreter.isa = box->isa;
    interpreter.map = box->map;
    interpreter.column_strides = box->dimensions[0].stride;
    interpreter.row_strides = box->dimensions[1].stride;
    interpreter.pitch = ek_round_up(box->dimensions[0].tile, GRANULE);
    interpreter.register_bytes =
        interpreter.pitch * box->dimensions[1].tile * box->map->widest_bytes;
    for (int64_t number = begin; number < end; number++) {
        const int64_t part = number < box->output_tiles ? 0 : number / box->output_tiles;
        ek_tile tile = {0};
        for (int side = 0; side < EK_MAP_SIDES; side++)
            tile.data[side] = box->data[side];
        locate(box, false, number - part * box->output_tiles, &tile);
        const bool reduces = box->map->program.reduction;
        if (!reduces)
            ek_interpret_and_store(&interpreter, &tile);
        if (reduces ? !reduce(box, &interpreter, &tile, part, done) : !count_tile(done))
            return;
    }
}

void ek_run_box(const ek_map_box *box) {
    run_tiles(box, 0, box->output_tiles, NULL);
}

static void cut_whole_map(const ek_device *device, const ek_map_call *call, ek_map_box *box) {
    ek_begin_box(box, ek_isa_of(device), call);
    for (; box->rank < call->map->rank; box->rank++) {
        const ek_map_dimension *const given = &call->map->dimensions[box->rank];
        ek_box_dimension *const dimension = &box->dimensions[box->rank];
        *dimension =
            (ek_box_dimension){given->extent, .is_reduced = box->rank >= call->map->output_rank};
        for (int side = 0; side < EK_MAP_OPERANDS; side++)
            dimension->stride[side] = given->stride[side];
    }
    ek_cut_into_tiles(box, ek_size_value(&device->sizes, CPU_MAP_BYTES));
}

/* Each part writes the whole output, so beyond cpu.split.parts tasks it has to have many tiles. */
int64_t ek_cpu_count_parts(const ek_device *device, const ek_map *map) {
    enum { MANY_TILES = 128 };
    ek_map_box box;
    cut_whole_map(device, &(ek_map_call){.map = map}, &box);
    const int64_t depth = ek_map_volume(map, map->output_rank, map->rank);
    const int64_t tasks = ek_size_value(&device->sizes, CPU_SPLIT_PARTS);
    const int64_t short_parts = ek_min(ek_min(tasks / box.output_tiles, box.reduced_tiles),
                                       depth / ek_size_value(&device->sizes, CPU_SPLIT_MIN_DEPTH));
    const int64_t long_parts =
        ek_min(16 * tasks / box.output_tiles, box.reduced_tiles / MANY_TILES);
    return ek_power_below(ek_max(ek_max(short_parts, long_parts), 1));
}

/* Work in cycles, comparable with ek_estimate_work()'s:
 *
 *     points / lanes * (2 + the sum of the instructions' costs)
 *
 * An instruction costs 16 for each lane if it is power, log, sqrt, sin or cos; 16 if it is exp,
 * tanh, erf, GELU or SiLU; and otherwise 2. */
static int64_t estimate_work(const ek_map_box *box) {
    const ek_program *const program = &box->map->program;
    const int64_t lanes = box->isa->vector_bytes / box->map->widest_bytes;
    int64_t for_a_vector = 2;
    for (int i = 0; i < program->length; i++) {
        const int code = program->instructions[i].code;
        const bool calls_libm = code == EK_OP_POWER || (code >= EK_OP_LOG && code <= EK_OP_COS);
        for_a_vector += calls_libm ? 16 * lanes : code >= EK_OP_EXP && code < EK_OP_ADD ? 16 : 2;
    }
    return ek_saturating_multiply(ek_map_volume(box->map, 0, box->map->rank) / lanes, for_a_vector);
}

/* The output's tiles are cut into shares. A long map has many more shares than threads, so that the
 * threads finish together, and the one that reports the progress does not fall silent while the
 * others work on. */
typedef struct {
    const ek_device *device;
    ek_map_box box;
    int64_t work, tiles, shares;
    ek_progress progress; /* in tiles that are interpreted */
} shared_run;

static void run_shares(void *argument, ek_hand *hand) {
    shared_run *const run = argument;
    tally done = {ek_begin_reporting(&run->progress, run->device, run->work, hand->thread), 0};
    for (int64_t share; !run->progress.is_cancelled && ek_take_task(hand, &share);)
        run_tiles(&run->box, ek_share_begin(run->tiles, run->shares, share),
                  ek_share_begin(run->tiles, run->shares, share + 1),
                  run->progress.callback ? &done : NULL);
}

ek_status ek_cpu_run_map(const ek_device *device, const ek_map_call *call) {
    shared_run run;
    run.device = device;
    cut_whole_map(device, call, &run.box);
    run.work = estimate_work(&run.box);
    run.tiles = run.box.output_tiles * call->map->parts;
    const int64_t threads =
        ek_min(ek_count_threads(&(ek_planner){&device->sizes, run.box.isa, NULL}, run.work,
                                call->is_on_one_thread ? 1 : device->threads),
               run.tiles);
    const int64_t rounds = run.work / ek_size_value(&device->sizes, CPU_PROGRESS_WORK) / threads;
    run.shares = ek_min(threads * ek_max(rounds, 1), run.tiles);
    run.progress = (ek_progress){call->progress, call->progress_data,
                                 .volume = run.box.output_tiles * run.box.reduced_tiles};
    ek_deal(device, (ek_dealing){run.shares, (int32_t)threads, 0}, run_shares, &run);
    return run.progress.is_cancelled ? EK_CANCEL() : EK_OK;
}
