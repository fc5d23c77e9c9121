/* Single elements as text. */
#ifndef CLI_NUMBER_H
#define CLI_NUMBER_H

#include <einkern/dtype.h>

typedef struct number_text {
    char text[64];
} number_text;

/* Element `index` of an array, as "true", "-7", "0.1", "22.0", "nan", "-inf" or "1.5-2.0j". A float
 * has just enough digits to read back as the same value of its type. */
number_text format_number(ek_dtype dtype, const void *data, int64_t index);

#endif
