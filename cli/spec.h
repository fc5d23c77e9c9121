/* Scans an einsum spec for its labels. Its grammar is the library's to judge. */
#ifndef CLI_SPEC_H
#define CLI_SPEC_H

#include <stdint.h>

enum { ELLIPSIS = '.', LABELS = 128 }; /* a label is its ASCII letter, or ELLIPSIS */

/* Reads a label and moves past it, or returns 0. */
int read_label(const char **text);

/* The next label of an input's term. At the term's end it returns 0, and moves to the next term. */
int next_label(const char **spec);

int32_t count_inputs(const char *spec);

#endif
