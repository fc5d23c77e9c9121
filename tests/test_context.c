/* What a context takes from its options, the environment and the machine. The default context is
 * made once in a process, so only children use it here. */
#include "support/check.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int clear_environment(void **state) {
    (void)state;
    return unsetenv("EINKERN_BACKEND") | unsetenv("EINKERN_ISA") | unsetenv("EINKERN_PARAMS") |
           unsetenv("EINKERN_NUM_THREADS") | unsetenv("OMP_NUM_THREADS");
}

/* What a new context is like. */
typedef struct {
    int32_t threads;
    ek_device_info device;
    ek_param_info params[MAX_PARAMS];
} settings;

static settings settings_from(ek_context_options options) {
    settings result;
    ek_context *context = NULL;
    assert_ok(ek_context_create(&options, &context));
    assert_ok(ek_context_get_threads(context, &result.threads));
    assert_ok(ek_context_get_device(context, &result.device));
    list_params(context, result.params);
    ek_context_destroy(context);
    return result;
}

static settings default_settings(void) {
    return settings_from((ek_context_options){0});
}

static ek_status try_to_create(ek_context_options options) {
    ek_context *context = NULL;
    const ek_status status = ek_context_create(&options, &context);
    ek_context_destroy(context);
    return status;
}

static void threads_come_from_the_option_then_our_variable_then_openmps(void **state) {
    (void)state;
    const settings plain = default_settings();
    assert_int_equal(plain.threads, plain.device.compute_units);
    setenv("OMP_NUM_THREADS", "5,2", 1);
    assert_int_equal(default_settings().threads, 5);
    setenv("EINKERN_NUM_THREADS", "7", 1);
    assert_int_equal(default_settings().threads, 7);
    assert_int_equal(settings_from((ek_context_options){.threads = 3}).threads, 3);
}

static void setting_0_threads_restores_the_default(void **state) {
    (void)state;
    setenv("EINKERN_NUM_THREADS", "7", 1);
    ek_context *const context = make_context(3);
    int32_t threads = 0;
    assert_fails(ek_context_set_threads(context, -1), EK_ERROR_ARGUMENT, "-1");
    assert_ok(ek_context_set_threads(context, 0));
    assert_ok(ek_context_get_threads(context, &threads));
    assert_int_equal(threads, 7);
    ek_context_destroy(context);
}

static void a_bad_thread_count_is_an_error_but_openmps_is_only_a_warning(void **state) {
    (void)state;
    const int32_t threads = default_settings().threads;
    const warning_log *const log = capture_warnings();
    setenv("OMP_NUM_THREADS", "many", 1);
    assert_int_equal(default_settings().threads, threads);
    assert_non_null(strstr(log->latest, "OMP_NUM_THREADS"));

    static const char *const bad[] = {"many", "-1", "2x", "99999999999999999999"};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        setenv("EINKERN_NUM_THREADS", bad[i], 1);
        assert_fails(try_to_create((ek_context_options){0}), EK_ERROR_ARGUMENT,
                     "EINKERN_NUM_THREADS");
    }
}

static bool has_one_thread_when_pinned(void *argument) {
    (void)argument;
    cpu_set_t only_here;
    CPU_ZERO(&only_here);
    CPU_SET(sched_getcpu(), &only_here);
    int32_t threads = 0;
    return sched_setaffinity(0, sizeof only_here, &only_here) == 0 &&
           ek_context_get_threads(NULL, &threads) == EK_OK && threads == 1;
}

static void the_default_is_no_more_threads_than_the_affinity_mask_allows(void **state) {
    (void)state;
    assert_true(succeeds_in_child(has_one_thread_when_pinned, NULL));
}

static void the_instruction_set_is_the_best_unless_one_is_named(void **state) {
    (void)state;
    const ek_device_info best = default_settings().device;
    assert_int_equal(strcspn(best.available_isas, ","), strlen(best.isa));
    assert_memory_equal(best.available_isas, best.isa, strlen(best.isa));

    setenv("EINKERN_ISA", "portable", 1);
    settings chosen = default_settings();
    assert_string_equal(chosen.device.isa, "portable");

    char backend[64];
    snprintf(backend, sizeof backend, "cpu:isa=%s", best.isa);
    setenv("EINKERN_BACKEND", backend, 1);
    chosen = default_settings();
    assert_string_equal(chosen.device.isa, best.isa);
    chosen = settings_from((ek_context_options){.backend = "cpu"});
    assert_string_equal(chosen.device.isa, "portable");
}

static void a_missing_back_end_or_instruction_set_is_an_error_that_lists_the_choices(void **state) {
    (void)state;
    const ek_device_info device = default_settings().device;
    const char *const foreign =
        strstr(device.available_isas, "neon") ? "cpu:isa=avx2" : "cpu:isa=neon";
    assert_fails(try_to_create((ek_context_options){.backend = foreign}), EK_ERROR_BACKEND,
                 "portable");
    assert_fails(try_to_create((ek_context_options){.backend = "abacus"}), EK_ERROR_BACKEND, "cpu");
    assert_fails(try_to_create((ek_context_options){.backend = "cpu:colour=red"}),
                 EK_ERROR_ARGUMENT, "colour");
    setenv("EINKERN_ISA", "mmx", 1);
    assert_fails(try_to_create((ek_context_options){0}), EK_ERROR_BACKEND, "mmx");
    setenv("EINKERN_BACKEND", "abacus", 1);
    assert_fails(try_to_create((ek_context_options){0}), EK_ERROR_BACKEND, "EINKERN_BACKEND");
}

static void the_options_sizes_are_applied_after_the_environments(void **state) {
    (void)state;
    const settings plain = default_settings();
    const ek_param_info *const first = &plain.params[0], *const second = &plain.params[1];
    char from_environment[256], from_options[128];
    snprintf(from_environment, sizeof from_environment, "%s=%lld,%s=%lld", first->name,
             (long long)first->maximum, second->name, (long long)second->maximum);
    snprintf(from_options, sizeof from_options, "%s=%lld", second->name,
             (long long)second->maximum - 1);
    setenv("EINKERN_PARAMS", from_environment, 1);
    const settings changed = settings_from((ek_context_options){.params = from_options});
    assert_int_equal(changed.params[0].value, first->maximum);
    assert_int_equal(changed.params[1].value, second->maximum - 1);
}

static bool every_call_blames(void *variable) {
    float one = 1, result = 0;
    const ek_view input = ek_dense(&one, EK_F32, 0, NULL),
                  output = ek_dense(&result, EK_F32, 0, NULL);
    for (int call = 0; call < 2; call++) {
        if (ek_einsum("->", 1, &input, &output, NULL) == EK_OK ||
            !strstr(ek_last_error(), variable))
            return false;
        ek_context_create(NULL, NULL); /* leaves another message */
    }
    return result == 0;
}

static void a_bad_variable_fails_every_call_in_the_default_context_and_is_named(void **state) {
    static char variables[][32] = {"EINKERN_BACKEND", "EINKERN_ISA", "EINKERN_NUM_THREADS",
                                   "EINKERN_PARAMS"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        clear_environment(state);
        setenv(variables[i], "nonsense", 1);
        if (!succeeds_in_child(every_call_blames, variables[i]))
            fail_msg("%s was not blamed", variables[i]);
    }
}

static void the_cpu_is_listed_and_can_be_opened_by_its_name(void **state) {
    (void)state;
    ek_device_info listed;
    int32_t count = 0;
    assert_ok(ek_list_devices(&listed, 1, &count));
    assert_true(count >= 1 && listed.compute_units >= 1 && listed.cache_bytes[0] > 0);
    const settings opened = settings_from((ek_context_options){.backend = listed.backend});
    assert_string_equal(opened.device.backend, "cpu");
    assert_string_equal(opened.device.name, listed.name);
    assert_string_equal(opened.device.available_isas, listed.available_isas);
}

#define IN_CLEAR_ENVIRONMENT(test) cmocka_unit_test_setup(test, clear_environment)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CLEAR_ENVIRONMENT(threads_come_from_the_option_then_our_variable_then_openmps),
        IN_CLEAR_ENVIRONMENT(setting_0_threads_restores_the_default),
        IN_CLEAR_ENVIRONMENT(a_bad_thread_count_is_an_error_but_openmps_is_only_a_warning),
        IN_CLEAR_ENVIRONMENT(the_default_is_no_more_threads_than_the_affinity_mask_allows),
        IN_CLEAR_ENVIRONMENT(the_instruction_set_is_the_best_unless_one_is_named),
        IN_CLEAR_ENVIRONMENT(
            a_missing_back_end_or_instruction_set_is_an_error_that_lists_the_choices),
        IN_CLEAR_ENVIRONMENT(the_options_sizes_are_applied_after_the_environments),
        IN_CLEAR_ENVIRONMENT(a_bad_variable_fails_every_call_in_the_default_context_and_is_named),
        IN_CLEAR_ENVIRONMENT(the_cpu_is_listed_and_can_be_opened_by_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
