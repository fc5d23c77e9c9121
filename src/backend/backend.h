/* What a back end provides. Checking, caching and overlap are dealt with above it: it sees only
 * canonical problems whose output has elements and shares no memory with an input. */
#ifndef EK_BACKEND_BACKEND_H
#define EK_BACKEND_BACKEND_H

#include "backend/answer.h"
#include "backend/loops.h"
#include "backend/member.h"
#include "backend/product.h"
#include "backend/scratch.h"
#include "backend/space.h"
#include "base/dealer.h"
#include "base/dtype.h"
#include "problem/format.h"
#include "problem/map.h"
#include "problem/problem.h"
#include "tuning/sizes.h"

typedef struct ek_backend ek_backend;

/* An open back end with its settings. */
struct ek_device {
    const ek_backend *backend;
    const void *state; /* the back end's own */
    ek_space *space;   /* held by the device; NULL if it computes in host memory */
    ek_device_info info;
    ek_sizes sizes;
    _Atomic int32_t threads;
    ek_parallel_for_fn parallel_for; /* NULL for the library's own pool */
    void *parallel_for_data;
    uint8_t allows;        /* of EK_3M and EK_STRASSEN, in every problem */
    bool yields_to_openmp; /* a call from a parallel region stays on its thread */
    /* If it computes in host memory: for f32, f64, c64 and c128. Long vectors are for run_loop().
     */
    const ek_loops *loops[EK_DTYPES];
};

enum { EK_ALPHA, EK_BETA, EK_FACTORS };

/* A number in a device's memory. */
typedef struct {
    void *buffer;   /* NULL for none */
    int64_t offset; /* in bytes */
    bool is_real;   /* it has the type of the accumulator's parts, rather than the accumulator's */
} ek_device_factor;

/* A run of a map. Its output shares no memory with what it loads. */
typedef struct {
    const ek_map *map;
    void *data[EK_MAP_OPERANDS];     /* the rest are as in an ek_call */
    int64_t offset[EK_MAP_OPERANDS]; /* but on any device, that of a POSITION is its first value */
    char *scratch;                   /* the calling thread's, as much as the map needs */
    ek_scratch_store *store;         /* where the other threads take theirs */
    void *queue;
    ek_progress_fn progress;
    void *progress_data;
    bool is_awaited, is_on_one_thread;
} ek_map_call;

/* All that changes from one run of a problem to the next. */
typedef struct {
    void *data[EK_OPERANDS]; /* pointers, or buffers of the device's space */
    ek_value alpha, beta;    /* in the accumulator's type */
    /* This run's. It need not be the planned problem's, which is only the one to be fast for. */
    ek_beta_class beta_class;
    /* The other threads are busy with the rest of a group, a loop or a network. `thread` is then
     * this one's index among them. */
    bool is_on_one_thread;
    bool keeps_to_workspace; /* that is the caller's, so no thread may take memory of its own */
    int16_t thread;
    void *workspace; /* host memory, at any alignment */
    size_t workspace_bytes;
    ek_scratch_store *store; /* for threads to take their own from; NULL if they may not */
    ek_progress_fn progress;
    void *progress_data;
    /* For a problem that has one, with alpha 1 and beta 0. Its output is C, whose type in the
     * problem is the accumulator if the two have the same size and alignment. */
    const ek_map_call *epilogue;
    /* The rest are for a device with a space. */
    int64_t offset[EK_OPERANDS]; /* in bytes, from the start of each buffer */
    void *queue;
    /* The caller is going to wait for the result, so the device may wait for parts of it to report
     * its progress. Otherwise it only queues the work, and reports nothing. */
    bool is_awaited;
    /* What alpha and beta are still to be multiplied by. If that makes alpha 0, the inputs do not
     * count, and if it makes beta 0, C is not read. */
    ek_device_factor factors[EK_FACTORS];
} ek_call;

/* A call with alpha = 1 and beta = 0, and no pointers yet. */
static inline ek_call ek_plain_call(ek_dtype accumulator) {
    return (ek_call){.alpha = ek_one(accumulator), .beta_class = EK_BETA_ZERO};
}

/* The scaling of a call, for its first block of K. */
static inline ek_scaling ek_first_scaling(const ek_call *call, const bool conjugate[2]) {
    return (ek_scaling){call->alpha, call->beta, call->beta_class != EK_BETA_ZERO, conjugate[EK_A],
                        conjugate[EK_B]};
}

/* Whether a product needs no ek_scaling. Bytes beyond alpha's own may only make it say no. */
static inline bool ek_is_bare_sum(const ek_problem *problem, const ek_call *call) {
    const ek_value one = ek_one(problem->accumulator);
    return call->beta_class == EK_BETA_ZERO && !problem->conjugate[EK_A] &&
           !problem->conjugate[EK_B] && call->alpha.u64 == one.u64 && call->alpha.f64[1] == 0;
}

/* The first member of each back end's plan. */
struct ek_backend_plan {
    const char *strategy, *solver;
    char details[256];
    int32_t threads;
    /* The host memory that all threads want together, and the least that a run needs: the calling
     * thread's. The others then take their own, or else the run makes do with less. */
    size_t workspace_bytes, least_workspace_bytes;
    bool is_recordable; /* see ek_recorder */
    ek_shortcut shortcut;
};

/* A call of a plan, with no callback. For maps, see recording.h. */
typedef struct {
    const ek_backend_plan *plan;
    ek_call call;
} ek_planned_call;

/* For a device that can queue many calls, once it has recorded them, with one command. A recording
 * has their addresses and scalars, and may be used by one thread at a time. */
typedef struct {
    /* Queues nothing. */
    ek_status (*record)(const ek_planned_call *calls, int count, void **recording);
    /* May answer EK_ERROR_UNSUPPORTED for a queue, and has then done nothing. */
    ek_status (*replay)(ek_space *space, void *recording, void *queue);
    /* Its replays may still be in their queues. */
    void (*forget)(ek_space *space, void *recording);
} ek_recorder;

/* Some whole clusters of a group. Their inputs have one type each, and so has their output. */
typedef struct {
    const ek_device *device;
    const ek_member *members;
    int64_t count;
    int32_t family_count; /* above the number of every family */
    ek_arena *arena;
} ek_group_request;

/* For a device with a space, which runs many members of a group in one launch. */
typedef struct {
    /* Whether a member should. If not, it runs by itself, as any other problem does. */
    bool (*joins)(const ek_device *device, const ek_problem *problem);
    ek_status (*plan)(const ek_group_request *request, void **plan);
    /* Each of `places` is a buffer with an int64_t for each tensor of an operand, which is its
     * offset from that operand of the call; or NULL if the operand is one tensor. */
    ek_status (*run)(void *plan, const ek_call *call, void *const places[EK_OPERANDS]);
    /* Frees what a plan keeps on the device. Its runs may still be in their queues. */
    void (*forget)(void *plan);
} ek_group_slots;

/* The slots that only a back end which computes in host memory has. */
typedef struct {
    /* Whether a problem is too small to be worth a plan. `trace` may be NULL. */
    bool (*is_small)(const ek_device *device, const ek_problem *problem, ek_trace *trace);

    /* Runs such a problem, with no allocation, lock or thread and the bits that its plan would
     * give, or a routine that needs no plan at any size. Returns false if it is neither. */
    bool (*run_small)(const ek_device *device, const ek_problem *problem, const ek_call *call);

    /* The same for a product that has no descriptor. */
    bool (*run_product)(const ek_device *device, ek_dtype dtype, const ek_product *product,
                        void *const operands[EK_OPERANDS], const ek_scaling *scaling);

    /* Finds one call that runs a small problem whose offsets are 0, at less cost than its plan
     * would have. If there is none, the shortcut's `run` is NULL. */
    ek_status (*find_shortcut)(const ek_device *device, const ek_problem *problem, ek_arena *arena,
                               ek_shortcut *shortcut);

    /* Runs any problem on the stack, however slowly. */
    void (*run_without_memory)(const ek_device *device, const ek_problem *problem,
                               const ek_call *call);

    /* These run the loops of loops.h at any length, on the device's threads. */
    ek_outcome (*run_loop)(const ek_device *device, ek_dtype dtype, ek_loop loop,
                           const ek_vector_task *task);
    void (*run_columns)(const ek_device *device, ek_dtype dtype, ek_column_loop loop,
                        const ek_column_task *task);

    /* For sharing out steps: a problem's cycles on one core, the threads that so many cycles
     * deserve, and a call of `run` on each of some threads. */
    int64_t (*estimate_work)(const ek_device *device, const ek_problem *problem);
    int32_t (*count_threads)(const ek_device *device, int64_t work);
    void (*deal)(const ek_device *device, ek_dealing how, ek_hand_fn run, void *argument);
} ek_host_slots;

struct ek_backend {
    const char *name;
    const char *options; /* the keys that open() takes, separated by commas */
    ek_size_table sizes;
    /* The indices of those sizes that the runtime reads. */
    struct {
        int triangle_rows;   /* the most rows of a triangle that the back end is given */
        int early_sum_reuse; /* see ek_early_sum_reuse() */
        int scratch_bytes;   /* the most memory that one problem borrows */
        int gram_side;       /* on the host: see ek_derive_gram() */
    } size_index;

    /* Sets *count to the number of devices and describes the first `capacity`. If there are none,
     * it fails and says why. */
    ek_status (*list)(const ek_backend *backend, ek_device_info *devices, int capacity, int *count);

    /* Optional: the same for the libraries that it loads beside its driver. */
    ek_status (*list_libraries)(const ek_backend *backend, ek_library_info *list, int capacity,
                                int *count);

    /* Sets state, space and info. `options` are the "key=value,..." after the name, and have only
     * keys that are listed above. `queue` is that of ek_context_options. */
    ek_status (*open)(const char *options, void *queue, ek_device *device);

    /* May say EK_ERROR_UNSUPPORTED. The device outlives the plans. */
    ek_status (*plan)(const ek_request *request, ek_answer *answer);

    /* Any number of threads may run one plan at once. With a space, it only queues the work. */
    ek_status (*run)(const ek_backend_plan *plan, const ek_call *call);

    /* A hash of a plan's choices. Two plans of one problem that have the same are as fast. */
    uint64_t (*digest)(const ek_backend_plan *plan);

    /* Into how many parts to deal a map's reduction out. It depends on the shape alone. */
    int64_t (*count_parts)(const ek_device *device, const ek_map *map);

    /* Optional: the scratch that each thread needs for a map with totals. */
    int64_t (*count_map_scratch)(const ek_device *device, const ek_map *map);

    ek_status (*run_map)(const ek_device *device, const ek_map_call *call);

    /* Optional: whether a product is better off with its epilogue as a pass of its own. */
    bool (*declines_epilogue)(const ek_device *device, const ek_problem *problem);

    const ek_recorder *recorder;  /* optional */
    const ek_group_slots *groups; /* for a device with a space */

    /* Optional: how to store weights of one type, as B, that will multiply an A of another. */
    ek_format (*weights_format)(const ek_device *device, ek_dtype weights, ek_dtype partner,
                                ek_dtype accumulator);

    ek_status (*measure)(const ek_device *device, ek_dtype dtype, int64_t working_set,
                         ek_roofline *roofline);

    ek_host_slots host; /* all NULL for a device with a space */
};

/* The lines in a strip of quantised weights. */
static inline int32_t ek_coded_width(const ek_device *device) {
    return device->backend->weights_format
               ? device->backend->weights_format(device, EK_F32, EK_F32, EK_F32).width
               : 1;
}

/* The most scratch memory for all the threads of a call. There is no such limit until the caller
 * sets the size that by default is for each thread. */
static inline int64_t ek_scratch_bound(const ek_device *device) {
    const int index = device->backend->size_index.scratch_bytes;
    return device->sizes.sources[index] == EK_FROM_DEFAULT ? INT64_MAX
                                                           : ek_size_value(&device->sizes, index);
}

/* Opens "name[:key=value,...]". The error for an unknown name or key lists the known ones. */
ek_status ek_open_device(const char *selector, void *queue, ek_device *device);

/* For a back end's open(): reads an option that is a number from 0 to `most`. Leaves *value alone
 * if it is not given, and fails with `refusal` if it is anything else. */
ek_status ek_read_option(const char *backend, const char *options, const char *name, int most,
                         ek_status refusal, int *value);

/* The CPU with its best instruction set, whatever the environment says. */
ek_device_info ek_describe_host(void);

/* Finds the first device that is a GPU, in the order of the registry. */
bool ek_find_gpu(ek_device_info *device);

bool ek_is_size_of_any_backend(const char *name);

#endif
