/* Quantities as people read them: three significant digits, and a decimal point in any locale.
 *
 * None of these fails. A negative value gets a "-", one far beyond the units an exponent, and the
 * others that a double can hold are "nan" and "inf". */
#ifndef EINKERN_UNITS_H
#define EINKERN_UNITS_H

#include <einkern/version.h>

#include <stdint.h>

/* Returned by value, so that `printf("%s", ek_format_bytes(n).text)` needs no buffer. */
typedef struct ek_text {
    char text[48];
} ek_text;

/* "999", "1.50k", "12.3M", "4.00G" */
EK_API ek_text ek_format_count(int64_t count);

/* "512 B", "1.50 KiB", "1010 KiB", "32.0 MiB" */
EK_API ek_text ek_format_bytes(int64_t bytes);

/* "28.0 ns", "1.25 us", "340 ms", "12.0 s", "2m05s", "1h02m" */
EK_API ek_text ek_format_duration(double seconds);

/* With `unit` "FLOP": "84.2 GFLOP/s". With "B": "26.0 GB/s". A long unit is cut short. */
EK_API ek_text ek_format_rate(double per_second, const char *unit);

#endif
