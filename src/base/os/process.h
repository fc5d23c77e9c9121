/* Telling a forked child from its parent. */
#ifndef EK_BASE_OS_PROCESS_H
#define EK_BASE_OS_PROCESS_H

/* The process's ID, without the system call that getpid() is. It is never 0. */
int ek_process(void);

/* Has `forget` called in each forked child, for what the child must not inherit. */
void ek_after_fork(void (*forget)(void));

#endif
