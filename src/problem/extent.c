/* Named extents, and their coding in an int64_t:
 *
 *     bit    63   62   61..52     51..42     41..32     31..0
 *            0    1    names[0]   names[1]   names[2]   factor
 */
#include "problem/extent.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/lock.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

enum { FACTOR_BITS = 32, NAME_BITS = 10, MOST_NAMES = (1 << NAME_BITS) - 1, NAME_CAPACITY = 32 };

/* Entries up to name_count never change, so they can be read without the lock. */
static char names[MOST_NAMES + 1][NAME_CAPACITY];
static _Atomic int name_count;

static int64_t encode(ek_monomial monomial) {
    int64_t extent = 1;
    for (int i = 0; i < EK_EXTENT_NAMES; i++)
        extent = extent << NAME_BITS | monomial.names[i];
    return extent << FACTOR_BITS | monomial.factor;
}

static ek_monomial decode(int64_t extent) {
    ek_monomial monomial = {extent & UINT32_MAX, {0}};
    for (int i = EK_EXTENT_NAMES - 1, shift = FACTOR_BITS; i >= 0; i--, shift += NAME_BITS)
        monomial.names[i] = (int)(extent >> shift & MOST_NAMES);
    return monomial;
}

bool ek_extent_is_named(int64_t extent) {
    const ek_monomial monomial = decode(extent);
    const int *const name = monomial.names;
    return extent >> 62 == 1 && monomial.factor > 0 && name[0] > 0 && name[0] <= name_count &&
           name[1] <= name[0] && name[2] <= name[1];
}

ek_monomial ek_monomial_of(int64_t extent) {
    return ek_is_named(extent) ? decode(extent) : (ek_monomial){extent, {0}};
}

int64_t ek_extent_of_name(int name) {
    return encode((ek_monomial){1, {name}});
}

ek_status ek_extent_named(const char *name, int64_t *extent) {
    EK_REQUIRE(name);
    EK_REQUIRE(extent);
    const size_t length = strlen(name);
    if (length == 0 || length >= NAME_CAPACITY)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the name of an extent has 1 to %d bytes, not %zu",
                       NAME_CAPACITY - 1, length);
    int found = 1;
    ek_lock();
    while (found <= name_count && strcmp(names[found], name) != 0)
        found++;
    if (found > name_count && found <= MOST_NAMES) {
        memcpy(names[found], name, length + 1);
        name_count++;
    }
    ek_unlock();
    if (found > MOST_NAMES)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "cannot name the extent '%s': %d names are in use",
                       name, MOST_NAMES);
    *extent = ek_extent_of_name(found);
    return EK_OK;
}

ek_status ek_extent_multiply(int64_t a, int64_t b, int64_t *product) {
    EK_REQUIRE(product);
    if (a < 0 || b < 0)
        return EK_FAIL(EK_ERROR_SHAPE, "the extent %" PRId64 " is negative", ek_min(a, b));
    const ek_monomial x = ek_monomial_of(a), y = ek_monomial_of(b);
    ek_monomial both = {ek_saturating_multiply(x.factor, y.factor), {0}};
    int i = 0, j = 0;
    for (int at = 0; at < EK_EXTENT_NAMES; at++)
        both.names[at] = x.names[i] > y.names[j] ? x.names[i++] : y.names[j++];
    const bool has_names = both.names[0] && both.factor;
    if (both.factor >> (has_names ? FACTOR_BITS : 62) ||
        (has_names && ((i < EK_EXTENT_NAMES && x.names[i]) || (j < EK_EXTENT_NAMES && y.names[j]))))
        return EK_FAIL(EK_ERROR_OVERFLOW, "%s times %s is too much for one extent",
                       ek_format_extent(a).text, ek_format_extent(b).text);
    *product = has_names ? encode(both) : both.factor;
    return EK_OK;
}

ek_text ek_format_extent(int64_t extent) {
    const ek_monomial monomial = ek_monomial_of(extent);
    ek_text text = {""};
    if (monomial.factor != 1 || !monomial.names[0])
        ek_append(text.text, sizeof text.text, "%" PRId64, monomial.factor);
    for (int i = EK_EXTENT_NAMES - 1; i >= 0; i--)
        if (monomial.names[i])
            ek_append(text.text, sizeof text.text, "%s%s", *text.text ? "*" : "",
                      names[monomial.names[i]]);
    return text;
}
