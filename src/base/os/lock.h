/* The library's one lock, for brief work on shared tables. It is held across fork(), so that a
 * child inherits those tables whole. Nothing that computes, waits or warns may hold it. */
#ifndef EK_BASE_OS_LOCK_H
#define EK_BASE_OS_LOCK_H

void ek_lock(void);
void ek_unlock(void);

#endif
