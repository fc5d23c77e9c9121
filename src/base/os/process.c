/* The process's ID, which is asked for once in the parent and once in each child. */
#include "base/os/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic int known;

int ek_process(void) {
    if (known == 0)
        known = getpid();
    return known;
}

void ek_after_fork(void (*forget)(void)) {
    pthread_atfork(NULL, NULL, forget);
}

static void forget_id(void) {
    known = 0;
}

__attribute__((constructor)) static void forget_in_child(void) {
    ek_after_fork(forget_id);
}
