/* Mutexes, and work that is done once. */
#ifndef EK_BASE_OS_MUTEX_H
#define EK_BASE_OS_MUTEX_H

#include <pthread.h>

typedef pthread_mutex_t ek_mutex;

static inline void ek_mutex_init(ek_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

static inline void ek_mutex_lock(ek_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

static inline void ek_mutex_unlock(ek_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

static inline void ek_mutex_destroy(ek_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

typedef pthread_once_t ek_once;
#define EK_NOT_YET PTHREAD_ONCE_INIT

/* Calls `work` the first time. A thread that comes meanwhile waits for it to end. */
static inline void ek_do_once(ek_once *once, void (*work)(void)) {
    pthread_once(once, work);
}

#endif
