/* The process's record of its problems, as a table that the tuner reads. */
#ifndef EK_RUNTIME_RECORD_H
#define EK_RUNTIME_RECORD_H

#include "problem/notation.h"

/* The first line is this and a number. */
#define EK_RECORD_MARK "# einkern workload, format "
enum { EK_RECORD_FORMAT = 1 };

/* Creates the file, or checks that it is a record. A process has one: the latest. */
ek_status ek_begin_record(const char *path);

/* It does nothing before that, or after a write has failed. */
void ek_record(const ek_problem *problem);

#endif
