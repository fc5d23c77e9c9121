/* Tensor networks in JSON files: the labels and the shapes, with no elements. */
#ifndef CLI_FILES_NETWORK_H
#define CLI_FILES_NETWORK_H

#include "../equation.h"

/* Sets the equation, and the shapes of the inputs and the result. "-" is standard input. Call
 * equation_free() and operands_free() whatever the outcome. */
outcome read_network(const char *path, ek_dtype dtype, equation *labelled, operands *all);

#endif
