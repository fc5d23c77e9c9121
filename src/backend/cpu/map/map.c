/* Cutting a map into tiles, reducing them, and sharing them among threads. */
#include "backend/cpu/map/map.h"

#include "backend/cpu/plan/schedule.h"
#include "backend/cpu/threads/parallel_for.h"
#include "backend/cpu/threads/progress.h"
#include "base/error.h"

#include <math.h>
#include <string.h>

/* A register's rows are multiples of this many elements, and so of any vector. */
enum { GRANULE = 16 };

_Static_assert((EK_MAP_INSTRUCTIONS + EK_EXTRA_REGISTERS) * GRANULE * sizeof(ek_value) <=
                   EK_REGISTER_FILE_BYTES,
               "any program has room for the smallest tile");

void ek_begin_box(ek_map_box *box, const ek_isa *isa, const ek_map_call *call) {
    box->isa = isa;
    box->map = call->map;
    box->rank = 0;
    box->data[EK_MAP_SUMS] = NULL;
    box->origin[EK_MAP_SUMS] = 0;
    for (int side = 0; side < EK_MAP_OPERANDS; side++) {
        box->data[side] = call->data[side];
        box->origin[side] = call->offset[side];
    }
}

/* A dimension's merit for a tile: 2 for each input that is contiguous along it. The output counts
 * 3, since a scatter costs more than a gather, but only 1 if it is reduced, and so seldom written.
 */
static int count_contiguous(const ek_map_box *box, const ek_box_dimension *dimension) {
    const int of_output = box->map->program.reduction ? 1 : 3;
    int count = 0;
    for (int side = 0; side < EK_MAP_SIDES; side++)
        count += dimension->stride[side] != 1 ? 0 : side == EK_MAP_OUTPUT ? of_output : 2;
    return count;
}

static void move_forward(ek_map_box *box, int from, int to) {
    const ek_box_dimension chosen = box->dimensions[from];
    for (; from > to; from--)
        box->dimensions[from] = box->dimensions[from - 1];
    box->dimensions[to] = chosen;
}

/* Moves to `place` the dimension, from `place` on, that most sides are contiguous along. A
 * dimension of at least `long_extent` is preferred to any shorter one. */
static void bring_forward(ek_map_box *box, int place, int64_t long_extent) {
    int best = place, most = -1;
    for (int d = place; d < box->rank; d++) {
        const ek_box_dimension *const dimension = &box->dimensions[d];
        const int merit = count_contiguous(box, dimension) +
                          4 * EK_MAP_SIDES * (dimension->extent >= long_extent);
        best = merit > most ? d : best;
        most = merit > most ? merit : most;
    }
    move_forward(box, best, place);
}

static int64_t cut_columns(ek_map_box *box, int64_t most) {
    ek_box_dimension *const columns = &box->dimensions[0];
    columns->tile = box->map->program.totals
                        ? columns->extent
                        : ek_even_chunk(columns->extent, ek_max(most & -GRANULE, GRANULE), GRANULE);
    return box->pitch = ek_round_up(columns->tile, GRANULE);
}

/* Gives the bytes of a register that holds a whole tile of values of `size` bytes. */
static int64_t cut_for_registers(ek_map_box *box, int64_t most_bytes, int64_t size) {
    const int64_t room = ek_max(most_bytes / size & -GRANULE, GRANULE);
    ek_box_dimension *const columns = &box->dimensions[0], *const rows = &box->dimensions[1];
    bool transposes = false;
    for (int side = 0; side < EK_MAP_SIDES; side++)
        transposes |= rows->stride[side] == 1 && columns->stride[side] != 0;
    const int64_t pitch = cut_columns(box, room / (transposes ? ek_min(rows->extent, GRANULE) : 1));
    rows->tile = ek_max(room / pitch, transposes && box->map->program.totals ? GRANULE / 2 : 1);
    if (rows->tile >= rows->extent)
        rows->tile = rows->extent;
    else if (transposes)
        rows->tile = ek_power_below(rows->tile);
    return pitch * rows->tile * size;
}

/* The same where the operands go straight through one kernel. Registers hold at most a row of
 * totals, so tiles can be long enough to hide the interpreter, and still be short enough to share
 * out. */
static int64_t cut_for_streaming(ek_map_box *box, int64_t most_bytes, int64_t tile_bytes) {
    enum { MOST_REDUCED_ROWS = 64 };
    ek_box_dimension *const rows = &box->dimensions[1];
    const int64_t size = box->map->widest_bytes, total_size = ek_max(size, sizeof(int64_t));
    const bool reduces = box->map->program.reduction,
               keeps_columns = reduces && !box->dimensions[0].is_reduced;
    const int64_t pitch = cut_columns(box, (keeps_columns ? most_bytes : tile_bytes) / size);
    rows->tile = ek_min(ek_max(tile_bytes / (pitch * size), 1), rows->extent);
    if (!reduces)
        return 0;
    rows->tile =
        ek_min(rows->tile, keeps_columns ? MOST_REDUCED_ROWS
                                         : ek_max(most_bytes / total_size & -GRANULE, GRANULE));
    return keeps_columns ? pitch * size : ek_round_up(rows->tile, GRANULE) * total_size;
}

/* With totals, most instructions have one value for each row, and most registers stay cold. */
enum { SHARES_WITH_TOTALS = 2 };

void ek_cut_into_tiles(ek_map_box *box, int64_t bytes) {
    while (box->rank < 2)
        box->dimensions[box->rank++] = (ek_box_dimension){.extent = 1};
    const ek_map *const map = box->map;
    const ek_program *const program = &map->program;
    if (ek_finds_position(program->reduction))
        move_forward(box, map->output_rank, 0);
    else if (!program->totals)
        bring_forward(box, 0, box->isa->vector_bytes / ek_max(map->widest_bytes, 4));
    bring_forward(box, 1, 2);
    const ek_box_dimension *const columns = &box->dimensions[0], *const rows = &box->dimensions[1];
    const int registers =
        map->register_count + (program->reduction ? EK_EXTRA_REGISTERS : EK_TOTAL_REGISTERS);
    int64_t size = ek_widest_in_registers(map, rows->stride, columns->stride);
    if (program->reduction && (size > 0 || (!columns->is_reduced && !rows->is_reduced)))
        size = ek_max(size, ek_size_of(ek_result_held_as(map)));
    const int64_t share = bytes / (program->totals ? SHARES_WITH_TOTALS : registers);
    box->register_bytes =
        size ? cut_for_registers(box, share, size) : cut_for_streaming(box, share, 2 * bytes);
    box->file_bytes = registers * box->register_bytes;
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
            tile->at[side] += begin * dimension->stride[side];
    }
}

/* A tile of the output, as far as it has been reduced. */
typedef struct {
    ek_sheet sheet;
    int64_t terms;
} total;

/* Joins the task's first argument to a total: as one term, or as one for each of its rows. It uses
 * the task up. */
static void join(const ek_elementwise *kernels, ek_sheet_task *task, bool by_rows, total *into) {
    const int code = task->code, inner = task->inner, count = 1 + (inner != 0);
    const int64_t rows = task->rows;
    task->result = (ek_sheet){into->sheet.data, by_rows ? 0 : into->sheet.row_bytes, false};
    if (into->terms == 0) {
        task->code = inner ? inner : EK_OP_CAST;
        task->inner = 0;
        task->rows = by_rows ? 1 : rows;
        kernels->apply(task);
        task->code = code;
        task->inner = inner;
        task->rows = rows - task->rows;
        for (int a = 0; a < count && task->rows > 0; a++)
            task->arguments[a].data += task->arguments[a].row_bytes;
    }
    /* An extreme keeps the earlier of two equal values, so the total comes first if it can. */
    if (!inner)
        task->arguments[1] = task->arguments[0];
    task->arguments[inner ? 2 : 0] = task->result;
    if (task->rows > 0)
        kernels->apply(task);
    task->inner = 0;
    task->rows = by_rows ? 1 : rows;
    into->terms += by_rows ? rows : 1;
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
static bool reduce(const ek_map_box *box, const ek_interpreter *interpreter, const ek_tile *corner,
                   int64_t part, tally *done) {
    const ek_map *const map = box->map;
    const ek_dtype dtype = ek_result_held_as(map);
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
        ek_interpret(interpreter, &tile, &task);
        for (int d = 0; d < 2 && box->dimensions[d].is_reduced; d++) {
            task.result = ek_register(interpreter, extra + EK_SPARE_REGISTER, dtype);
            kernels->fold(&task);
            task.inner = 0;
            task.arguments[0] = task.result;
            task.columns = task.rows;
            task.rows = 1;
        }
        join(kernels, &task, rows->is_reduced, &near);
        if (near.terms >= MOST_TERMS || (at + 1 == end && far.terms > 0)) {
            task.arguments[0] = near.sheet;
            join(kernels, &task, false, &far);
            near.terms = 0;
        }
        if (!count_tile(done))
            return false;
        /* One truth may settle an `any`, and one falsehood an `all`. */
        if (dtype == EK_BOOL && task.rows * task.columns == 1 && far.terms == 0 &&
            *near.sheet.data == (task.code == EK_OP_MAXIMUM))
            break;
    }
    ek_store_sheet(
        interpreter, far.terms ? far.sheet : near.sheet,
        corner->at[EK_MAP_OUTPUT] + part * map->part_stride,
        (ek_plane){task.rows, task.columns, .to_row = rows->stride[EK_MAP_OUTPUT],
                   .to_column = (columns->is_reduced ? rows : columns)->stride[EK_MAP_OUTPUT]});
    return true;
}

/* Whether a later extreme replaces an earlier one. The fold lets a NaN win, but only the first. */
static bool beats(int code, ek_dtype dtype, const void *later, const void *earlier) {
    ek_value x = {{0, 0}}, y = x;
    memcpy(&x, later, (size_t)ek_size_of(dtype));
    memcpy(&y, earlier, (size_t)ek_size_of(dtype));
    if (ek_kind_of(dtype) == EK_KIND_FLOAT) {
        const double own = ek_part_of(&x, dtype, 0), other = ek_part_of(&y, dtype, 0);
        return !isnan(other) && (isnan(own) || (code == EK_OP_MINIMUM ? own < other : own > other));
    }
    const uint64_t bias = (uint64_t)ek_is_signed_integer(dtype) << (8 * ek_size_of(dtype) - 1);
    return code == EK_OP_MINIMUM ? (x.u64 ^ bias) < (y.u64 ^ bias)
                                 : (x.u64 ^ bias) > (y.u64 ^ bias);
}

/* reduce() for ARGMIN and ARGMAX, whose one dimension is the columns. It folds each tile's rows,
 * and searches only those that have a new extreme, which few do. */
static bool find_extremes(const ek_map_box *box, const ek_interpreter *interpreter,
                          const ek_tile *corner, tally *done) {
    const ek_map *const map = box->map;
    const ek_dtype dtype = ek_result_held_as(map);
    const ek_elementwise *const kernels = box->isa->elementwise[dtype];
    const int extra = map->register_count;
    const int64_t size = ek_size_of(dtype);
    char *const extremes = ek_register(interpreter, extra + EK_TOTAL_REGISTERS, dtype).data;
    const ek_sheet positions = ek_register(interpreter, extra + EK_TOTAL_REGISTERS + 1, EK_I64);
    ek_sheet_task task = {.code = map->program.reduction == EK_OP_ARGMIN ? EK_OP_MINIMUM
                                                                         : EK_OP_MAXIMUM,
                          .is_signed = ek_is_signed_integer(dtype),
                          .result = ek_register(interpreter, extra + EK_SPARE_REGISTER, dtype)};
    for (int64_t at = 0; at < box->reduced_tiles; at++) {
        ek_tile tile = *corner;
        locate(box, true, at, &tile);
        ek_interpret(interpreter, &tile, &task);
        const ek_sheet values = task.arguments[0];
        task.columns = values.repeats ? 1 : tile.columns;
        kernels->fold(&task);
        for (int64_t row = 0; row < tile.rows; row++) {
            const char *const own = task.result.data + row * size;
            if (at > 0 && !beats(task.code, dtype, own, extremes + row * size))
                continue;
            ((int64_t *)positions.data)[row] =
                at * box->dimensions[0].tile +
                kernels->find(values.data + row * values.row_bytes, task.columns, own);
            if (at + 1 < box->reduced_tiles)
                memcpy(extremes + row * size, own, (size_t)size);
        }
        if (!count_tile(done))
            return false;
    }
    ek_store_sheet(interpreter, positions, corner->at[EK_MAP_OUTPUT],
                   (ek_plane){1, task.rows, .to_column = box->dimensions[1].stride[EK_MAP_OUTPUT]});
    return true;
}

/* Makes the tiles [begin, end) of the output, which are numbered part by part. The registers are on
 * the stack unless `file` is given. */
static void run_tiles(const ek_map_box *box, int64_t begin, int64_t end, char *file, tally *done) {
    _Alignas(EK_CACHE_LINE) char on_stack[EK_REGISTER_FILE_BYTES];
    const ek_interpreter interpreter = {box->isa,
                                        box->map,
                                        box->data,
                                        box->dimensions[1].stride,
                                        box->dimensions[0].stride,
                                        file ? file : on_stack,
                                        box->pitch,
                                        box->register_bytes};
    const int reduction = box->map->program.reduction;
    for (int64_t number = begin; number < end; number++) {
        const int64_t part = number < box->output_tiles ? 0 : number / box->output_tiles;
        ek_tile tile = {0};
        memcpy(tile.at, box->origin, sizeof tile.at);
        locate(box, false, number - part * box->output_tiles, &tile);
        if (!reduction)
            ek_interpret_and_store(&interpreter, &tile);
        if (!(!reduction                     ? count_tile(done)
              : ek_finds_position(reduction) ? find_extremes(box, &interpreter, &tile, done)
                                             : reduce(box, &interpreter, &tile, part, done)))
            return;
    }
}

void ek_run_box(const ek_map_box *box) {
    run_tiles(box, 0, box->output_tiles, NULL, NULL);
}

static void cut_whole_map(const ek_device *device, const ek_map_call *call, int64_t bytes,
                          ek_map_box *box) {
    ek_begin_box(box, ek_isa_of(device), call);
    for (; box->rank < call->map->rank; box->rank++) {
        const ek_map_dimension *const given = &call->map->dimensions[box->rank];
        ek_box_dimension *const dimension = &box->dimensions[box->rank];
        *dimension =
            (ek_box_dimension){given->extent, .is_reduced = box->rank >= call->map->output_rank};
        for (int side = 0; side < EK_MAP_OPERANDS; side++)
            dimension->stride[side] = given->stride[side];
    }
    ek_cut_into_tiles(box, bytes);
}

static void cut_to_plan(const ek_device *device, const ek_map *map, ek_map_box *box) {
    cut_whole_map(device, &(ek_map_call){.map = map}, ek_size_value(&device->sizes, CPU_MAP_BYTES),
                  box);
}

/* Another thread may have raised the size since the map was planned. Its registers must still fit,
 * and each of its parts have a tile. */
static void cut_to_run(const ek_device *device, const ek_map_call *call, ek_map_box *box) {
    const int64_t room = ek_max(call->map->scratch_bytes, EK_REGISTER_FILE_BYTES);
    int64_t bytes = ek_size_value(&device->sizes, CPU_MAP_BYTES);
    do
        cut_whole_map(device, call, bytes, box);
    while ((box->file_bytes > room || box->reduced_tiles < call->map->parts) && (bytes /= 2) > 0);
}

/* Each part writes the whole output, so beyond cpu.split.parts tasks it has to have many tiles. */
int64_t ek_cpu_count_parts(const ek_device *device, const ek_map *map) {
    enum { MANY_TILES = 128 };
    ek_map_box box;
    cut_to_plan(device, map, &box);
    const int64_t depth = ek_map_volume(map, map->output_rank, map->rank);
    const int64_t tasks = ek_size_value(&device->sizes, CPU_SPLIT_PARTS);
    const int64_t short_parts = ek_min(ek_min(tasks / box.output_tiles, box.reduced_tiles),
                                       depth / ek_size_value(&device->sizes, CPU_SPLIT_MIN_DEPTH));
    const int64_t long_parts =
        ek_min(16 * tasks / box.output_tiles, box.reduced_tiles / MANY_TILES);
    return ek_power_below(ek_max(ek_max(short_parts, long_parts), 1));
}

/* Whole rows may be too long for registers on the stack. A function reserves what its longest rows
 * need, so the count is as if a tile were always as full as it may be, and never falls as rows
 * grow. */
int64_t ek_cpu_count_map_scratch(const ek_device *device, const ek_map *map) {
    ek_map_box box;
    cut_to_plan(device, map, &box);
    const ek_box_dimension *const rows = &box.dimensions[1];
    const int64_t full = ek_size_value(&device->sizes, CPU_MAP_BYTES) / SHARES_WITH_TOTALS,
                  all_rows = ek_saturating_multiply(box.register_bytes / rows->tile, rows->extent),
                  bytes = box.file_bytes / box.register_bytes *
                          ek_min(ek_max(box.register_bytes, full), all_rows);
    return bytes > EK_REGISTER_FILE_BYTES ? bytes : 0;
}

/* Work in cycles, comparable with ek_estimate_work()'s:
 *
 *     points / lanes * (2 + the sum of the instructions' costs)
 *
 * An instruction costs 16 if it is a function such as exp, four times that for a power or in a
 * complex type, and otherwise 2. */
static int64_t estimate_work(const ek_map_box *box) {
    const ek_program *const program = &box->map->program;
    const int64_t lanes = box->isa->vector_bytes / box->map->widest_bytes;
    int64_t for_a_vector = 2;
    for (int i = 0; i < program->length; i++) {
        const int code = program->instructions[i].code;
        const int weight =
            code == EK_OP_POWER || ek_is_complex(program->instructions[i].dtype) ? 4 : 1;
        for_a_vector +=
            code == EK_OP_POWER || (code >= EK_OP_EXP && code < EK_OP_ADD) ? 16 * weight : 2;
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
    /* For registers that do not fit on the stack: the calling thread's, and where the others take
     * theirs. */
    ek_scratch file;
    ek_scratch_store *store;
} shared_run;

/* A helper that finds no memory leaves its shares to the others. */
static void run_shares(void *argument, ek_hand *hand) {
    shared_run *const run = argument;
    const bool borrows = run->file.memory && hand->thread > 0;
    const ek_scratch file =
        borrows ? ek_take_scratch(run->store, hand->thread, run->box.file_bytes) : run->file;
    if (borrows && !file.memory)
        return;
    tally done = {ek_begin_reporting(&run->progress, run->device, run->work, hand->thread), 0};
    for (int64_t share; !run->progress.is_cancelled && ek_take_task(hand, &share);)
        run_tiles(&run->box, ek_share_begin(run->tiles, run->shares, share),
                  ek_share_begin(run->tiles, run->shares, share + 1), file.memory,
                  run->progress.callback ? &done : NULL);
    if (borrows)
        ek_return_scratch(run->store, hand->thread, file);
}

ek_status ek_cpu_run_map(const ek_device *device, const ek_map_call *call) {
    shared_run run;
    run.device = device;
    cut_to_run(device, call, &run.box);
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
    run.store = call->store;
    run.file = (ek_scratch){call->scratch, call->map->scratch_bytes};
    ek_deal(device, (ek_dealing){run.shares, (int32_t)threads, 0}, run_shares, &run);
    return run.progress.is_cancelled ? EK_CANCEL() : EK_OK;
}
