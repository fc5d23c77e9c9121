/* A pool of threads that spin briefly and then park. It serves one call at a time, starts its
 * threads when they are first needed, forgets them in a forked child and joins them on unloading.
 */
#include "base/os/pool.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORKERS = 1023 };

/* A worker's mailbox. The caller posts a job, and takes it back if the worker is late. */
enum { IDLE, POSTED, RUNNING, QUIT };

typedef struct {
    _Alignas(EK_CACHE_LINE) _Atomic int state;
    _Atomic bool parked; /* someone sleeps on `changed`: the worker, or a caller waiting for it */
    void (*task)(void *argument, int32_t index);
    void *argument;
    double spin_seconds;
    fenv_t environment;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
} mailbox;

static struct {
    _Atomic bool busy;
    int workers;
    bool has_warned;
    mailbox mailboxes[MAX_WORKERS];
} pool;

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Returns once the state is not `state`. */
static void wait_while(mailbox *box, int state, double spin_seconds) {
    for (double deadline = 0;;) {
        for (int spin = 0; spin < 128; spin++) {
            if (box->state != state)
                return;
            relax();
        }
        if (deadline == 0)
            deadline = ek_now() + spin_seconds;
        else if (ek_now() > deadline)
            break;
        sched_yield(); /* whoever we wait for may need this very core */
    }
    pthread_mutex_lock(&box->mutex);
    for (box->parked = true; box->state == state; box->parked = true)
        pthread_cond_wait(&box->changed, &box->mutex);
    pthread_mutex_unlock(&box->mutex);
}

static void announce(mailbox *box, int state) {
    box->state = state;
    if (box->parked) {
        pthread_mutex_lock(&box->mutex);
        box->parked = false;
        pthread_mutex_unlock(&box->mutex);
        pthread_cond_broadcast(&box->changed);
    }
}

static bool claim(mailbox *box, int next_state) {
    int expected = POSTED;
    return atomic_compare_exchange_strong(&box->state, &expected, next_state);
}

/* A worker serves the whole process, so it does not keep the pinning of whoever needed it first. */
static void adopt_process_affinity(void) {
    cpu_set_t masks[8];
    if (sched_getaffinity(getpid(), sizeof masks, masks) == 0)
        sched_setaffinity(0, sizeof masks, masks);
}

static void *serve(void *argument) {
    mailbox *const box = argument;
    adopt_process_affinity();
    for (double spin_seconds = 0; box->state != QUIT; wait_while(box, IDLE, spin_seconds)) {
        if (!claim(box, RUNNING))
            continue;
        spin_seconds = box->spin_seconds;
        fesetenv(&box->environment); /* the caller's rounding and flush-to-zero */
        box->task(box->argument, (int32_t)(box - pool.mailboxes) + 1);
        announce(box, IDLE);
    }
    return NULL;
}

/* Workers block every signal that is sent, so that handlers run on the program's own threads. */
static int start_worker(mailbox *box) {
    *box = (mailbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    const int error = pthread_create(&box->thread, NULL, serve, box);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error;
}

/* Starts workers until there are `wanted`, and returns how many of those exist. */
static int grow(int wanted) {
    while (pool.workers < wanted && pool.workers < MAX_WORKERS) {
        const int error = start_worker(&pool.mailboxes[pool.workers]);
        if (error) {
            if (!pool.has_warned)
                ek_warn("cannot create a thread (%s): running on %d instead of %d", strerror(error),
                        pool.workers + 1, wanted + 1);
            pool.has_warned = true;
            break;
        }
        pool.workers++;
    }
    return (int)ek_min(wanted, pool.workers);
}

void ek_run_on_pool(int32_t count, void (*task)(void *argument, int32_t index), void *argument,
                    double spin_seconds) {
    const bool has_pool = count > 1 && !atomic_exchange(&pool.busy, true);
    const int helpers = has_pool ? grow(count - 1) : 0;
    for (mailbox *box = pool.mailboxes; box < pool.mailboxes + helpers; box++) {
        box->task = task;
        box->argument = argument;
        box->spin_seconds = spin_seconds;
        fegetenv(&box->environment);
        announce(box, POSTED);
    }
    task(argument, 0);
    for (int32_t index = 1; index < count; index++)
        if (index > helpers || claim(&pool.mailboxes[index - 1], IDLE))
            task(argument, index);
    for (mailbox *box = pool.mailboxes; box < pool.mailboxes + helpers; box++)
        wait_while(box, RUNNING, spin_seconds);
    if (has_pool)
        pool.busy = false;
}

static void forget_workers(void) {
    pool.workers = 0;
    pool.busy = false;
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

/* Ends the workers when the library is unloaded. The pool is left marked busy, so a later call runs
 * on the caller's thread alone. If it is busy already, the process is exiting in the middle of a
 * call, and the exit ends the workers. */
__attribute__((destructor)) static void join_workers(void) {
    if (atomic_exchange(&pool.busy, true))
        return;
    for (mailbox *box = pool.mailboxes; box < pool.mailboxes + pool.workers; box++) {
        announce(box, QUIT);
        pthread_join(box->thread, NULL);
    }
    pool.workers = 0;
}
