/* What a command line asks for. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "outcome.h"

#include <einkern/einkern.h>

typedef struct word_list {
    int count;
    const char **words;
} word_list;

/* The texts point into argv. What was not given is 0 or NULL. */
typedef struct request {
    const char *command;
    word_list arguments; /* the words after the command that are not flags */
    word_list params;
    const char *output, *format, *sizes, *backend, *machine, *tuning;
    char decimal_mark;
    double budget, effort;
    int32_t threads;
    ek_dtype dtype;
    ek_ordering ordering;
    ek_objective minimize;
    int64_t memory_limit;
    bool small, json, help, version;
} request;

/* Flags may come anywhere before a "--". Call request_free() whatever the outcome. */
outcome request_parse(int argc, char **argv, request *asked);

void request_free(request *asked);

/* The library's options for what was asked. */
ek_options request_options(const request *asked, ek_context *context);

/* Reads the decimal digits at *text and moves past them. False if there are none, or if they
 * overflow. */
bool read_count(const char **text, int64_t *count);

#endif
