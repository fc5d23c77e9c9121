/* A line on a terminal's stderr that shows how far a long contraction has come. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <einkern/einkern.h>

#define ERASE_LINE "\r\033[K"
#define SECONDS_BETWEEN_REDRAWS 0.2

typedef struct progress_line {
    double due; /* the time of the next report */
    bool is_shown;
} progress_line;

/* Has `options` report to the line, if stderr is a terminal. */
void progress_start(progress_line *line, ek_options *options);

/* Erases the line, if it has been shown. */
void progress_end(const progress_line *line);

double seconds_now(void);

#endif
