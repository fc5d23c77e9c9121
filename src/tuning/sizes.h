/* Named sizes. A back end declares each number that its choices depend on in a table, and reads the
 * values by index. */
#ifndef EK_TUNING_SIZES_H
#define EK_TUNING_SIZES_H

#include <einkern/params.h>
#include <einkern/plan.h>

#include <stdatomic.h>

#define EK_MAX_SIZES 48

typedef enum { EK_THRESHOLD, EK_TILE, EK_REGISTER_TILE, EK_CACHE, EK_BESPOKE } ek_size_class;

/* What a default is a multiple of. */
typedef enum { EK_ONE, EK_VECTOR_BYTES, EK_L1_BYTES, EK_L2_BYTES, EK_L3_BYTES } ek_size_basis;

typedef struct ek_size {
    const char *name, *description;
    ek_size_class size_class;
    ek_size_basis basis;
    double multiple; /* the default is multiple * basis, within the range */
    int64_t minimum, maximum;
    /* Thresholds only: what is compared with it, and the outcome that it comes after, if any. */
    const char *quantity;
    const struct ek_size *parent;
    bool parent_reached;
} ek_size;

/* The values may change while they are being read, one at a time: any mix of them is legal. */
typedef struct {
    const ek_size *declared;
    int count;
    int64_t defaults[EK_MAX_SIZES];
    _Atomic int64_t values[EK_MAX_SIZES];
} ek_sizes;

void ek_sizes_init(ek_sizes *sizes, const ek_size *declared, int count,
                   const ek_device_info *device);

static inline int64_t ek_size_value(const ek_sizes *sizes, int index) {
    return atomic_load_explicit(&sizes->values[index], memory_order_relaxed);
}

/* These do what their namesakes in params.h promise. */
ek_status ek_sizes_set(ek_sizes *sizes, const char *name, int64_t value);
ek_status ek_sizes_set_all(ek_sizes *sizes, const char *assignments);
ek_status ek_sizes_get(const ek_sizes *sizes, const char *name, int64_t *value);
ek_param_info ek_sizes_describe(const ek_sizes *sizes, int index);

/* The comparisons that led to a plan. */
typedef struct {
    int count;
    ek_comparison comparisons[16];
} ek_trace;

/* Whether `quantity` reaches a threshold. The comparison joins `trace`, unless that is NULL. */
static inline bool ek_reaches(const ek_sizes *sizes, int index, int64_t quantity, ek_trace *trace) {
    const int64_t threshold = ek_size_value(sizes, index);
    if (trace && trace->count < (int)(sizeof trace->comparisons / sizeof(ek_comparison)))
        trace->comparisons[trace->count++] =
            (ek_comparison){.threshold_name = sizes->declared[index].name,
                            .quantity_name = sizes->declared[index].quantity,
                            .quantity = quantity,
                            .threshold = threshold,
                            .reached = quantity >= threshold};
    return quantity >= threshold;
}

#endif
