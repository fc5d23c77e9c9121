/* The independent steps of a network.
 *
 * Most steps of a large tree are too small to use all threads. A branch is a subtree of such steps,
 * which one thread runs from its leaves to its root, in memory of its own. Branches that wait for
 * nothing but earlier waves make a wave, which the threads share. All waves run before the rest of
 * the script:
 *
 *         a b   c d   e f   g h
 *          1     2     3     4         wave 1: the branches (1 2 5) and (3 4 6)
 *             5           6
 *                   7                  the rest
 *
 * The script keeps all its steps in their order too, for runs that cannot use the waves. Either way
 * each step has the same operands, and so the same bits. */
#ifndef EK_RUNTIME_SCRIPT_BRANCHES_H
#define EK_RUNTIME_SCRIPT_BRANCHES_H

#include "runtime/script/finish.h"

struct ek_wave {
    ek_wave *next;
    ek_script *branches; /* copies of the steps, solved for one thread */
    int32_t count, threads;
    double work;
};

/* Gives waves to a finished script on the host, as far as they save time and their memory fits.
 * Each of the script's intermediates must be read by only one product, as in a tree. */
ek_status ek_find_branches(ek_script *script, const ek_finishing *how);

#endif
