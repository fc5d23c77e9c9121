/* The process's record of its problems, as a table that the tuner reads. */
#ifndef EK_RUNTIME_RECORD_H
#define EK_RUNTIME_RECORD_H

#include "problem/notation.h"

/* A record's first line is this text and the number of its format. */
#define EK_RECORD_MARK "# einkern workload, format "
enum { EK_RECORD_FORMAT = 1 };

/* Creates the file, or checks that it is a record. A process records to one file: the latest
 * given. */
ek_status ek_begin_record(const char *path);

/* Counts a call. It does nothing before ek_begin_record(), or after a write has failed. */
void ek_record(const ek_problem *problem);

#endif
