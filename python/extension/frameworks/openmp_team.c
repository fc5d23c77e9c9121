/* A parallel-for over a parallel region. */
#include "openmp_team.h"

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct team {
    struct team *next;
    parallel_region region;
    int32_t threads;
    ek_context *context;
} team;

typedef struct {
    void (*task)(void *argument, int32_t index);
    void *argument;
    int32_t count;
    pthread_t caller;
    fenv_t modes; /* the caller's rounding and flushing to zero, which every task has */
    _Atomic int32_t next;
} shared_tasks;

/* The caller has the first task, so that its share of the operands stays in its own cache from one
 * call to the next. */
static void take_tasks(void *argument) {
    shared_tasks *const all = argument;
    fenv_t own;
    const bool is_caller = pthread_equal(pthread_self(), all->caller);
    if (is_caller) {
        all->task(all->argument, 0);
    } else {
        fegetenv(&own);
        fesetenv(&all->modes);
    }
    for (int32_t index; (index = all->next++) < all->count;)
        all->task(all->argument, index);
    if (!is_caller)
        fesetenv(&own);
}

/* The region always has the whole team, since GCC's runtime ends the threads that one leaves out.
 */
static void run_on_team(void *user_data, int32_t count, void (*task)(void *, int32_t),
                        void *argument) {
    const team *const own = user_data;
    shared_tasks all = {task, argument, count, pthread_self(), .next = 1};
    fegetenv(&all.modes);
    own->region(take_tasks, &all, (unsigned)own->threads, 0);
}

bool find_team_context(parallel_region region, int32_t threads, ek_context **context) {
    static team *teams;
    team *found = teams;
    while (found && (found->region != region || found->threads != threads))
        found = found->next;
    if (!found) {
        if (!(found = PyMem_RawMalloc(sizeof *found)))
            return RAISE(PyExc_MemoryError, "out of memory for a context");
        *found = (team){teams, region, threads, NULL};
        const ek_context_options options = {.backend = "cpu",
                                            .threads = threads,
                                            .parallel_for = region ? run_on_team : NULL,
                                            .parallel_for_data = found};
        if (!succeeded(ek_context_create(&options, &found->context))) {
            PyMem_RawFree(found);
            return false;
        }
        teams = found;
    }
    *context = found->context;
    return true;
}
