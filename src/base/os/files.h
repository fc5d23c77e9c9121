/* The files that the library keeps for its user. A failure's message names the path. */
#ifndef EK_BASE_OS_FILES_H
#define EK_BASE_OS_FILES_H

#include <einkern/status.h>

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Gives $VARIABLE/einkern/NAME for an XDG variable, or else $HOME/IN_HOME/einkern/NAME. Returns
 * false if the environment has neither. */
bool ek_user_path(const char *variable, const char *in_home, const char *name, char path[PATH_MAX]);

bool ek_file_exists(const char *path);

/* Makes the folders that a file is to be in. A failure shows when the file is created. */
void ek_make_folders(const char *path);

/* Writes all the bytes, or returns false with errno set. */
bool ek_write_all(int descriptor, const void *bytes, size_t size);

/* Gives all of a text file, but for a byte-order mark, in memory from malloc(). */
ek_status ek_load_text(const char *path, char **text);

/* A line without its ending, which is LF, CRLF or CR. */
typedef struct {
    const char *text;
    int length;
    int number;       /* from 1 */
    const char *rest; /* set only this at first */
} ek_line;

bool ek_next_line(ek_line *line);

/* The same line without the blanks around it. */
ek_line ek_trimmed(ek_line line);

/* Any number of processes may use the next two on one file, which they create if need be. */

/* Appends `text`. An empty file gets `heading` first, and any other file must already begin with
 * it. */
ek_status ek_append_to_file(const char *path, const char *heading, const char *text);

/* Replaces a file's text with what `edit` writes from the old one. If that fails or the process is
 * killed, the old text stays. */
typedef ek_status ek_editor(const void *argument, const char *old, FILE *out);
ek_status ek_rewrite_file(const char *path, ek_editor *edit, const void *argument);

/* The same for a text in memory. The result is from malloc(). */
ek_status ek_rewrite_text(const char *old, ek_editor *edit, const void *argument, char **text);

#endif
