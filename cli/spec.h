/* Scans an einsum spec for its labels. Its grammar is the library's to judge. */
#ifndef CLI_SPEC_H
#define CLI_SPEC_H

#include <einkern/units.h>

#include <stdint.h>

enum { ELLIPSIS = '.', CODE_POINTS = 0x110000 }; /* a label is its code point, or ELLIPSIS */

/* Reads a label and moves past it, or returns 0. */
int read_label(const char **text);

/* The next label of an input's term. At the term's end it returns 0, and moves to the next term. */
int next_label(const char **spec);

int32_t count_inputs(const char *spec);

/* A label as a spec has it, in UTF-8. */
ek_text label_text(int label);

#endif
