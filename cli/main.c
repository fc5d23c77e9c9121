/* The `einkern` command: finds the command asked for, makes its context and runs it. */
#include "commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const command *const commands[] = {
    &einsum_command,  &matmul_command, &info_command,   &explain_command, &bench_command,
    &devices_command, &check_command,  &params_command, &tune_command,    NULL};

static const char common_flags[] =
    "Flags for every command:\n"
    "  --backend NAME      cpu (the default), opencl, cuda or auto; with options: cuda:device=1\n"
    "  --machine NAME      plan for epyc-64, xeon-2x56, epyc-192, arm-64, or "
    "cores=N,l3_cores=N,...\n"
    "  --threads N         use at most N threads\n"
    "  --dtype TYPE        bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, c64 or c128\n"
    "  --ordering METHOD   for three or more operands: auto (the default), greedy or optimal\n"
    "  --effort SECONDS    search for their order for about this long on one core\n"
    "  --minimize WHAT     what that order minimises: time (the default), flops or size\n"
    "  --memory-limit N    slice them until their intermediates fit in N bytes, as in 512M\n"
    "  --param NAME=VALUE  set a size that `einkern params` lists; may be repeated\n"
    "  --tuning FILE       take sizes from this file of `einkern tune`, or from none\n"
    "  --json              print JSON\n"
    "  -h, --help          describe the command\n"
    "  --version           print the version\n";

static const char examples[] = "Examples:\n"
                               "  einkern einsum 'abcd,ce->abed' a.npy b.npy -o c.npy\n"
                               "  einkern matmul x.csv model.safetensors:weight\n"
                               "  einkern explain 'ij,jk->ik' --sizes i=8,j=9,k=10\n"
                               "  einkern explain network.json --effort 10 --memory-limit 2G\n"
                               "  einkern bench 'ij,jk->ik' --sizes i=960,j=960,k=960 --dtype f32\n"
                               "  einkern einsum --help\n";

static void print_overview(FILE *stream) {
    fputs("Usage: einkern COMMAND [ARGUMENT...] [FLAG...]\n\n"
          "Matrix products and tensor contractions at the hardware's speed.\n\n"
          "Commands:\n",
          stream);
    for (int i = 0; commands[i]; i++)
        fprintf(stream, "  %-7s %-23s %s\n", commands[i]->name, commands[i]->synopsis,
                commands[i]->summary);
    fprintf(stream, "\n%s\n%s", common_flags, examples);
}

static outcome find_command(const char *name, const command **found) {
    for (int i = 0; commands[i]; i++) {
        *found = commands[i];
        if (strcmp(name, commands[i]->name) == 0)
            return DONE;
    }
    return FAIL(MISUSED, "unknown command '%s'; see einkern --help", name);
}

static outcome check_usage(const command *chosen, const request *asked) {
    if (asked->arguments.count < chosen->fewest_arguments)
        return FAIL(MISUSED, "too few arguments; usage: einkern %s %s", chosen->name,
                    chosen->synopsis);
    if (asked->arguments.count > chosen->most_arguments)
        return FAIL(MISUSED, "unexpected argument '%s'; usage: einkern %s %s",
                    asked->arguments.words[chosen->most_arguments], chosen->name, chosen->synopsis);
    if (asked->output && !chosen->takes_output)
        return FAIL(MISUSED, "%s writes no file, so it takes no -o", chosen->name);
    if (asked->format && !(asked->output && chosen->takes_tensors))
        return FAIL(MISUSED, "--format goes with the -o of einsum or matmul");
    if (asked->decimal_mark && !chosen->takes_tensors)
        return FAIL(MISUSED, "%s reads no tensors, so it takes no --decimal", chosen->name);
    if (asked->sizes && !chosen->takes_sizes)
        return FAIL(MISUSED, "%s takes no --sizes", chosen->name);
    if (asked->small && !chosen->takes_small)
        return FAIL(MISUSED, "%s takes no --small", chosen->name);
    if (asked->budget > 0 && !chosen->takes_budget)
        return FAIL(MISUSED, "%s takes no --budget", chosen->name);
    return DONE;
}

static void print_warning(void *unused, const char *message) {
    (void)unused;
    complain("warning: %s", message);
}

/* A machine's name and facts are options of the CPU back end. */
static outcome select_machine(const request *asked, char *selector, size_t capacity) {
    const char *const backend = asked->backend ? asked->backend : "cpu";
    const bool is_named = asked->machine[strcspn(asked->machine, "=,")] != '=';
    if (strcmp(backend, "cpu") != 0 && strncmp(backend, "cpu:", strlen("cpu:")) != 0)
        return FAIL(MISUSED, "--machine describes a CPU, so it cannot go with --backend %s",
                    backend);
    if ((size_t)snprintf(selector, capacity, "%s%c%s%s", backend, strchr(backend, ':') ? ',' : ':',
                         is_named ? "machine=" : "", asked->machine) >= capacity)
        return FAIL(MISUSED, "--machine and --backend may have about %zu characters together",
                    capacity);
    return DONE;
}

static outcome run_in_context(const command *chosen, const request *asked) {
    ek_set_log_callback(print_warning, NULL);
    char selector[256];
    if (asked->machine)
        TRY(select_machine(asked, selector, sizeof selector));
    const ek_context_options options = {.backend = asked->machine ? selector : asked->backend,
                                        .threads = asked->threads,
                                        .tuning = asked->tuning};
    ek_context *context;
    TRY(check(ek_context_create(&options, &context)));

    outcome result = DONE;
    for (int i = 0; i < asked->params.count && result == DONE; i++)
        result = check(ek_context_set_params(context, asked->params.words[i]));
    if (result == DONE)
        result = chosen->run(asked, context);
    ek_context_destroy(context);
    return result;
}

static outcome serve(const request *asked) {
    if (asked->version) {
        printf("einkern %s\n", ek_version());
        return DONE;
    }
    if (!asked->command) {
        print_overview(asked->help ? stdout : stderr);
        return asked->help ? DONE : MISUSED;
    }
    const command *chosen;
    TRY(find_command(asked->command, &chosen));
    if (asked->help) {
        printf("Usage: einkern %s%s%s\n\n%s\n%s", chosen->name, *chosen->synopsis ? " " : "",
               chosen->synopsis, chosen->help, common_flags);
        return DONE;
    }
    TRY(check_usage(chosen, asked));
    return run_in_context(chosen, asked);
}

/* Opens any standard descriptor that is closed. If stderr were left closed, the output file would
 * take its number and receive the warnings. */
static void occupy_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv) {
    occupy_standard_descriptors();
    request asked;
    outcome result = request_parse(argc, argv, &asked);
    if (result == DONE)
        result = serve(&asked);
    request_free(&asked);
    if (fflush(stdout) != 0 || ferror(stdout))
        result = FAIL(FAILED, "cannot write to standard output: %s", strerror(errno));
    return (int)result;
}
