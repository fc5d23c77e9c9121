/* Finds the labels and the terms of a spec, and passes over whatever else is in it. */
#include "spec.h"

#include <ctype.h>
#include <string.h>

int read_label(const char **text) {
    if (strncmp(*text, "...", 3) == 0) {
        *text += 3;
        return ELLIPSIS;
    }
    return isalpha((unsigned char)**text) ? *(*text)++ : 0;
}

int next_label(const char **spec) {
    while (**spec && **spec != '-') {
        const int label = read_label(spec);
        if (label)
            return label;
        if (*(*spec)++ == ',')
            break;
    }
    return 0;
}

int32_t count_inputs(const char *spec) {
    int32_t count = 1;
    for (; *spec && *spec != '-'; spec++)
        count += *spec == ',';
    return count;
}
