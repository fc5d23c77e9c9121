/* The library's one lock. */
#include "base/os/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void ek_lock(void) {
    pthread_mutex_lock(&mutex);
}

void ek_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_across_fork(void) {
    pthread_atfork(ek_lock, ek_unlock, ek_unlock);
}
