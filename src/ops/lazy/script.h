/* A script: the passes that evaluate an expression, for one set of shapes and layouts on one
 * engine. It knows leaves and the output only by number, and never changes while it runs. */
#ifndef EK_OPS_LAZY_SCRIPT_H
#define EK_OPS_LAZY_SCRIPT_H

#include "base/poll.h"
#include "compile/lower/graph.h"
#include "runtime/memory/job.h"

enum { EK_IN_SCRATCH = -1 };

typedef struct ek_buffer {
    int64_t slot;    /* a leaf's number, that after them for the output, or EK_IN_SCRATCH */
    bool is_foreign; /* it is host memory, and the engine is not the host */
    /* In the scratch memory: where, and until which step. */
    int64_t offset, bytes, last_step;
    struct ek_buffer *next;
    /* For a part of some packed weights, which is addressed as if it were a dense K by N matrix. */
    struct ek_packed_part *packed;
} ek_buffer;

typedef struct {
    ek_buffer *buffer; /* NULL for none */
    int64_t offset;    /* in bytes */
} ek_buffer_ref;

/* A product, a map, or a product with a map for its epilogue. */
typedef struct ek_script_step {
    struct ek_script_step *next;
    const ek_problem *problem;
    const ek_backend_plan *plan; /* optional */
    const ek_map *map;
    ek_buffer_ref operands[EK_OPERANDS], loads[EK_MAP_LOADS];
    int64_t flops;
    bool counts_negative_exponents; /* it writes one i64, and the run fails unless that is 0 */
} ek_script_step;

typedef struct {
    ek_script_step *steps;
    ek_expr_info info;
    size_t workspace_bytes; /* the most that one of its own plans needs */
} ek_script;

/* The order that was chosen for each chain of products, in turn. */
typedef struct ek_choice ek_choice;

enum { EK_MAX_NAMES = 32 };

typedef struct {
    int count;
    int names[EK_MAX_NAMES];
    int64_t values[EK_MAX_NAMES];
} ek_names;

/* All that a script depends on. */
typedef struct {
    const ek_graph *graph;
    ek_context *context;
    ek_engine *engine;
    ek_ordering ordering;
    const ek_names *names;
    const ek_view *inputs, *output; /* either may be NULL, for dense ones on the engine */
    bool goes_aside;                /* the output overlaps a leaf */
    bool has_own_plans;             /* if the back end can make them in the script's arena */
    /* A dry run is never run. It takes the inputs and the output for dense, whatever their
     * extents, and lets a slice reach outside its axis. */
    bool is_dry_run;
    /* If not NULL, the choices to follow. A dry run makes them, in that arena. */
    ek_choice **choices;
    ek_arena *choice_arena;
    ek_poll *poll; /* lets the caller stop the lowering; may be NULL */
} ek_setting;

/* Gives an extent's value. */
ek_status ek_resolve_extent(const ek_names *names, int64_t extent, int64_t *value);

ek_status ek_lower(const ek_setting *setting, ek_arena *arena, ek_script *script);

/* Fails if, with the setting's names, a view reaches outside its input. Lowering checks that too,
 * unless it is a dry run. */
ek_status ek_check_bounds(const ek_setting *setting, ek_arena *arena);

/* Gives each buffer in the scratch memory its offset, and the script its intermediate_bytes. */
void ek_place_buffers(ek_script *script);

/* Sets the engine. `flops` count only if ek_has_choice_of_engine(). */
ek_status ek_place_setting(ek_setting *setting, int64_t flops, void *queue);

/* Checks and binds the leaves and then the output, and sets `goes_aside`. If it succeeds,
 * ek_settle_output() must follow. */
ek_status ek_bind_setting(ek_setting *setting, void *queue, ek_bound_view *bound, ek_write *write);

/* `scratch` is memory of the engine's, of intermediate_bytes, aligned to a cache line. */
ek_status ek_run_script(const ek_setting *setting, const ek_script *script,
                        const ek_bound_view *bound, void *scratch, const ek_options *options);

/* The same, in `bytes` of scratch that are borrowed for this run. `is_repeated` is as for
 * ek_borrow_intermediates(). */
ek_status ek_run_script_borrowing(const ek_setting *setting, const ek_script *script,
                                  const ek_bound_view *bound, int64_t bytes, bool is_repeated,
                                  const ek_options *options);

/* Fails if `options` has what an evaluation does not take. Replaces NULL with the defaults. */
ek_status ek_check_lazy_options(const ek_options **options);

/* Fails unless the output has the type and shape of the root. */
ek_status ek_check_output(const ek_setting *setting);

ek_status ek_resolve_shape(const ek_names *names, const ek_expr *node, ek_shape *shape);

#endif
