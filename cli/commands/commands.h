/* The commands. Each is defined beside its code, with its help, and main.c lists them. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "request.h"

typedef struct command {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;  /* one line */
    const char *help;     /* the rest, ending with examples */
    int fewest_arguments, most_arguments;
    bool takes_tensors, takes_output, takes_sizes, takes_small, takes_budget;
    /* The request has been checked against the fields above. */
    outcome (*run)(const request *asked, ek_context *context);
} command;

extern const command einsum_command, matmul_command, info_command, explain_command, bench_command,
    devices_command, check_command, params_command, tune_command;

#endif
