/* Telling a forked child from its parent. */
#ifndef EK_BASE_PROCESS_H
#define EK_BASE_PROCESS_H

/* The process's ID, without the system call that getpid() is. It is never 0. */
int ek_process(void);

#endif
