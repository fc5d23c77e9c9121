/* The CPU's named sizes: each block size and cut-off, with its range and its default. "Work" is an
 * estimate in cycles: see ek_work_of() in plan/strategy.h. */
#include "backend/cpu/sizes.h"

#include "backend/cpu/isa.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

const ek_size ek_cpu_sizes[CPU_SIZES] = {
    /* Which index runs along the vectors. */
    [CPU_CHOOSE_MIN_CYCLES] = {"cpu.choose.min_cycles",
                               "Consider taking a small batch as a whole, if one product after "
                               "another would take this long",
                               EK_COMPARED("cycles if direct"), EK_DEFAULT(1000, EK_ONE)},
    [CPU_BATCHED_MIN_COUNT] = {"cpu.batched.min_count",
                               "Consider vectorising across a batch of this many products",
                               EK_COMPARED("batch"), EK_DEFAULT(1.0 / 8, EK_VECTOR_BYTES)},
    [CPU_MATRICES_MIN_ELEMENTS] =
        {"cpu.matrices.min_elements",
         "Multiply a batch's matrices one by one rather than transpose this many elements of each",
         EK_COMPARED("elements to transpose per product"), EK_DEFAULT(3, EK_VECTOR_BYTES),
         EK_AFTER(ek_cpu_sizes[CPU_BATCHED_MIN_COUNT], true)},
    [CPU_OUTER_MIN_SIDE] =
        {"cpu.outer.min_side",
         "Use outer products, not dot products, when the output is this wide both ways",
         EK_COMPARED("narrower side of the output"), EK_DEFAULT(12, EK_ONE)},
    [CPU_COMPARE_MIN_CYCLES] =
        {"cpu.compare.min_cycles",
         "Compare the ways to multiply small matrices that could be multiplied as they lie",
         EK_COMPARED("cycles as they lie"), EK_DEFAULT(200, EK_ONE), .scope = EK_FOR_DEVICE},
    [CPU_DOT_MIN_DEPTH] = {"cpu.dot.min_depth",
                           "Consider dot products for small matrices whose sums are this long",
                           EK_COMPARED("k"), EK_DEFAULT(32, EK_ONE), .scope = EK_FOR_DEVICE},
    [CPU_DOT_MIN_PERCENT] = {"cpu.dot.min_percent",
                             "Use dot products if outer products would cost this much",
                             EK_COMPARED("cost of outer products, in percent of theirs"),
                             EK_DEFAULT(100, EK_ONE)},
    [CPU_UNLISTED_MIN_BYTES] =
        {"cpu.unlisted.min_bytes",
         "Take a batch's matrix-vector products one by one, not as one list of dot products",
         EK_COMPARED("bytes of each matrix that lie together"), EK_DEFAULT(32, EK_VECTOR_BYTES)},
    [CPU_SKINNY_ASPECT] = {"cpu.outer.skinny_aspect",
                           "How many times its narrow side an output's long one must be for the "
                           "input along it to stream",
                           EK_RANGE(EK_BESPOKE, 1, 1024), EK_DEFAULT(8, EK_ONE)},

    /* How much machinery a problem gets. */
    [CPU_PLANNED_MIN_WORK] =
        {"cpu.planned.min_work",
         "Leave the stack for a cached plan, a workspace and the progress callback",
         .quantity = "work", EK_RANGE(EK_THRESHOLD, 1, 1 << 26), EK_DEFAULT(30000, EK_ONE),
         .scope = EK_FOR_DEVICE},
    [CPU_THREADS_MIN_WORK] = {"cpu.threads.min_work",
                              "Use one more thread for each multiple of this", EK_COMPARED("work"),
                              EK_DEFAULT(30000, EK_ONE),
                              EK_AFTER(ek_cpu_sizes[CPU_PLANNED_MIN_WORK], true)},
    [CPU_PRESUM_MIN_REUSE] =
        {"cpu.presum.min_reuse",
         "First sum the axes that only one input has, if its elements are used this often",
         EK_COMPARED("uses of each element"), EK_DEFAULT(2, EK_ONE),
         EK_AFTER(ek_cpu_sizes[CPU_PLANNED_MIN_WORK], true)},
    [CPU_SPLIT_MIN_DEPTH] = {"cpu.split.min_depth", "Consider splitting a sum this long into parts",
                             EK_COMPARED("k, weighted by the layout"), EK_DEFAULT(8192, EK_ONE),
                             EK_AFTER(ek_cpu_sizes[CPU_PLANNED_MIN_WORK], true)},
    [CPU_UNSPLIT_MIN_BYTES] =
        {"cpu.unsplit.min_bytes",
         "Keep the sum whole when the output is this large, and so has work for every thread",
         EK_COMPARED("bytes of output"), EK_DEFAULT(2, EK_L2_BYTES),
         EK_AFTER(ek_cpu_sizes[CPU_SPLIT_MIN_DEPTH], true)},

    /* Where less arithmetic is done. The tuner never meets these: its inputs are separate, and it
     * keeps the usual bound on the error. The cut-offs were measured on Zen 3. */
    [CPU_GRAM_MIN_SIDE] =
        {"cpu.gram.min_side",
         "Compute one triangle of a matrix times its own transpose, and mirror it",
         EK_COMPARED("the lesser of n and k"), EK_DEFAULT(64, EK_ONE), .scope = EK_NOT_TUNED},
    [CPU_3M_MIN_SIDE] = {"cpu.3m.min_side",
                         "Use three real products for a complex one, if that is allowed",
                         EK_COMPARED("the least of m, n and k"), EK_DEFAULT(128, EK_ONE),
                         .scope = EK_NOT_TUNED},
    [CPU_STRASSEN_MIN_SIDE] = {"cpu.strassen.min_side",
                               "Use one more level of Strassen's algorithm, if that is allowed",
                               EK_COMPARED("the least of m, n and k at this level"),
                               EK_DEFAULT(1500, EK_ONE), .scope = EK_NOT_TUNED},

    /* What is copied. */
    [CPU_FLATTEN_MIN_WASTE] =
        {"cpu.flatten.min_waste",
         "Pack several short axes into one when vectors along the first would idle this much",
         EK_COMPARED("idle multiply-adds per output"), EK_DEFAULT(1.0 / 4, EK_VECTOR_BYTES)},
    [CPU_QUADS_MIN_DEPTH] = {"cpu.quads.min_depth",
                             "Multiply 8-bit integers four at a time, rather than widen them",
                             EK_COMPARED("k"), EK_DEFAULT(8, EK_ONE)},
    [CPU_THIN_ROWS] =
        {"cpu.thin.rows",
         "The most rows against which weights are widened as they are loaded, and not packed",
         EK_RANGE(EK_REGISTER_TILE, 1, EK_MAX_WIDENING_ROWS),
         EK_DEFAULT(EK_MAX_WIDENING_ROWS, EK_ONE)},
    [CPU_PANELS_MIN_ROWS] =
        {"cpu.panels.min_rows",
         "Widen or decode stored weights into panels, rather than in registers as they are loaded",
         EK_COMPARED("m"), EK_DEFAULT(25, EK_ONE)},
    [CPU_SHALLOW_ROWS] =
        {"cpu.shallow.rows",
         "The most rows of a small matrix that is applied to a large operand in place",
         EK_RANGE(EK_BESPOKE, 1, 256), EK_DEFAULT(32, EK_ONE)},
    [CPU_SHALLOW_DEPTH] = {"cpu.shallow.depth", "The longest sum that such a matrix takes whole",
                           EK_RANGE(EK_BESPOKE, 1, EK_SMALL_K_DEPTH), EK_DEFAULT(32, EK_ONE)},
    [CPU_SHALLOW_MIN_VECTORS] =
        {"cpu.shallow.min_vectors",
         "Lay out such a matrix for its kernel, if there are enough columns to repay that",
         EK_COMPARED("vectors in a row of the output"), EK_DEFAULT(64, EK_ONE)},
    [CPU_SHALLOW_MIN_BYTES] =
        {"cpu.shallow.min_bytes",
         "Use that kernel for a long sum under several tiles, since the large operand is beyond L3",
         EK_COMPARED("bytes of the large operand"), EK_DEFAULT(8, EK_L2_BYTES)},
    /* On Zen 3, packing wins as soon as a second tile would read the rows again. */
    [CPU_CROWDED_MIN_ROWS] = {"cpu.crowded.min_rows",
                              "Pack a large B whose rows evict each other, rather than stream it",
                              EK_COMPARED("m"), EK_DEFAULT(7.0 / 32, EK_VECTOR_BYTES)},
    [CPU_TABLES_MIN_TILES] = {"cpu.tables.min_tiles",
                              "Give a block of plain matrices to the kernel of large products, not "
                              "to that of small ones",
                              EK_COMPARED("tiles along the narrower side of a block"),
                              EK_DEFAULT(3, EK_ONE)},
    [CPU_ROWS_MIN_DEPTH] =
        {"cpu.rows.min_depth",
         "Keep a few rows of A in L1, not a strip of B, though the operands stay in L2",
         EK_COMPARED("k"), EK_DEFAULT(5.0 / 1024, EK_L1_BYTES),
         EK_AFTER(ek_cpu_sizes[CPU_LOOKAHEAD_MIN_BYTES], false)},
    [CPU_PACK_A_MIN_REUSE] =
        {"cpu.pack_a.min_reuse",
         "Pack the operand that is read by scalars, though it could be read in place",
         EK_COMPARED("n, weighted by the stride along k"), EK_DEFAULT(3072, EK_ONE)},
    [CPU_PACK_B_MIN_REUSE] =
        {"cpu.pack_b.min_reuse",
         "Pack the operand that is read by vectors, though it could be read in place",
         EK_COMPARED("m, weighted by how its rows crowd L1"), EK_DEFAULT(128, EK_ONE)},

    [CPU_IN_PLACE_DEPTH_BYTES] =
        {"cpu.pack.even_depth_bytes",
         "An input is packed if it cannot go this far along k with one stride",
         EK_RANGE(EK_BESPOKE, 1, 16 * KIB), EK_DEFAULT(3.0 / 128, EK_L1_BYTES)},

    /* How memory is kept busy. */
    [CPU_LOOKAHEAD_MIN_BYTES] = {"cpu.lookahead.min_bytes",
                                 "Prefetch the next block while multiplying this one",
                                 EK_COMPARED("bytes of all operands, or twice the largest"),
                                 EK_DEFAULT(2, EK_L2_BYTES)},
    [CPU_LOOKAHEAD_DEPTH_BYTES] =
        {"cpu.lookahead.depth_bytes",
         "Sums shorter than this, over inputs in place, leave prefetching to the hardware",
         EK_RANGE(EK_BESPOKE, 1, 16 * KIB), EK_DEFAULT(6, EK_VECTOR_BYTES)},
    [CPU_LOOKAHEAD_RUNS] = {"cpu.lookahead.runs",
                            "The most separate runs of memory that are prefetched for one block",
                            EK_RANGE(EK_BESPOKE, 1, 2048), EK_DEFAULT(1024, EK_ONE)},
    [CPU_LOOKAHEAD_PACE] =
        {"cpu.lookahead.pace",
         "The most steps of k for each vector that is prefetched, given the time",
         EK_RANGE(EK_BESPOKE, 1, 16), EK_DEFAULT(4, EK_ONE)},
    /* Not tuned: too low a value slows whoever reads the output next, which a tuner cannot see.
     * The default is a usual L3. On Zen 3, an output that fits is written twice as fast there. */
    [CPU_BYPASS_MIN_BYTES] = {"cpu.bypass.min_bytes",
                              "Write an output straight to memory, where its layout allows",
                              EK_COMPARED("bytes of output"), EK_DEFAULT(32 * MIB, EK_ONE),
                              .scope = EK_NOT_TUNED},

    [CPU_BYPASS_DEPTH_BYTES] = {"cpu.bypass.depth_bytes",
                                "The longest sum for which that is considered",
                                EK_RANGE(EK_BESPOKE, 1, 16 * KIB),
                                EK_DEFAULT(3.0 / 64, EK_L1_BYTES)},
    [CPU_BYPASS_CONFLICT_BYTES] = {"cpu.bypass.conflict_bytes",
                                   "Rows of output stay in the cache if their length, and a power "
                                   "of two that divides their stride, reach this",
                                   EK_RANGE(EK_BESPOKE, 1, MIB), EK_DEFAULT(KIB, EK_ONE)},
    [CPU_STREAM_ROW_BYTES] =
        {"cpu.stream.row_bytes",
         "The shortest row, of an input that is read once, that counts as a stream",
         EK_RANGE(EK_BESPOKE, 1, MIB), EK_DEFAULT(4 * KIB, EK_ONE)},

    /* Tiles and blocks. */
    [CPU_TILE_VECTORS] = {"cpu.tile.vectors", "The most vectors in a row of a register tile",
                          EK_RANGE(EK_REGISTER_TILE, 1, 4), EK_DEFAULT(4, EK_ONE)},
    /* With the default, 6 rows of A fill just over half of L1, and B streams through the rest. */
    [CPU_DEPTH_BYTES] = {"cpu.block.depth_bytes",
                         "The length of a block of k, in bytes of real parts",
                         EK_RANGE(EK_TILE, 1, 16 * KIB), EK_DEFAULT(3.0 / 32, EK_L1_BYTES)},
    [CPU_DOT_DEPTH_BYTES] = {"cpu.block.dot_depth_bytes", "The same for dot products",
                             EK_RANGE(EK_TILE, 1, 64 * KIB), EK_DEFAULT(1, EK_L1_BYTES)},
    [CPU_STREAM_ROWS] = {"cpu.block.stream_rows",
                         "The same, in rows, for an operand that is read in place: each row is a "
                         "stream to prefetch",
                         EK_RANGE(EK_TILE, 1, EK_SMALL_K_DEPTH), EK_DEFAULT(8, EK_ONE)},
    [CPU_STRIP_ROWS] = {"cpu.block.strip_rows",
                        "The same where several tiles read each strip of it",
                        EK_RANGE(EK_TILE, 1, 4 * KIB), EK_DEFAULT(64, EK_ONE)},
    [CPU_MAX_ROWS] = {"cpu.block.max_rows", "The most rows, columns or products that a block lists",
                      EK_RANGE(EK_TILE, 1, 16 * KIB), EK_DEFAULT(4096, EK_ONE)},
    [CPU_RUN_BYTES] =
        {"cpu.block.run_bytes",
         "The contiguous run at which memory gives half its bandwidth; blocks aim for longer ones",
         EK_RANGE(EK_BESPOKE, 1, 64 * KIB), EK_DEFAULT(512, EK_ONE)},
    [CPU_L1_BYTES] = {"cpu.cache.l1_bytes", "The size of L1, where a few rows of A stay",
                      EK_RANGE(EK_CACHE, 1, 2 * MIB), .limit = EK_L1_BYTES,
                      EK_DEFAULT(1, EK_L1_BYTES)},
    [CPU_L2_BYTES] = {"cpu.cache.l2_bytes", "The size of L2, where a block of B stays",
                      EK_RANGE(EK_CACHE, 1, 8 * MIB), .limit = EK_L2_BYTES,
                      EK_DEFAULT(1, EK_L2_BYTES)},
    [CPU_CACHE_PERCENT] = {"cpu.cache.percent", "How much of those two may be counted on to stay",
                           EK_RANGE(EK_BESPOKE, 1, 100), EK_DEFAULT(50, EK_ONE)},
    /* An unknown number of cores share L3, so a core's part of L3 is reckoned from its L2. */
    [CPU_A_BYTES] = {"cpu.block.a_bytes", "The size of a block of A, which stays in L3",
                     EK_RANGE(EK_TILE, 1, 8 * MIB), EK_DEFAULT(8, EK_L2_BYTES)},
    [CPU_BUFFER_BYTES] = {"cpu.block.buffer_bytes",
                          "The size of a packed block that is used only once",
                          EK_RANGE(EK_TILE, 1, 4 * MIB), EK_DEFAULT(1.0 / 8, EK_L2_BYTES)},
    [CPU_SUMS_BYTES] = {"cpu.block.sums_bytes",
                        "The size of a packed block of C that stays through several blocks of k",
                        EK_RANGE(EK_TILE, 1, 2 * MIB), EK_DEFAULT(2, EK_L2_BYTES)},

    [CPU_SQUARE_BYTES] =
        {"cpu.structure.square_bytes",
         "The largest square that is multiplied whole, though only a triangle of it is stored",
         EK_RANGE(EK_TILE, 1, EK_SQUARE_BYTES), EK_DEFAULT(7 * KIB, EK_ONE), .scope = EK_NOT_TUNED},
    /* The upper limit lets a panel that is one cache line wide fit in EK_STACK_BYTES. */
    [CPU_TRIANGLE_ROWS] = {"cpu.triangle.rows",
                           "A triangle is halved until it has at most this many rows",
                           EK_RANGE(EK_TILE, 1, 256), EK_DEFAULT(192, EK_ONE),
                           .scope = EK_FOR_TRIANGLES},
    [CPU_PANEL_BYTES] = {"cpu.triangle.panel_bytes",
                         "The size of the columns that go through such a triangle together",
                         EK_RANGE(EK_TILE, 1, 256 * KIB), EK_DEFAULT(3.0 / 16, EK_L2_BYTES),
                         .scope = EK_FOR_TRIANGLES},
    [CPU_CHUNK_BYTES] = {"cpu.loop.chunk_bytes",
                         "The most of a vector that one loop takes before it starts afresh",
                         EK_RANGE(EK_TILE, 1, 256 * KIB), EK_DEFAULT(1.0 / 4, EK_L2_BYTES),
                         .scope = EK_NOT_TUNED},

    [CPU_MAP_BYTES] = {"cpu.map.register_bytes",
                       "The size of all the values of one tile of a fused pass",
                       EK_RANGE(EK_TILE, 1, EK_REGISTER_FILE_BYTES),
                       EK_DEFAULT(1.0 / 2, EK_L1_BYTES), .scope = EK_NOT_TUNED},

    /* Tasks. */
    [CPU_TASK_ASPECT] =
        {"cpu.task.aspect",
         "The columns that a task takes for each row of a packed A, to repay packing it",
         EK_RANGE(EK_BESPOKE, 1, 1024), EK_DEFAULT(8, EK_ONE)},
    [CPU_IDLE_DIVISOR] =
        {"cpu.task.idle_divisor",
         "Tasks are cut until no thread would idle for more than one part in this many",
         EK_RANGE(EK_BESPOKE, 1, 256), EK_DEFAULT(16, EK_ONE)},
    [CPU_PACKING_COST] =
        {"cpu.task.packing_cost",
         "The multiply-adds that packing an element is worth, which keeps tasks from being small",
         EK_RANGE(EK_BESPOKE, 1, 256), EK_DEFAULT(1.0 / 4, EK_VECTOR_BYTES)},
    [CPU_SPLIT_PARTS] = {"cpu.split.parts",
                         "The most parts that a sum is split into, or 16 times as many if "
                         "its output is too small to share",
                         EK_RANGE(EK_BESPOKE, 2, 1024), EK_DEFAULT(64, EK_ONE)},

    /* The run. */
    [CPU_WORKSPACE_BYTES] = {"cpu.workspace.max_bytes",
                             "The most scratch memory for each thread; once it is set, for all "
                             "the threads of a call together",
                             EK_RANGE(EK_BESPOKE, 64 * KIB, 48 * MIB), EK_DEFAULT(32 * MIB, EK_ONE),
                             .scope = EK_NOT_TUNED},
    [CPU_MIN_THREAD_BYTES] = {"cpu.workspace.min_thread_bytes",
                              "Where threads must share scratch memory, use fewer rather than "
                              "give each less than this",
                              EK_RANGE(EK_BESPOKE, KIB, 48 * MIB), EK_DEFAULT(128 * KIB, EK_ONE),
                              .scope = EK_NOT_TUNED},
    [CPU_PROGRESS_WORK] = {"cpu.progress.work", "The work between calls of the progress callback",
                           EK_RANGE(EK_BESPOKE, 1, INT64_MAX), EK_DEFAULT(3000000, EK_ONE),
                           .scope = EK_NOT_TUNED},
    [CPU_SPIN_MICROSECONDS] = {"cpu.threads.spin_microseconds",
                               "How long an idle thread waits for more work before it sleeps",
                               EK_RANGE(EK_BESPOKE, 1, 100000), EK_DEFAULT(200, EK_ONE),
                               .scope = EK_NOT_TUNED},
};
