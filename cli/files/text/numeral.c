/* Reads numbers as NumPy, Fortran and spreadsheets write them, and tells apart what is none. */
#include "numeral.h"

#include "outcome.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define MINUS_SIGN "\xe2\x88\x92"
#define EN_DASH "\xe2\x80\x93"
#define EM_DASH "\xe2\x80\x94"
#define ELLIPSIS "\xe2\x80\xa6"
#define DIGITS "0123456789"

/* A number as strtod() takes it. There is room for every digit that "%f" prints of a double. */
typedef struct spelling {
    char text[512];
    size_t length;
} spelling;

static void put(spelling *plain, char character) {
    if (plain->length < sizeof plain->text)
        plain->text[plain->length++] = character;
}

static int64_t copy_digits(span *text, spelling *plain) {
    const char *const start = text->begin;
    while (text->begin < text->end && isdigit((uint8_t)*text->begin))
        put(plain, *text->begin++);
    return text->begin - start;
}

static bool copy_sign(span *text, spelling *plain) {
    const bool is_plus = accept(text, "+"); /* NumPy has written (1+-2j) */
    const bool is_minus = accept(text, "-") || accept(text, MINUS_SIGN);
    put(plain, is_minus ? '-' : '+');
    return is_plus || is_minus;
}

static bool read_real(span *text, bool needs_sign, numeral *found, double *value) {
    spelling plain;
    plain.length = 0;
    if (!copy_sign(text, &plain) && needs_sign)
        return false;
    const bool is_nan = accept(text, "nan");
    if (is_nan || accept(text, "infinity") || accept(text, "inf")) {
        *value = is_nan ? NAN : plain.text[0] == '-' ? -INFINITY : INFINITY;
        return true;
    }
    const int64_t whole_digits = copy_digits(text, &plain);
    const bool has_mark = accept(text, ".") || accept(text, ",");
    if (has_mark) {
        found->decimal_mark = text->begin[-1];
        put(&plain, '.');
    }
    const int64_t fraction_digits = copy_digits(text, &plain);
    const bool has_exponent = accept(text, "e") || accept(text, "d");
    if (has_exponent) {
        put(&plain, 'e');
        copy_sign(text, &plain);
    }
    if (whole_digits + fraction_digits == 0 || (has_exponent && copy_digits(text, &plain) == 0) ||
        (found->decimal_mark == ',' && has_mark && (whole_digits == 0 || fraction_digits == 0)) ||
        plain.length == sizeof plain.text)
        return false;
    put(&plain, '\0');
    found->may_be_grouped = fraction_digits == 3 && whole_digits >= 1 && whole_digits <= 3 &&
                            plain.text[1] != '0' && !has_exponent;
    if (!has_mark && !has_exponent) {
        errno = 0;
        found->integer = strtoll(plain.text, NULL, 10);
        found->is_integer = errno == 0;
    }
    return isfinite(*value = strtod(plain.text, NULL));
}

bool read_numeral(span text, numeral *found) {
    *found = (numeral){0};
    if (is_word(text, "true") || is_word(text, "false")) {
        const bool is_true = is_word(text, "true");
        *found = (numeral){{is_true}, is_true, .is_integer = true};
        return true;
    }
    const bool is_bracketed = accept(&text, "(");
    if (!read_real(&text, false, found, &found->parts[0]))
        return false;
    if (text.begin == text.end)
        return !is_bracketed;
    if (accept(&text, "j") || accept(&text, "i")) {
        found->parts[1] = found->parts[0];
        found->parts[0] = 0;
    } else if (!read_real(&text, true, found, &found->parts[1]) ||
               !(accept(&text, "j") || accept(&text, "i"))) {
        return false;
    }
    found->is_complex = true;
    found->is_integer = found->may_be_grouped = false;
    return is_bracketed ? is_word(text, ")") : text.begin == text.end;
}

static bool is_capital_or_foreign(char letter) {
    return isupper((uint8_t)letter) || (uint8_t)letter >= 0x80;
}

/* Spreadsheets translate their error values, so these are known by their form: capitals that end in
 * ! or ? (#REF!, #DIV/0!, #NAME?), or two with a slash between them (#N/A, #N/D). A few others are
 * listed. */
bool begins_with_error_value(span text) {
    static const char *const others[] = {"n/a", "nv", "getting_data", "saknas"};
    if (!accept(&text, "#"))
        return false;
    for (int i = 0; i < COUNT_OF(others); i++)
        if (begins_with(text, others[i]) && (length_of(text) == strlen(others[i]) ||
                                             !isalnum((uint8_t)text.begin[strlen(others[i])])))
            return true;
    span name = {text.begin, text.begin};
    while (name.end < text.end && (is_capital_or_foreign(*name.end) || strchr("/0.", *name.end)))
        name.end++;
    text.begin = name.end;
    if (length_of(name) < 2 || !is_capital_or_foreign(*name.begin))
        return false;
    if (accept(&text, "!") || accept(&text, "?"))
        return true;
    enum { TWO_LETTERS_AND_A_SLASH = 5 }; /* in bytes, if the letters are Cyrillic */
    return length_of(name) <= TWO_LETTERS_AND_A_SLASH && memchr(name.begin, '/', length_of(name)) &&
           (is_empty(text) || !isalnum((uint8_t)*text.begin));
}

static bool is_missing_value(span text) {
    static const char *const words[] = {"na",  "n/a",  "n.a.", "<na>",    "nat",      "null",
                                        "nil", "none", "\\n",  "missing", "undefined"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (is_word(text, words[i]))
            return true;
    return false;
}

static bool is_filler(span text) {
    while (accept_run(&text, "-.?*_/#") || accept(&text, MINUS_SIGN) || accept(&text, EN_DASH) ||
           accept(&text, EM_DASH) || accept(&text, ELLIPSIS))
        continue;
    return is_empty(text);
}

/* Up to three hyphens are how people mark a missing value. */
static bool is_rule(span text) {
    const int64_t hyphens = accept_run(&text, "-"), others = accept_run(&text, "-=:+");
    return is_empty(text) && hyphens + others > (others ? 1 : 3);
}

static bool is_date(span text) {
    return accept_run(&text, DIGITS) == 4 && accept(&text, "-") && accept_run(&text, DIGITS) == 2;
}

/* The full-width digits that a Chinese or Japanese keyboard types, U+FF10 to U+FF19. */
static bool begins_with_wide_digit(span text) {
    return accept(&text, "\xef\xbc") && !is_empty(text) && (uint8_t)*text.begin >= 0x90 &&
           (uint8_t)*text.begin <= 0x99;
}

cell_kind kind_of(span text) {
    if (is_empty(text))
        return EMPTY;
    if (read_numeral(text, &(numeral){0}))
        return NUMBER;
    if (begins_with_error_value(text) || begins_with(text, "err:")) /* LibreOffice's Err:502 */
        return DAMAGED;
    if (is_date(text))
        return DATE;
    if (is_missing_value(text))
        return MISSING;
    if (is_rule(text))
        return RULE;
    if (is_filler(text))
        return FILLER;
    /* A digit before any letter, as in $5, [1 or 1.2.3. */
    while (text.begin < text.end && !isalnum((uint8_t)*text.begin) && !begins_with_wide_digit(text))
        text.begin++;
    return begins_with_wide_digit(text) || accept_run(&text, DIGITS) ? DAMAGED : WORD;
}
