/* Takes text apart, and reads numbers as NumPy, Fortran and spreadsheets write them. */
#include "cells.h"

#include "../outcome.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MINUS_SIGN "\xe2\x88\x92"
#define NO_BREAK_SPACE "\xc2\xa0"

bool next_line(span *text, span *line) {
    if (text->begin == text->end)
        return false;
    const char *at = line->begin = text->begin;
    while (at < text->end && *at != '\n' && *at != '\r')
        at++;
    line->end = at;
    at += at < text->end && *at == '\r';
    text->begin = at + (at < text->end && *at == '\n');
    return true;
}

/* Moves past `word`, in any case, if the text begins with it. */
static bool accept(span *text, const char *word) {
    const size_t length = strlen(word);
    const bool found = (size_t)(text->end - text->begin) >= length &&
                       tolower((uint8_t)*text->begin) == (uint8_t)*word &&
                       strncasecmp(text->begin, word, length) == 0;
    text->begin += found ? length : 0;
    return found;
}

static bool is_word(span text, const char *word) {
    return accept(&text, word) && text.begin == text.end;
}

static void skip_blanks(span *text, char separator) {
    while (accept(text, " ") || accept(text, NO_BREAK_SPACE) ||
           (separator != '\t' && accept(text, "\t")))
        continue;
}

static span trimmed(span text) {
    skip_blanks(&text, 0);
    for (;;)
        if (text.end > text.begin && isblank((uint8_t)text.end[-1]))
            text.end--;
        else if (text.end - text.begin >= 2 && memcmp(text.end - 2, NO_BREAK_SPACE, 2) == 0)
            text.end -= 2;
        else
            return text;
}

/* What a spreadsheet puts in a cell that has no value, such as #N/A, #DIV/0! or #NAME?. */
static bool is_error_value(span text) {
    if (accept(&text, "#n/a") || accept(&text, "#nv"))
        return text.begin == text.end || !isalnum((uint8_t)*text.begin);
    const char *const start = text.begin;
    if (accept(&text, "#"))
        while (text.begin < text.end &&
               (isupper((uint8_t)*text.begin) || strchr("/0", *text.begin)))
            text.begin++;
    return text.begin > start + 2 && (accept(&text, "!") || accept(&text, "?"));
}

static bool begins_comment(span text) {
    return *text.begin == '#' && !is_error_value(text);
}

bool next_cell(span *line, char separator, cell *taken) {
    skip_blanks(line, separator);
    if (line->begin == line->end || begins_comment(*line))
        return false;
    const char *at = line->begin;
    const bool is_quoted = *at == '"';
    for (bool is_inside = false; at < line->end; at++) {
        is_inside ^= is_quoted && *at == '"';
        if (!is_inside && (*at == separator || (separator == ' ' && *at == '\t') ||
                           (*at == '#' && at > line->begin && isblank((uint8_t)at[-1]))))
            break;
    }
    span text = trimmed((span){line->begin, at});
    taken->is_quoted = is_quoted && text.end - text.begin >= 2 && text.end[-1] == '"';
    taken->text = taken->is_quoted ? trimmed((span){text.begin + 1, text.end - 1}) : text;
    line->begin = at + (at < line->end && *at != '#');
    return true;
}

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

bool looks_like_data(span text) {
    static const char *const missing[] = {"na", "n/a", "<na>", "null", "none", "-", "?"};
    for (int i = 0; i < COUNT_OF(missing); i++)
        if (is_word(text, missing[i]))
            return true;
    if (is_error_value(text) || read_numeral(text, &(numeral){0}))
        return true;
    /* A digit before any letter, as in $5, [1 or 1.2.3. */
    while (text.begin < text.end && !isalnum((uint8_t)*text.begin))
        text.begin++;
    return text.begin < text.end && isdigit((uint8_t)*text.begin);
}
