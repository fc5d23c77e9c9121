/* The interpreter of maps: it fetches a tile's values, and dispatches each instruction to a
 * kernel. */
#include "backend/cpu/map/interpreter.h"

#include "backend/cpu/run/copy.h"

ek_sheet ek_register(ek_interpreter *interpreter, int number, ek_dtype dtype) {
    return (ek_sheet){interpreter->registers + number * interpreter->register_bytes,
                      interpreter->pitch * ek_size_of(dtype), false};
}

/* Some values anywhere, with strides in elements. */
typedef struct {
    char *data;
    ek_dtype dtype;
    int64_t row, column;
} strided;

static strided strided_sheet(ek_sheet sheet, ek_dtype dtype) {
    return (strided){sheet.data, dtype,
                     sheet.row_bytes >> __builtin_ctzll((uint64_t)ek_size_of(dtype)),
                     !sheet.repeats};
}

static void copy_plane(const ek_isa *isa, strided to, strided from, int64_t rows, int64_t columns) {
    ek_copy copy;
    copy.from_dtype = from.dtype;
    copy.to_dtype = to.dtype;
    copy.follows_target = true;
    copy.rank = 0;
    ek_copy_add(&copy, columns, from.column, to.column);
    ek_copy_add(&copy, rows, from.row, to.row);
    ek_copy_box(isa, &copy, to.data, from.data);
}

/* Gives values as a sheet of `dtype`: in place if their type and strides allow, and otherwise
 * copied into register `number`. A row or an element that repeats is copied only once. */
static ek_sheet fetch(ek_interpreter *interpreter, const ek_tile *tile, strided from,
                      ek_dtype dtype, int number) {
    const bool repeats = from.column == 0;
    if (ek_same_bits(from.dtype, dtype) && (repeats || from.column == 1))
        return (ek_sheet){from.data, from.row * ek_size_of(dtype), repeats};
    const ek_sheet room = ek_register(interpreter, number, dtype);
    const strided to = {room.data, dtype, from.row == 0 ? 0 : repeats ? 1 : interpreter->pitch, 1};
    copy_plane(interpreter->isa, to, from, from.row ? tile->rows : 1, repeats ? 1 : tile->columns);
    return (ek_sheet){to.data, to.row * ek_size_of(dtype), repeats};
}

static strided side_of(const ek_interpreter *interpreter, const ek_tile *tile, int side,
                       ek_dtype dtype) {
    return (strided){tile->data[side], dtype, interpreter->row_strides[side],
                     interpreter->column_strides[side]};
}

/* Casts values into register `number`. Registers hold widened types, so a cast to a narrow type
 * rounds into the spare register, and then widens again. */
static ek_sheet cast(ek_interpreter *interpreter, const ek_tile *tile, strided from, ek_dtype dtype,
                     int number) {
    if (ek_is_complex(from.dtype) && !ek_is_complex(dtype))
        from = (strided){from.data, ek_real_type_of(from.dtype), 2 * from.row, 2 * from.column};
    if (dtype != ek_widened(dtype))
        from = strided_sheet(fetch(interpreter, tile, from, dtype,
                                   interpreter->map->register_count + EK_SPARE_REGISTER),
                             dtype);
    const ek_sheet room = ek_register(interpreter, number, ek_widened(dtype));
    copy_plane(interpreter->isa, strided_sheet(room, ek_widened(dtype)), from, tile->rows,
               tile->columns);
    return room;
}

/* Copies field by field, which `volatile` enforces. One wide load of fields that have just been
 * stored one by one defeats store forwarding, and the stall takes as long as the map's instruction
 * itself. */
static void copy_sheet(volatile ek_sheet *to, ek_sheet from) {
    to->data = from.data;
    to->row_bytes = from.row_bytes;
    to->repeats = from.repeats;
}

static ek_sheet read_sheet(const volatile ek_sheet *from) {
    return (ek_sheet){from->data, from->row_bytes, from->repeats};
}

/* Returns the program's result. If the last instruction is an operation and `output` has data, the
 * operation writes straight to `output`. */
static ek_sheet run_program(ek_interpreter *interpreter, const ek_tile *tile, ek_sheet output) {
    const ek_map *const map = interpreter->map;
    const ek_instruction *const instructions = map->program.instructions;
    ek_sheet values[EK_MAP_INSTRUCTIONS];
    ek_sheet_task task;
    task.rows = tile->rows;
    task.columns = tile->columns;
    for (int i = 0; i < map->program.length; i++) {
        const int code = instructions[i].code, first = instructions[i].arguments[0];
        const ek_dtype dtype = instructions[i].dtype, widened = ek_widened(dtype);
        if (code == EK_OP_CONSTANT) {
            copy_sheet(&values[i], (ek_sheet){(char *)&map->constants[first], 0, true});
        } else if (ek_arity(code) == 0) {
            copy_sheet(&values[i], fetch(interpreter, tile,
                                         side_of(interpreter, tile,
                                                 code == EK_OP_SUMS ? EK_MAP_SUMS : first, dtype),
                                         widened, map->registers[i]));
        } else if (code == EK_OP_CAST) {
            copy_sheet(&values[i], cast(interpreter, tile,
                                        strided_sheet(read_sheet(&values[first]),
                                                      ek_widened(instructions[first].dtype)),
                                        dtype, map->registers[i]));
        } else {
            copy_sheet(&values[i], output.data && i + 1 == map->program.length
                                       ? output
                                       : ek_register(interpreter, map->registers[i], widened));
            task.code = code;
            task.is_signed = ek_is_signed_integer(dtype);
            copy_sheet(&task.result, read_sheet(&values[i]));
            for (int a = 0; a < ek_arity(code); a++)
                copy_sheet(&task.arguments[a], read_sheet(&values[instructions[i].arguments[a]]));
            interpreter->isa->elementwise[widened]->apply(&task);
        }
    }
    return read_sheet(&values[map->program.length - 1]);
}

ek_sheet ek_interpret(ek_interpreter *interpreter, const ek_tile *tile) {
    return run_program(interpreter, tile, (ek_sheet){0});
}

void ek_store_sheet(const ek_interpreter *interpreter, ek_sheet result, char *to, ek_plane plane) {
    const ek_program *const program = &interpreter->map->program;
    if (program->reduction == EK_OP_ADD) { /* a sum begins at +0, so it is never -0 */
        ek_value zero = {{0, 0}};
        interpreter->isa->elementwise[ek_result_dtype(program)]->apply(
            &(ek_sheet_task){.code = EK_OP_ADD,
                             .rows = plane.rows,
                             .columns = plane.columns,
                             .result = result,
                             .arguments = {result, {(char *)&zero, 0, true}}});
    }
    copy_plane(interpreter->isa,
               (strided){to, program->output_dtype, plane.to_row, plane.to_column},
               strided_sheet(result, ek_result_dtype(program)), plane.rows, plane.columns);
}

void ek_interpret_and_store(ek_interpreter *interpreter, const ek_tile *tile) {
    const ek_program *const program = &interpreter->map->program;
    const strided output = side_of(interpreter, tile, EK_MAP_OUTPUT, program->output_dtype);
    const bool is_direct =
        output.column == 1 && ek_same_bits(output.dtype, ek_result_dtype(program));
    const ek_sheet result = run_program(
        interpreter, tile,
        (ek_sheet){is_direct ? output.data : NULL, output.row * ek_size_of(output.dtype), false});
    if (!is_direct || result.data != output.data)
        ek_store_sheet(interpreter, result, output.data,
                       (ek_plane){tile->rows, tile->columns, .to_row = output.row,
                                  .to_column = output.column});
}
