/* The machine that plans are made for: the one that is present, or one that is described. */
#ifndef EK_BACKEND_CPU_THREADS_MACHINE_H
#define EK_BACKEND_CPU_THREADS_MACHINE_H

#include <einkern/device.h>

#include <stdbool.h>

#define EK_MACHINE_OPTIONS                                                                         \
    "machine,cores,siblings,slow_cores,l1_kib,l2_kib,l3_kib,l2_cores,l3_cores,nodes"

/* Applies those options of a list, if it has any, to the description of the present machine. */
ek_status ek_describe_machine(const char *options, ek_device_info *machine);

/* How some threads are expected to lie on a machine. The system spreads them over the caches, and
 * fills every fast core before it uses a slow one or a sibling. */
typedef struct {
    int32_t teams;      /* of threads that share an L3 */
    int32_t l2_sharers; /* the threads that share an L2 */
    bool is_uneven;     /* some of them are slower than others */
} ek_spread;

ek_spread ek_spread_threads(const ek_device_info *machine, int32_t threads);

#endif
