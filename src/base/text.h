/* Reading settings: environment variables, and lists such as "a=1, b=2". */
#ifndef EK_BASE_TEXT_H
#define EK_BASE_TEXT_H

#include <einkern/status.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A variable's value, or NULL if it is unset or empty. */
const char *ek_environment(const char *name);

/* Reads all of `text` as a decimal number. */
bool ek_parse_integer(const char *text, int64_t *value);

/* The same for a whole number as spreadsheets and pandas also write it: 1200.0, 1200,0 or 1.2E+03.
 * It refuses 1.000 and 1,000, whose mark could set off thousands. */
bool ek_parse_whole_number(const char *text, int64_t *value);

typedef struct {
    char name[64], value[64];
} ek_assignment;

/* Whether a list has anything left. Moves *list past spaces and commas. */
bool ek_has_assignment(const char **list);

/* Reads "name=value", without the spaces around either, and moves *list past it. */
ek_status ek_read_assignment(const char **list, ek_assignment *assignment);

/* Finds the last assignment to `name` in a list that is well formed. */
bool ek_find_assignment(const char *list, const char *name, ek_assignment *found);

/* Whether `word` is one of the words of "a,b,c". */
bool ek_is_listed(const char *words, const char *word);

/* Copies as much as fits of some bytes, with one space between words and none around them. */
void ek_single_space(const char *from, int length, char *to, size_t capacity);

/* These two know only ASCII's letters, whatever the locale. */
void ek_lower_case(char *text, size_t most);
bool ek_same_but_for_case(const char *a, const char *b);

/* The Levenshtein distance between the first 63 bytes of two texts: the fewest insertions,
 * deletions and replacements that turn one into the other. */
int ek_edit_distance(const char *from, const char *to);

#endif
