/* Reading settings from text: environment variables, numbers, and lists of assignments. */
#include "base/text.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

const char *ek_environment(const char *name) {
    const char *const value = getenv(name);
    return value && *value ? value : NULL;
}

bool ek_parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && end != text && end[strspn(end, SPACES)] == '\0';
}

bool ek_parse_whole_number(const char *text, int64_t *value) {
    if (ek_parse_integer(text, value))
        return true;
    const char *const whole = text + strspn(text, SPACES);
    const size_t whole_digits = strspn(whole, DIGITS);
    const char *const mark = whole + whole_digits, *const fraction =
                                                       mark + (*mark == '.' || *mark == ',');
    const size_t fraction_digits = strspn(fraction, DIGITS);
    const char *const rest = fraction + fraction_digits;
    const bool has_exponent = *rest == 'e' || *rest == 'E';
    int64_t exponent = 0;
    if (whole_digits == 0 ||
        (has_exponent ? !ek_parse_integer(rest + 1, &exponent) || exponent < -99 || exponent > 99
                      : rest[strspn(rest, SPACES)] || (whole_digits <= 3 && fraction_digits == 3)))
        return false;
    /* Digit by digit, since strtod() would round, and would ask the locale for the mark. */
    const int64_t written = (int64_t)(whole_digits + fraction_digits),
                  before_point = (int64_t)whole_digits + exponent;
    *value = 0;
    for (int64_t i = 0; i < ek_max(written, before_point); i++) {
        const int digit = i < written ? whole[i + (i >= (int64_t)whole_digits)] - '0' : 0;
        if (i >= before_point ? digit != 0
                              : __builtin_mul_overflow(*value, 10, value) ||
                                    __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return true;
}

bool ek_has_assignment(const char **list) {
    *list += strspn(*list, SPACES ",");
    return **list != '\0';
}

/* Fails if nothing is left after trimming, or too much. */
static bool copy_trimmed(char *word, size_t capacity, const char *begin, const char *end) {
    while (begin < end && strchr(SPACES, *begin))
        begin++;
    while (begin < end && strchr(SPACES, end[-1]))
        end--;
    const size_t length = (size_t)(end - begin);
    if (length == 0 || length >= capacity)
        return false;
    memcpy(word, begin, length);
    word[length] = '\0';
    return true;
}

ek_status ek_read_assignment(const char **list, ek_assignment *assignment) {
    const char *const begin = *list, *const end = begin + strcspn(begin, ",");
    const char *const equals = memchr(begin, '=', (size_t)(end - begin));
    if (!equals || !copy_trimmed(assignment->name, sizeof assignment->name, begin, equals) ||
        !copy_trimmed(assignment->value, sizeof assignment->value, equals + 1, end))
        return EK_FAIL(EK_ERROR_ARGUMENT, "expected name=value, but found '%.*s'",
                       (int)ek_min(end - begin, 160), begin);
    *list = end;
    return EK_OK;
}

bool ek_find_assignment(const char *list, const char *name, ek_assignment *found) {
    bool any = false;
    ek_assignment next;
    while (ek_has_assignment(&list) && ek_read_assignment(&list, &next) == EK_OK)
        if (strcmp(next.name, name) == 0) {
            *found = next;
            any = true;
        }
    return any;
}

bool ek_is_listed(const char *words, const char *word) {
    while (ek_has_assignment(&words)) {
        const size_t length = strcspn(words, ",");
        if (length == strlen(word) && strncmp(words, word, length) == 0)
            return true;
        words += length;
    }
    return false;
}

void ek_single_space(const char *from, int length, char *to, size_t capacity) {
    size_t size = 0;
    for (int i = 0; i < length && size + 2 < capacity; i++) {
        if (strchr(SPACES, from[i]))
            continue;
        if (size > 0 && strchr(SPACES, from[i - 1]))
            to[size++] = ' ';
        to[size++] = from[i];
    }
    to[size] = '\0';
}

static char lowered(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

void ek_lower_case(char *text, size_t most) {
    for (size_t i = 0; i < most && text[i]; i++)
        text[i] = lowered(text[i]);
}

bool ek_same_but_for_case(const char *a, const char *b) {
    for (; *a && lowered(*a) == lowered(*b); a++)
        b++;
    return *a == *b;
}

int ek_edit_distance(const char *from, const char *to) {
    enum { LONGEST = 63 };
    const int from_length = (int)strnlen(from, LONGEST), to_length = (int)strnlen(to, LONGEST);
    int64_t distance[LONGEST + 1]; /* from what has been read of `from` to each prefix of `to` */
    for (int j = 0; j <= LONGEST; j++)
        distance[j] = j;
    for (int i = 0; i < from_length; i++) {
        int64_t diagonal = distance[0]++;
        for (int j = 1; j <= to_length; j++) {
            const int64_t replaced = diagonal + (from[i] != to[j - 1]);
            diagonal = distance[j];
            distance[j] = ek_min(replaced, ek_min(distance[j], distance[j - 1]) + 1);
        }
    }
    return (int)distance[to_length];
}
