/* `einkern check`: the conformance suite, on the chosen back end. */
#include "commands.h"
#include "json.h"

#include <stdio.h>

static const char *const verdicts[] = {
    [EK_PASSED] = "passed", [EK_FAILED] = "FAILED", [EK_SKIPPED] = "skipped"};

/* Each line is flushed, since a device may take seconds to compile the next check's kernels. */
static bool print_result(void *unused, const ek_check_result *result) {
    (void)unused;
    printf("%-8s %s%s%s\n", verdicts[result->verdict], result->name, *result->message ? ": " : "",
           result->message);
    return fflush(stdout) == 0;
}

static bool print_result_json(void *is_first, const ek_check_result *result) {
    if (*(bool *)is_first) {
        json_open(NULL, '{');
        json_open("checks", '[');
    }
    *(bool *)is_first = false;
    json_open(NULL, '{');
    json_string("name", result->name);
    json_string("verdict", result->verdict == EK_FAILED ? "failed" : verdicts[result->verdict]);
    json_string("message", result->message);
    json_close('}');
    return true;
}

static outcome run_check(const request *asked, ek_context *context) {
    bool is_first = true;
    const ek_check_options options = {.context = context,
                                      .only =
                                          asked->arguments.count ? asked->arguments.words[0] : NULL,
                                      .small = asked->small,
                                      .report = asked->json ? print_result_json : print_result,
                                      .report_data = &is_first};
    ek_device_info device;
    ek_check_totals totals;
    TRY(check(ek_context_get_device(context, &device)));
    TRY(check(ek_check(&options, &totals)));
    if (asked->json) {
        json_close(']');
        json_string("backend", device.backend);
        json_string("device", device.name);
        json_integer("passed", totals.passed);
        json_integer("failed", totals.failed);
        json_integer("skipped", totals.skipped);
        json_close('}');
    } else {
        printf("%d passed, %d failed and %d skipped on %s: %s\n", totals.passed, totals.failed,
               totals.skipped, device.backend, device.name);
    }
    return totals.failed ? FAILED : DONE;
}

const command check_command = {
    .name = "check",
    .synopsis = "[NAME,...] [--small]",
    .summary = "check that a back end gives right results",
    .help = "Runs the conformance suite, or the checks whose names contain one of the NAMEs, and\n"
            "exits with 1 if any fails. A GPU compiles about a hundred kernels for its first run.\n"
            "--small skips the checks of a million operations or more, for simulators.\n\n"
            "Examples:\n"
            "  einkern check --backend opencl\n"
            "  einkern check type/f16,tensor/ --backend cuda --json\n",
    .most_arguments = 1,
    .takes_small = true,
    .run = run_check,
};
