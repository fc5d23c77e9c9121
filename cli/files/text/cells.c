/* Takes text apart into lines and cells. */
#include "cells.h"

#define NO_BREAK_SPACE "\xc2\xa0"

bool next_line(span *text, span *line) {
    if (is_empty(*text))
        return false;
    line->begin = text->begin;
    while (text->begin < text->end && *text->begin != '\n' && *text->begin != '\r')
        text->begin++;
    line->end = text->begin;
    /* CR CR LF is a CRLF that Windows has translated again, as it does for Python's csv module. */
    if (!accept(text, "\r\r\n") && !accept(text, "\r\n"))
        text->begin += !is_empty(*text);
    return true;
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
        else if (length_of(text) >= 2 && memcmp(text.end - 2, NO_BREAK_SPACE, 2) == 0)
            text.end -= 2;
        else
            return text;
}

bool begins_with_hash(span line) {
    return begins_with(trimmed(line), "#");
}

static bool separates(char character, char separator) {
    return character == separator || (separator == ' ' && character == '\t');
}

/* A spreadsheet fills a cell with #### if its number does not fit. Leading hashes are such a cell,
 * and no comment, if nothing else is in the cell and the next cell is no word. A single hash must
 * also be followed at once by a separator that is no blank. */
static bool begins_with_overflow(span text, char separator) {
    if (accept_run(&text, "#") == 1 &&
        (is_empty(text) || *text.begin != separator || isblank((uint8_t)separator)))
        return false;
    if (separator != ' ')
        skip_blanks(&text, separator);
    if (is_empty(text))
        return true;
    if (!separates(*text.begin++, separator))
        return false;
    skip_blanks(&text, separator);
    span next = {text.begin, text.begin};
    while (next.end < text.end && !separates(*next.end, separator))
        next.end++;
    return kind_of(trimmed(next)) != WORD;
}

static bool begins_comment(span text, char separator) {
    return *text.begin == '#' && !begins_with_error_value(text) &&
           !begins_with_overflow(text, separator);
}

bool next_cell(span *line, char separator, cell *taken) {
    skip_blanks(line, separator);
    if (is_empty(*line) || begins_comment(*line, separator))
        return false;
    const char *at = line->begin;
    const bool is_quoted = *at == '"';
    for (bool is_inside = false; at < line->end; at++) {
        is_inside ^= is_quoted && *at == '"';
        if (!is_inside && (separates(*at, separator) ||
                           (*at == '#' && at > line->begin && isblank((uint8_t)at[-1]))))
            break;
    }
    span text = trimmed((span){line->begin, at});
    taken->is_quoted = is_quoted && length_of(text) >= 2 && text.end[-1] == '"';
    taken->text = taken->is_quoted ? trimmed((span){text.begin + 1, text.end - 1}) : text;
    line->begin = at + (at < line->end && *at != '#');
    return true;
}

/* Whether a cell is what pandas ("Unnamed: 0") or R's readr ("...1") writes for a header that was
 * empty when it was read. */
static bool stands_for_no_name(span text) {
    return (accept(&text, "unnamed: ") || accept(&text, "...")) && accept_run(&text, "0123456789");
}

census count_cells(span line, char separator) {
    census found = {.first.text = {line.begin, line.begin}};
    int64_t counting = 0;
    cell next;
    for (int64_t place = 1; next_cell(&line, separator, &next); place++) {
        found.first = place == 1 ? next : found.first;
        found.is_split |= place > 1 || line.begin[-1] == separator;
        const bool is_placeholder = stands_for_no_name(next.text);
        found.unnamed += found.unnamed == place - 1 && (is_empty(next.text) || is_placeholder);
        if (is_empty(next.text))
            continue;
        numeral number;
        const cell_kind kind = read_numeral(next.text, &number) ? NUMBER
                               : is_placeholder                 ? WORD
                                                                : kind_of(next.text);
        if (!found.first_gap && found.filled > 0 && place > found.cells + 1)
            found.first_gap = found.cells + 1;
        found.cells = place;
        found.filled++;
        found.quoted += next.is_quoted;
        found.of_kind[kind]++;
        found.last_word = kind == WORD ? place : found.last_word;
        found.number_bytes += kind == NUMBER ? length_of(next.text) : 0;
        found.integers += kind == NUMBER && number.is_integer;
        counting +=
            kind == NUMBER && number.is_integer && number.integer == place - 1 - found.unnamed;
    }
    found.counts_from_zero = counting > 0 && counting == found.cells - found.unnamed;
    return found;
}
