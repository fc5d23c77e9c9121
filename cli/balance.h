/* Magnitudes for a network's made-up inputs that keep its intermediates and its result in range. */
#ifndef CLI_BALANCE_H
#define CLI_BALANCE_H

#include "equation.h"

/* Sets one magnitude for each input, such that if every element of each is its magnitude, every
 * element of the result is 1. An intermediate of n elements then has them from 1/n to 1. */
outcome balance_inputs(const equation *labelled, const operands *all, double *magnitudes);

#endif
