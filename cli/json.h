/* JSON on stdout, one line to a document. `key` is NULL for a value that is not in an object. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <einkern/einkern.h>

/* `bracket` is one of {} or []. Closing the outermost ends the line. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

/* `text` is JSON already. */
void json_literal(const char *key, const char *text);

void json_string(const char *key, const char *text);
void json_bool(const char *key, bool value);
void json_integer(const char *key, int64_t value);
void json_integers(const char *key, const int64_t *values, int32_t count);

/* A measurement, to six digits; null if it is not finite. */
void json_measured(const char *key, double value);

#endif
