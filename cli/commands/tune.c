/* `einkern tune`: the tuner, with its progress and its table. */
#include "commands.h"
#include "json.h"
#include "printable.h"
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t signal_number;

static void die_of(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

/* The first signals ask the tuner to stop and save. The third ends the command at once, which
 * leaves the file whole. The second must not, since `timeout` alone sends two. */
static void note_signal(int number) {
    static volatile sig_atomic_t count;
    signal_number = number;
    if (++count == 3)
        die_of(number);
}

typedef struct {
    bool json, is_terminal;
    double shown_at; /* the seconds that were left at the last report */
    int64_t rows, tried, failed;
    double before, after; /* the whole workload's seconds */
} display;

static bool show_progress(void *argument, const ek_tune_progress *progress) {
    display *const shown = argument;
    shown->tried = progress->tried;
    shown->failed = progress->failed;
    if (shown->shown_at - progress->seconds_left >=
        (shown->is_terminal ? SECONDS_BETWEEN_REDRAWS : 10)) {
        shown->shown_at = progress->seconds_left;
        char stage[44];
        snprintf(stage, sizeof stage, "%s", progress->stage);
        fprintf(stderr, "%s%4.0f s left, %" PRId64 " tried: ", shown->is_terminal ? ERASE_LINE : "",
                progress->seconds_left, progress->tried);
        print_escaped(stderr, stage, "");
        fputs(shown->is_terminal ? "" : "\n", stderr);
    }
    return !signal_number;
}

static void print_row(const ek_tuned_case *result) {
    printf("%10" PRId64, result->calls);
    if (*result->obstacle)
        printf(" %10s %10s %8s  ", "-", "-", "-");
    else
        printf(" %10s %10s %7.2fx  ", ek_format_duration(result->seconds_before).text,
               ek_format_duration(result->seconds_after).text,
               result->seconds_before / result->seconds_after);
    print_escaped(stdout, result->name, "");
    printf("%s%s%s\n", *result->changes || *result->obstacle ? ": " : "",
           *result->obstacle ? "not measured, " : "",
           *result->obstacle ? printable(result->obstacle).text : result->changes);
}

static void show_case(void *argument, const ek_tuned_case *result) {
    display *const shown = argument;
    if (shown->rows++ == 0) {
        fputs(shown->is_terminal ? ERASE_LINE : "", stderr);
        if (shown->json) {
            json_open(NULL, '{');
            json_open("cases", '[');
        } else {
            printf("%10s %10s %10s %8s  %s\n", "calls", "before", "after", "speedup", "case");
        }
    }
    shown->before += (double)result->calls * result->seconds_before;
    shown->after += (double)result->calls * result->seconds_after;
    if (!shown->json) {
        print_row(result);
        return;
    }
    json_open(NULL, '{');
    json_string("name", result->name);
    json_integer("calls", result->calls);
    json_measured("seconds_before", *result->obstacle ? NAN : result->seconds_before);
    json_measured("seconds_after", *result->obstacle ? NAN : result->seconds_after);
    json_string("changes", result->changes);
    json_string("obstacle", result->obstacle);
    json_close('}');
}

static void show_totals(const display *shown, const char *output) {
    if (shown->json) {
        json_close(']');
        json_measured("seconds_before", shown->before);
        json_measured("seconds_after", shown->after);
        json_integer("tried", shown->tried);
        json_integer("failed", shown->failed);
        json_bool("interrupted", signal_number != 0);
        json_close('}');
        return;
    }
    if (shown->after > 0)
        printf("%10s %10s %10s %7.2fx  all calls\n", "", ek_format_duration(shown->before).text,
               ek_format_duration(shown->after).text, shown->before / shown->after);
    printf("%s %" PRId64 " candidates, of which %" PRId64 " failed. ",
           signal_number ? "Interrupted after" : "Tried", shown->tried, shown->failed);
    if (!output)
        puts("The result is in the config folder, and is used by default.");
    else if (strcmp(output, "none") == 0)
        puts("The result is not saved.");
    else
        printf("To use the result, set EINKERN_TUNING=%s\n", output);
}

static outcome run_tune(const request *asked, ek_context *context) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    display shown = {
        .json = asked->json, .is_terminal = isatty(STDERR_FILENO), .shown_at = INFINITY};
    const ek_status status = ek_tune(
        &(ek_tune_options){.context = context,
                           .workload = asked->arguments.count ? asked->arguments.words[0] : NULL,
                           .dtype = asked->dtype,
                           .seconds = asked->budget,
                           .output = asked->output,
                           .progress = show_progress,
                           .report = show_case,
                           .user_data = &shown});
    if (status != EK_OK && status != EK_CANCELLED) {
        fputs(shown.is_terminal ? ERASE_LINE : "", stderr);
        return check(status);
    }
    show_totals(&shown, asked->output);
    if (signal_number && fflush(stdout) == 0)
        die_of(signal_number); /* so that a shell's loop ends too */
    return DONE;
}

const command tune_command = {
    .name = "tune",
    .synopsis = "[TABLE] [-o FILE]",
    .summary = "find faster sizes for a workload",
    .help =
        "Times other sizes on a workload, and saves those that are clearly faster. TABLE is what\n"
        "EINKERN_RECORD has written, or has the columns name, spec and sizes (in --dtype, by "
        "default\n"
        "f64), or routine, m, n, k, transa and transb. Without one, it is a general sweep.\n\n"
        "  --budget SECONDS    how long to take; the default is 60\n"
        "  -o FILE             the tuning file to merge the result into, or none. The default is\n"
        "                      ~/.config/einkern/tuning, which every program then uses\n\n"
        "Ctrl-C saves the best so far. Tune on an idle machine, with the threads that you will "
        "use.\n\n"
        "Examples:\n"
        "  EINKERN_RECORD=work.tsv ./their-program\n"
        "  einkern tune work.tsv --budget 60 -o my.tuning\n"
        "  EINKERN_TUNING=my.tuning ./their-program\n",
    .most_arguments = 1,
    .takes_output = true,
    .takes_budget = true,
    .run = run_tune,
};
