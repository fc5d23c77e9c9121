/* Finds the file and the tensor that a name stands for, to read it or to write it. */
#include "files.h"

#include "../printable.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Splits "path:member", where both parts may have colons. If a file has the whole name, there is no
 * member. Otherwise the member begins after the first colon that follows "-", a known extension, or
 * for an input the name of a file that exists. */
static outcome locate(const char *name, bool is_input, location *place) {
    const char *colon = is_file(name) ? NULL : strchr(name, ':');
    for (;; colon = strchr(colon + 1, ':')) {
        const size_t length = colon ? (size_t)(colon - name) : strlen(name);
        if (length >= sizeof place->path)
            return FAIL(FAILED, "%s: %s", printable(name).text, strerror(ENAMETOOLONG));
        snprintf(place->path, sizeof place->path, "%.*s", (int)length, name);
        place->member = colon ? colon + 1 : NULL;
        if (!colon || strcmp(place->path, "-") == 0 || (is_input && is_file(place->path)) ||
            format_of_path(name, length))
            return DONE;
    }
}

struct open_file {
    struct open_file *earlier;
    input_file file;
    char path[];
};

outcome files_open(open_files *files, const char *name, input_file **file, const char **member) {
    location place;
    TRY(locate(name, true, &place));
    *member = place.member;
    for (struct open_file *known = files->latest; known; known = known->earlier)
        if (strcmp(known->path, place.path) == 0) {
            *file = &known->file;
            return DONE;
        }
    struct open_file *const opened = malloc(sizeof *opened + strlen(place.path) + 1);
    if (!opened)
        return FAIL(FAILED, "out of memory");
    opened->earlier = files->latest;
    opened->file = (input_file){.decimal_mark = files->decimal_mark};
    stpcpy(opened->path, place.path);
    files->latest = opened;
    *file = &opened->file;
    TRY(source_open(opened->path, &opened->file.bytes));
    return input_open(*file);
}

outcome files_check(const open_files *files) {
    for (const struct open_file *next = files->latest; next; next = next->earlier)
        if (next->file.bytes.is_lent)
            TRY(source_check(&next->file.bytes));
    return DONE;
}

void files_close(open_files *files) {
    for (struct open_file *next; (next = files->latest); free(next)) {
        files->latest = next->earlier;
        input_close(&next->file);
    }
}

static outcome check_member(const destination *to) {
    const char *const member = to->place.member;
    if (member && !to->format->is_archive)
        return FAIL(MISUSED, "cannot write %s: a .%s file has no names; leave out ':%s'",
                    to->place.path, to->format->name, member);
    bool is_sound = !member || (*member && strlen(member) <= LONGEST_NAME);
    for (const char *next = member; next && *next && is_sound;) {
        const int length = decode_character(next, &(uint32_t){0});
        is_sound = length > 0;
        next += length;
    }
    return is_sound ? DONE
                    : FAIL(MISUSED, "cannot write %s: a tensor's name is 1 to %d bytes of UTF-8",
                           to->place.path, LONGEST_NAME);
}

/* Opens the existing archive that the result will be added to, if there is one. Call input_close()
 * whatever the outcome. */
static outcome open_old(const destination *to, input_file *old) {
    *old = (input_file){0};
    if (!to->format->is_archive || !output_replaces(&to->file) || !is_file(to->place.path))
        return DONE;
    TRY(source_open(to->place.path, &old->bytes));
    TRY(source_reach(&old->bytes, 1));
    if (old->bytes.size == 0 || (input_open(old) == DONE && old->format == to->format))
        return DONE;
    return FAIL(FAILED, "cannot add to %s, which is no sound .%s file; move it away first",
                to->place.path, to->format->name);
}

outcome destination_open(const char *name, const char *format_name, destination *to) {
    *to = (destination){0};
    TRY(locate(name, false, &to->place));
    const char *const path = to->place.path;
    to->format = format_name ? format_named(format_name) : format_of_path(path, strlen(path));
    if (format_name && !to->format)
        return FAIL(MISUSED, "--format takes npy, npz, safetensors, csv, tsv or txt, not '%s'",
                    format_name);
    to->format = to->format ? to->format : &npy_format;
    TRY(check_format(to->format, path));
    TRY(check_member(to));
    TRY(output_open(path, &to->file));
    if (!is_text(to->format) && isatty(fileno(to->file.stream)))
        return FAIL(MISUSED, "a .%s file is not for a terminal; redirect it, or add --format csv",
                    to->format->name);
    input_file old;
    const outcome result = open_old(to, &old);
    input_close(&old);
    return result;
}

outcome destination_check(const destination *to, ek_dtype dtype, int32_t rank) {
    if (to->format->lacking_types >> dtype & 1)
        return FAIL(MISUSED, "cannot write %s: .%s has no %s type; use --dtype %s", to->place.path,
                    to->format->name, ek_dtype_name(dtype),
                    dtype == EK_BF16 ? "f32, or .safetensors" : "c64, or .npy");
    if (rank > to->format->most_axes)
        return FAIL(MISUSED, "cannot write %s: text holds 2 axes, but the result has %d; use .npy",
                    to->place.path, rank);
    return DONE;
}

static outcome write_contents(destination *to, const tensor *array) {
    input_file old;
    outcome result = open_old(to, &old);
    const output_request request = {to->file.stream, output_replaces(&to->file), to->place.path,
                                    to->place.member ? to->place.member : "result", &old};
    if (result == DONE)
        result = to->format->write(&request, array);
    if (result == DONE && ferror(request.stream))
        result = FAIL(FAILED, "cannot write %s: %s", request.path, strerror(errno));
    if (source_check(&old.bytes) != DONE)
        result = FAILED;
    input_close(&old);
    return result;
}

outcome destination_write(destination *to, const tensor *array) {
    for (bool is_overtaken = true; is_overtaken;) {
        if (to->format->is_archive)
            TRY(output_lock(&to->file));
        TRY(write_contents(to, array));
        TRY(output_commit(&to->file, &is_overtaken));
    }
    return DONE;
}
