/* A group: many products in host memory, of different shapes, that share the threads by their cost.
 * The result is that of running them one after another, even if some add to one output or read
 * another's, and has the same bits on any number of threads. */
#ifndef EK_RUNTIME_SCRIPT_GROUP_H
#define EK_RUNTIME_SCRIPT_GROUP_H

#include "runtime/context.h"
#include "runtime/script/script.h"

/* The members of a group that differ only in their pointers. */
typedef struct {
    ek_problem problem; /* canonical */
    ek_call call;       /* the scalars */
    int64_t count;      /* if it is 0, nothing else is looked at */
    const void *const *data[EK_OPERANDS];
} ek_family;

/* Which family is to be described. */
typedef struct {
    int64_t number;
    /* Its first entry in the caller's lists: the sum of what the calls for earlier families have
     * returned. */
    int64_t first;
    /* It is known to have several members. Otherwise the describer may look through its entries, to
     * see whether they make one problem with a batch. */
    bool has_several;
} ek_family_key;

/* Families are described when they are needed, so that a group takes no memory of its own. */
struct ek_group {
    int64_t family_count;
    /* Returns how many entries the family has in the caller's lists. Any thread may call it. */
    int64_t (*describe)(const void *source, ek_family_key key, ek_family *family);
    const void *source;
};

/* Runs one member, and cannot fail. `solution` may be NULL. */
typedef void (*ek_member_fn)(ek_engine *engine, const ek_problem *problem,
                             const ek_solution *solution, const ek_call *call);

/* If there is no memory for sharing the members out, they run in order. */
ek_status ek_run_group(ek_engine *engine, const ek_group *group, ek_member_fn run_member);

#endif
