/* Assertions about statuses, and the contexts and processes that tests run in. */
#include "support/check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void check_status(ek_status actual, ek_status expected, const char *text, const char *file,
                  int line) {
    if (actual == expected && strstr(ek_last_error(), text))
        return;
    print_error("expected %s \"%s\", got %s \"%s\"\n", ek_status_name(expected), text,
                ek_status_name(actual), actual == EK_OK ? "" : ek_last_error());
    _fail(file, line);
}

int64_t scaled(int64_t count) {
    const char *const scale = getenv("EINKERN_TEST_SCALE");
    const double product = (double)count * (scale && *scale ? strtod(scale, NULL) : 1);
    return product > 1 ? (int64_t)product : 1;
}

ek_context *make_context(int32_t threads) {
    ek_context *context = NULL;
    assert_ok(ek_context_create(&(ek_context_options){.threads = threads}, &context));
    return context;
}

ek_context *context_for_isa(void **state) {
    const char *const isa = *state;
    ek_device_info device;
    assert_ok(ek_context_get_device(NULL, &device));
    if (!strstr(device.available_isas, isa)) {
        print_message("This CPU cannot run %s: it has %s.\n", isa, device.available_isas);
        skip();
    }
    char backend[32];
    snprintf(backend, sizeof backend, "cpu:isa=%s", isa);
    ek_context *context = NULL;
    assert_ok(ek_context_create(&(ek_context_options){.backend = backend}, &context));
    assert_ok(ek_context_get_device(context, &device));
    assert_string_equal(device.isa, isa);
    return context;
}

int list_params(ek_context *context, ek_param_info params[MAX_PARAMS]) {
    int32_t count = 0;
    assert_ok(ek_context_list_params(context, params, MAX_PARAMS, &count));
    assert_in_range(count, 1, MAX_PARAMS);
    return count;
}

void set_every_size_to_its_minimum(ek_context *context) {
    ek_param_info params[MAX_PARAMS];
    for (int i = list_params(context, params) - 1; i >= 0; i--)
        assert_ok(ek_context_set_param(context, params[i].name, 1)); /* which is clamped */
}

static void log_warning(void *user_data, const char *message) {
    warning_log *const log = user_data;
    log->count++;
    snprintf(log->latest, sizeof log->latest, "%s", message);
}

const warning_log *capture_warnings(void) {
    static warning_log log;
    log = (warning_log){0};
    ek_set_log_callback(log_warning, &log);
    return &log;
}

/* ThreadSanitizer would otherwise kill a child that starts a thread, which is what is tested. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void) {
    return "die_after_fork=0";
}

void skip_forks_if_emulated(void) {
    if (EMULATED) {
        print_message("QEMU itself aborts when a threaded process's child starts a thread.\n");
        skip();
    }
}

bool succeeds_in_child(bool (*work)(void *argument), void *argument) {
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL); /* cmocka's handler would carry on with the next test */
        alarm(300);               /* a deadlock is a failure */
        _exit(work(argument) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
