/* Single elements, and counts, as text. */
#ifndef CLI_NUMBER_H
#define CLI_NUMBER_H

#include <einkern/dtype.h>
#include <einkern/units.h>

typedef struct number_text {
    char text[64];
} number_text;

/* Element `index` of an array, as "true", "-7", "0.1", "22.0", "nan", "-inf" or "1.5-2.0j". A float
 * has just enough digits to read back as the same value of its type. */
number_text format_number(ek_dtype dtype, const void *data, int64_t index);

/* As in units.h, but a count that has saturated at INT64_MAX is shown from its base-2 logarithm:
 * "2^71.3", "2^71.3 B". */
ek_text format_large_count(int64_t count, double log2_count);
ek_text format_large_bytes(int64_t bytes, double log2_bytes);

#endif
