/* The threads and callbacks of a caller. */
#include "support/callers.h"

#include <limits.h>

pthread_t start(void *(*work)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, work, argument), 0);
    return thread;
}

bool succeeded(pthread_t thread) {
    void *result = NULL;
    return pthread_join(thread, &result) == 0 && result;
}

bool succeeds_on_a_small_stack(void *(*work)(void *), void *argument) {
#ifdef __SANITIZE_ADDRESS__ /* which pads every variable, and keeps tiles on the stack */
    enum { SMALL_STACK = 96 << 10 };
#else
    enum { SMALL_STACK = 64 << 10 };
#endif
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const size_t least = (size_t)PTHREAD_STACK_MIN; /* more than that on aarch64 */
    assert_int_equal(
        pthread_attr_setstacksize(&attributes, least > SMALL_STACK ? least : SMALL_STACK), 0);
    pthread_attr_setguardsize(&attributes, 1 << 20); /* so that no frame can step over it */
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &attributes, work, argument), 0);
    pthread_attr_destroy(&attributes);
    return succeeded(thread);
}

bool watch(void *user_data, double fraction_done) {
    watcher *const w = user_data;
    w->misbehaved |= !pthread_equal(pthread_self(), w->caller) ||
                     !(fraction_done >= w->latest && fraction_done <= 1);
    w->latest = fraction_done;
    return ++w->calls != w->cancel_at;
}

void run_backwards(void *user_data, int32_t count, void (*task)(void *, int32_t), void *argument) {
    parallel_for_log *const log = user_data;
    if (log) {
        log->calls++;
        log->widest = count > log->widest ? count : log->widest;
    }
    while (count-- > 0)
        task(argument, count);
}
