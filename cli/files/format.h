/* The interface of a file format. Each format is a file of this folder, and format.c lists them. */
#ifndef CLI_FILES_FORMAT_H
#define CLI_FILES_FORMAT_H

#include "../tensor.h"
#include "source.h"

#include <stdio.h>

/* An open file, and the tensors in it. */
typedef struct input_file {
    source bytes;
    const struct file_format *format;
    char decimal_mark; /* of text, or 0 to find out */
    int64_t count;
    const char **names; /* NULL if the file has one tensor and no names */
    void *parsed;       /* the format's own */
} input_file;

/* A tensor as a file declares it. */
typedef struct declaration {
    ek_shape shape;
    char foreign_type[96]; /* if einkern has no such type, a few printable words for it */
} declaration;

enum { LONGEST_NAME = 4096 }; /* of a tensor that is written */

typedef struct output_request {
    FILE *stream;
    bool can_seek;
    const char *path, *member;
    input_file *old; /* what an archive adds to; its count may be 0 */
} output_request;

typedef struct file_format {
    const char *name; /* and the extension of its files */
    /* If this build lacks the format: the library that it takes, and Debian's package of that. */
    const char *missing_library, *missing_package;
    uint32_t lacking_types; /* a bit for each dtype */
    int32_t most_axes;
    bool is_archive; /* a tensor is written under a name, and joins those that are there */

    /* Only for a format with several tensors. The first sets `count` and `names`, from malloc().
     * The second frees `parsed`, whatever the first's outcome. */
    outcome (*open)(input_file *file);
    void (*close)(input_file *file);
    outcome (*declare)(input_file *file, int64_t index, declaration *declared);
    /* The tensor has the declared shape, and may borrow the file's bytes. */
    outcome (*read)(input_file *file, int64_t index, tensor *array);
    /* The tensor is row-major. An error of the stream's is for the caller to report. */
    outcome (*write)(const output_request *to, const tensor *array);
} file_format;

extern const file_format npy_format, npz_format, safetensors_format, csv_format, tsv_format,
    txt_format;

static inline bool is_text(const file_format *format) {
    return format->most_axes == 2;
}

/* Whether a safetensors header may begin with this character. JSON allows white space before its
 * brace. */
static inline bool begins_json_object(char first) {
    return first == '{' || first == ' ' || first == '\t' || first == '\r' || first == '\n';
}

/* The format of a name, in any case, or NULL. */
const file_format *format_named(const char *name);

/* The format of the extension in the first `length` bytes of a path, or NULL. */
const file_format *format_of_path(const char *path, size_t length);

/* Fails, saying what to install, if this build lacks the format. */
outcome check_format(const file_format *format, const char *path);

/* Finds out what the file's bytes are, and lists its tensors. Call input_close() whatever the
 * outcome, and after the last use of any tensor that was read. */
outcome input_open(input_file *file);
void input_close(input_file *file);

/* The tensor of that name, or with NULL the only one. */
outcome input_find(const input_file *file, const char *member, int64_t *index);
outcome input_read(input_file *file, const char *member, tensor *array);

outcome count_declared_bytes(const char *path, const ek_shape *shape, int64_t *bytes);

/* Has the tensor borrow its elements, which are at `offset`, or copy them if they are not aligned
 * or in this machine's byte order. Fails if the file is too short. */
outcome take_elements(source *file, size_t offset, bool is_big_endian, tensor *array);

#endif
