/* Reading the options of a back end. */
#include "backend/backend.h"
#include "base/error.h"
#include "base/text.h"

ek_status ek_read_option(const char *backend, const char *options, const char *name, int most,
                         ek_status refusal, int *value) {
    ek_assignment option;
    int64_t number;
    if (!ek_find_assignment(options, name, &option))
        return EK_OK;
    if (!ek_parse_integer(option.value, &number) || number < 0 || number > most)
        return EK_FAIL(refusal, "%s has no %s=%s: here it goes from 0 to %d", backend, name,
                       option.value, most);
    *value = (int)number;
    return EK_OK;
}
