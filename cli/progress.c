/* Shows progress, once the command has taken long enough for anyone to wonder. */
#include "progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double first_delay = 0.5;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool report(void *argument, double fraction_done) {
    progress_line *const line = argument;
    if (seconds_now() >= line->due) {
        *line = (progress_line){seconds_now() + SECONDS_BETWEEN_REDRAWS, true};
        fprintf(stderr, ERASE_LINE "%3.0f%% done", 100 * fraction_done);
    }
    return true;
}

void progress_start(progress_line *line, ek_options *options) {
    *line = (progress_line){seconds_now() + first_delay, false};
    options->progress = isatty(STDERR_FILENO) ? report : NULL;
    options->progress_data = line;
}

void progress_end(const progress_line *line) {
    if (line->is_shown)
        fputs(ERASE_LINE, stderr);
}
