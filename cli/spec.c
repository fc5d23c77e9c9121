/* Finds the labels and the terms of a spec, and passes over whatever else is in it. */
#include "spec.h"

#include "printable.h"

#include <ctype.h>
#include <string.h>

int read_label(const char **text) {
    if (strncmp(*text, "...", 3) == 0) {
        *text += 3;
        return ELLIPSIS;
    }
    uint32_t character;
    const int length = decode_character(*text, &character);
    if (length == 0 || (length == 1 && !isalnum((int)character)))
        return 0;
    *text += length;
    return (int)character;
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

ek_text label_text(int label) {
    if (label == ELLIPSIS)
        return (ek_text){"..."};
    const int length = label < 0x80 ? 1 : label < 0x800 ? 2 : label < 0x10000 ? 3 : 4;
    ek_text encoded = {""};
    for (int i = length - 1; i > 0; i--, label >>= 6)
        encoded.text[i] = (char)(0x80 | (label & 0x3f));
    encoded.text[0] = (char)(length == 1 ? label : 0xf00 >> length | label);
    return encoded;
}
