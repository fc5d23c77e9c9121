/* Reading, locking and replacing files. */
#include "base/os/files.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TEXT_BYTES = 64 << 20 };

#define FAIL_TO(verb, path) EK_FAIL(EK_ERROR_FILE, "cannot " verb " %s: %s", path, strerror(errno))

bool ek_user_path(const char *variable, const char *in_home, const char *name,
                  char path[PATH_MAX]) {
    const char *const xdg = ek_environment(variable), *const home = ek_environment("HOME");
    if (xdg && *xdg == '/') /* the XDG specification ignores a relative path */
        return snprintf(path, PATH_MAX, "%s/einkern/%s", xdg, name) < PATH_MAX;
    return home && *home == '/' &&
           snprintf(path, PATH_MAX, "%s/%s/einkern/%s", home, in_home, name) < PATH_MAX;
}

bool ek_file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

void ek_make_folders(const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
}

bool ek_write_all(int descriptor, const void *bytes, size_t size) {
    for (const char *next = bytes, *const end = next + size; next < end;) {
        const ssize_t written = write(descriptor, next, (size_t)(end - next));
        if (written < 0 && errno != EINTR)
            return false;
        next += written < 0 ? 0 : written;
    }
    return true;
}

/* *text is to be freed whatever the status. */
static ek_status read_all(int descriptor, const char *path, char **text) {
    size_t size = 0, capacity = 0;
    for (ssize_t got = 1; got != 0; size += got > 0 ? (size_t)got : 0) {
        if (size == capacity && capacity >= MOST_TEXT_BYTES)
            return EK_FAIL(EK_ERROR_FILE, "%s is larger than 64 MiB", path);
        if (size == capacity) {
            char *const larger = realloc(*text, (capacity = capacity ? 2 * capacity : 4096) + 1);
            EK_REQUIRE_MEMORY(larger, "a file's text");
            *text = larger;
        }
        if ((got = read(descriptor, *text + size, capacity - size)) < 0 && errno != EINTR)
            return FAIL_TO("read", path);
        if (got > 0 && memchr(*text + size, 0, (size_t)got))
            return EK_FAIL(EK_ERROR_FILE,
                           "%s has a null byte: it is not text, or is UTF-16 rather than UTF-8",
                           path);
    }
    (*text)[size] = '\0';
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, size - 2);
    return EK_OK;
}

ek_status ek_load_text(const char *path, char **text) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL_TO("open", path);
    char *found = NULL;
    const ek_status status = read_all(descriptor, path, &found);
    close(descriptor);
    if (status == EK_OK)
        *text = found;
    else
        free(found);
    return status;
}

bool ek_next_line(ek_line *line) {
    const char *const text = line->rest, *const end = text + strcspn(text, "\r\n");
    *line = (ek_line){text, (int)(end - text), line->number + 1,
                      end + (strncmp(end, "\r\n", 2) == 0) + (*end != '\0')};
    return *text != '\0';
}

ek_line ek_trimmed(ek_line line) {
    for (; line.length > 0 && strchr(" \t", *line.text); line.length--)
        line.text++;
    while (line.length > 0 && strchr(" \t", line.text[line.length - 1]))
        line.length--;
    return line;
}

/* Unlocks explicitly: a child that was forked meanwhile shares the descriptor, so closing it alone
 * would leave the file locked. */
static void unlock_file(int descriptor) {
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(descriptor);
}

/* A record lock, and not flock(): a script that runs the program under flock(1) on the file would
 * wait for itself. A file system that has no locks gets the write all the same. */
static void wait_for_lock(int descriptor, const char *path) {
    enum { QUIET_TRIES = 1000, MICROSECONDS_APART = 1000 };
    const struct flock whole = {.l_type = F_WRLCK};
    for (int tries = 0; tries < QUIET_TRIES; tries++) {
        if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES))
            return;
        usleep(MICROSECONDS_APART);
    }
    ek_warn("waiting for another process to unlock %s", path);
    while (fcntl(descriptor, F_OFD_SETLKW, &whole) != 0 && errno == EINTR)
        continue;
}

/* Opens and locks a file. The previous holder of the lock may have renamed another file over it, so
 * this tries again until the locked file is still the one at `path`. */
static ek_status lock_file(const char *path, int *descriptor, struct stat *held) {
    for (struct stat named;; unlock_file(*descriptor)) {
        if ((*descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
            return FAIL_TO("write", path);
        if (fstat(*descriptor, held) != 0 || !S_ISREG(held->st_mode)) {
            close(*descriptor);
            return EK_FAIL(EK_ERROR_FILE, "cannot write %s: it is not a regular file", path);
        }
        wait_for_lock(*descriptor, path);
        if (stat(path, &named) == 0 && named.st_dev == held->st_dev &&
            named.st_ino == held->st_ino) {
            *held = named;
            return EK_OK;
        }
    }
}

static ek_status append(int descriptor, off_t size, const char *path, const char *heading,
                        const char *text) {
    char found[256] = "";
    if (size > 0 && (pread(descriptor, found, sizeof found - 1, 0) < 0 ||
                     strncmp(found, heading, strlen(heading)) != 0))
        return EK_FAIL(EK_ERROR_FILE, "%s is there already, and does not begin with '%.*s'", path,
                       (int)strcspn(heading, "\n"), heading);
    char last = '\n'; /* an editor may have left the last line without its end */
    if (size > 0 && pread(descriptor, &last, 1, size - 1) < 0)
        return FAIL_TO("read", path);
    const char *const first = size == 0 ? heading : last != '\n' ? "\n" : "";
    if (ek_write_all(descriptor, first, strlen(first)) &&
        ek_write_all(descriptor, text, strlen(text)))
        return EK_OK;
    const ek_status status = FAIL_TO("write", path);
    return ftruncate(descriptor, size) == 0 ? status : FAIL_TO("mend", path);
}

ek_status ek_append_to_file(const char *path, const char *heading, const char *text) {
    int descriptor;
    struct stat held;
    EK_TRY(lock_file(path, &descriptor, &held));
    const ek_status status = append(descriptor, held.st_size, path, heading, text);
    unlock_file(descriptor);
    return status;
}

ek_status ek_rewrite_text(const char *old, ek_editor *edit, const void *argument, char **text) {
    char *made = NULL;
    size_t size;
    FILE *const out = open_memstream(&made, &size);
    EK_REQUIRE_MEMORY(out, "a file's text");
    ek_status status = edit(argument, old, out);
    const bool is_whole = !ferror(out);
    if ((fclose(out) != 0 || !is_whole || !made) && status == EK_OK)
        status = EK_OUT_OF_MEMORY("a file's text");
    if (status == EK_OK)
        *text = made;
    else
        free(made);
    return status;
}

/* Writes a draft and renames it over the file. The caller holds the lock, so the draft can have a
 * fixed name, and killed writers leave at most one draft behind. */
static ek_status replace(const char *path, mode_t mode, const char *text) {
    char target[PATH_MAX], draft[PATH_MAX + sizeof ".einkern-draft"];
    if (!realpath(path, target))
        return FAIL_TO("write", path);
    snprintf(draft, sizeof draft, "%s.einkern-draft", target);
    unlink(draft);
    const int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return FAIL_TO("write", draft);
    fchmod(descriptor, mode & 0777);
    const bool is_written = ek_write_all(descriptor, text, strlen(text)) && fsync(descriptor) == 0;
    if (close(descriptor) == 0 && is_written && rename(draft, target) == 0)
        return EK_OK;
    const ek_status status = FAIL_TO("write", path);
    unlink(draft);
    return status;
}

ek_status ek_rewrite_file(const char *path, ek_editor *edit, const void *argument) {
    int descriptor;
    struct stat held;
    char *old = NULL, *text = NULL;
    EK_TRY(lock_file(path, &descriptor, &held));
    ek_status status = read_all(descriptor, path, &old);
    if (status == EK_OK)
        status = ek_blame(path, ek_rewrite_text(old, edit, argument, &text));
    if (status == EK_OK)
        status = replace(path, held.st_mode, text);
    unlock_file(descriptor);
    free(old);
    free(text);
    return status;
}
