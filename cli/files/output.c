/* Replaces a file atomically: writes a temporary one in the same folder, syncs it and renames it.
 */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Static, for the signal handler. */
static char temporary[PATH_MAX];
static volatile sig_atomic_t temporary_exists;

static void remove_temporary(void) {
    if (temporary_exists)
        unlink(temporary);
    temporary_exists = false;
}

static void remove_temporary_and_die(int number) {
    remove_temporary();
    signal(number, SIG_DFL);
    raise(number);
}

/* Returns the signals that it now handles. One that was ignored, as under nohup, stays so. */
static sigset_t handle_fatal_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGBUS};
    sigset_t handled;
    sigemptyset(&handled);
    for (int i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        action.sa_handler = remove_temporary_and_die;
        sigaction(fatal[i], &action, NULL);
        sigaddset(&handled, fatal[i]);
    }
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size becomes an error like a full disk */
    return handled;
}

/* Like the system's calls, the functions from here on leave the cause of a failure in errno. */

/* Changes `path` to `name`, which if relative is taken from the folder that `path` is in. */
static bool move_to_sibling(char path[PATH_MAX], const char *name) {
    const char *const slash = strrchr(path, '/');
    const size_t kept = slash && name[0] != '/' ? (size_t)(slash + 1 - path) : 0;
    if ((size_t)snprintf(path + kept, PATH_MAX - kept, "%s", name) < PATH_MAX - kept)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

/* Unlike realpath(), this follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX]) {
    enum { MOST_LINKS = 40 }; /* as in Linux */
    char name[PATH_MAX];
    target[0] = '\0';
    for (int links = 0; links <= MOST_LINKS; links++) {
        if (!move_to_sibling(target, links ? name : path))
            return false;
        const ssize_t length = readlink(target, name, sizeof name - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        name[length] = '\0';
    }
    errno = ELOOP;
    return false;
}

static FILE *create_temporary(const char *target) {
    memcpy(temporary, target, strlen(target) + 1);
    if (!move_to_sibling(temporary, ".einkern-XXXXXX"))
        return NULL;
    sigset_t before;
    const sigset_t handled = handle_fatal_signals();
    pthread_sigmask(SIG_BLOCK, &handled, &before);
    const int descriptor = mkstemp(temporary);
    temporary_exists = descriptor >= 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
}

/* As far as it can: only root may give a file away, and some file systems have no modes. */
static void inherit_permissions(int descriptor, const struct stat *old) {
    const mode_t mask = umask(0);
    umask(mask);
    mode_t mode = old ? old->st_mode & 0777 : 0666 & ~mask;
    if (old && fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | mode << 3; /* a different group gets no more than others had */
    fchmod(descriptor, mode);
}

static bool is_standard_output(const struct stat *file) {
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file->st_dev &&
           out.st_ino == file->st_ino;
}

static FILE *open_stream(const char *path, char target[PATH_MAX]) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0 || (exists && is_standard_output(&old)))
        return fdopen(dup(STDOUT_FILENO), "wb");
    if (exists && !S_ISREG(old.st_mode))
        return fopen(path, "wb");
    /* A rename would succeed on a read-only file, against its owner's wish. */
    if ((exists && access(path, W_OK) != 0) || !follow_links(path, target))
        return NULL;
    FILE *const stream = create_temporary(target);
    if (stream)
        inherit_permissions(fileno(stream), exists ? &old : NULL);
    return stream;
}

static outcome fail_with_errno(const output_file *file) {
    return FAIL(FAILED, "cannot write %s: %s", file->path, strerror(errno));
}

outcome output_open(const char *path, output_file *file) {
    *file = (output_file){.path = path};
    file->stream = open_stream(path, file->target);
    return file->stream ? DONE : fail_with_errno(file);
}

/* A file system that has no locks gets the write all the same. */
void output_lock(output_file *file) {
    char folder[PATH_MAX];
    memcpy(folder, file->target, sizeof folder);
    if (output_replaces(file) && move_to_sibling(folder, ".") &&
        (file->lock = open(folder, O_RDONLY | O_CLOEXEC)) > 0)
        flock(file->lock, LOCK_EX);
}

outcome output_close(output_file *file, outcome so_far) {
    FILE *const stream = file->stream;
    file->stream = NULL;
    if (stream && so_far == DONE &&
        (fflush(stream) != 0 || (temporary_exists && fsync(fileno(stream)) != 0)))
        so_far = fail_with_errno(file);
    if (stream && fclose(stream) != 0 && so_far == DONE)
        so_far = fail_with_errno(file);
    if (temporary_exists && so_far == DONE) {
        if (rename(temporary, file->target) == 0)
            temporary_exists = false;
        else
            so_far = fail_with_errno(file);
    }
    remove_temporary();
    if (file->lock > 0)
        close(file->lock);
    return so_far;
}
