/* Hanging the tree of a closed network from one of its tensors. */
#ifndef EK_COMPILE_GRADIENTS_ROOT_H
#define EK_COMPILE_GRADIENTS_ROOT_H

#include "base/arena.h"
#include "compile/network.h"

/* Takes the pairs of an einsum of two or more inputs, whose cotangent is tensor number `inputs`.
 * Gives those of the einsum whose output is the tensor `top`, and which has the cotangent for an
 * input in its place. The pairs of each subtree are consecutive. */
ek_status ek_hang_from(int32_t top, int32_t inputs, const ek_pair *pairs, ek_arena *arena,
                       ek_pair **hung);

#endif
