/* Tensors in files, by the names that users give them: "a.npy", "model.safetensors:bias", "-". */
#ifndef CLI_FILES_FILES_H
#define CLI_FILES_FILES_H

#include "format.h"
#include "output.h"

typedef struct location {
    char path[PATH_MAX];
    const char *member; /* NULL if there is none */
} location;

/* Each file is opened once, however many inputs name it. The zero value has none. */
typedef struct open_files {
    char decimal_mark;
    struct open_file *latest;
} open_files;

/* The file lasts until files_close(), and so does what is read from it. */
outcome files_open(open_files *files, const char *name, input_file **file, const char **member);

/* Fails if a file has changed whose elements a tensor uses in place. Call it after their last use.
 */
outcome files_check(const open_files *files);

void files_close(open_files *files);

typedef struct destination {
    location place;
    const file_format *format;
    output_file file;
} destination;

/* The format is the one named, or else that of the extension, or else .npy. Call output_close() on
 * the file whatever the outcome. */
outcome destination_open(const char *name, const char *format_name, destination *to);

/* Fails if the format cannot hold such a tensor. EK_DTYPE_AUTO is not judged. */
outcome destination_check(const destination *to, ek_dtype dtype, int32_t rank);

/* Writes the file and puts it in place. In an archive, the tensor joins those that are there. */
outcome destination_write(destination *to, const tensor *array);

#endif
