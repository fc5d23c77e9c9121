/* Choosing, running and counting the checks. */
#include "tools/conformance/suite.h"

#include "base/text.h"

#include <string.h>

static bool is_chosen(const char *only, const char *name) {
    if (!only)
        return true;
    while (ek_has_assignment(&only)) {
        const size_t length = strcspn(only, ",");
        if (memmem(name, strlen(name), only, length))
            return true;
        only += length;
    }
    return false;
}

bool ek_suite_wants(ek_suite *suite, const char *name, double operations) {
    if (suite->is_stopped || !is_chosen(suite->options.only, name))
        return false;
    if (suite->options.small && operations >= 1e6)
        ek_suite_report(suite, name, EK_FAIL(EK_ERROR_UNSUPPORTED, "it is not small"));
    return !suite->options.small || operations < 1e6;
}

void ek_suite_drop_tensors(ek_suite *suite) {
    for (; suite->tensor_count > 0; suite->tensors[suite->tensor_count] = NULL)
        ek_tensor_destroy(suite->tensors[--suite->tensor_count]);
}

void ek_suite_report(ek_suite *suite, const char *name, ek_status status) {
    char message[EK_ERROR_CAPACITY] = "";
    ek_append(message, sizeof message, "%s", status == EK_OK ? "" : ek_last_error());
    ek_suite_drop_tensors(suite);

    const ek_verdict verdict = status == EK_OK                  ? EK_PASSED
                               : status == EK_ERROR_UNSUPPORTED ? EK_SKIPPED
                                                                : EK_FAILED;
    suite->totals.passed += verdict == EK_PASSED;
    suite->totals.failed += verdict == EK_FAILED;
    suite->totals.skipped += verdict == EK_SKIPPED;
    const ek_check_result result = {.name = name, .verdict = verdict, .message = message};
    suite->is_stopped =
        suite->options.report && !suite->options.report(suite->options.report_data, &result);
}

void ek_suite_run(ek_suite *suite, const ek_named_check *checks, int count) {
    for (const ek_named_check *check = checks; check < checks + count; check++)
        if (ek_suite_wants(suite, check->name, check->operations))
            ek_suite_report(suite, check->name, check->run(suite));
}
