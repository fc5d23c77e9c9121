/* Replaces a file atomically: writes a temporary one in the same folder, syncs it and renames it.
 * Where the file system allows, the temporary file has no name until it is whole (O_TMPFILE), so
 * nothing is left of it however the process ends. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Static, for the signal handler. */
static char temporary[PATH_MAX];
static volatile sig_atomic_t temporary_exists;

void output_remove_temporary(void) {
    if (temporary_exists)
        unlink(temporary);
    temporary_exists = false;
}

static void remove_temporary_and_die(int number) {
    output_remove_temporary();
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

/* The only path by which a file without a name can be given one. */
typedef struct descriptor_path {
    char text[sizeof "/proc/self/fd/-2147483648"];
} descriptor_path;

static descriptor_path path_of(int descriptor) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static int create_nameless(const char *target) {
    char folder[PATH_MAX];
    memcpy(folder, target, strlen(target) + 1);
    const int descriptor =
        move_to_sibling(folder, ".") ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600) : -1;
    if (descriptor < 0 || access(path_of(descriptor).text, F_OK) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

static bool link_nameless(int descriptor, const char *name) {
    return linkat(AT_FDCWD, path_of(descriptor).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Gives the nameless file `nameless` a temporary name beside the target, or with -1 creates a new
 * file there. A fatal signal removes it. Returns its descriptor, or -1. */
static int name_temporary(const char *target, int nameless) {
    char name[64] = ".einkern-XXXXXX";
    struct stat status;
    if (nameless >= 0 && fstat(nameless, &status) == 0) /* no other file has this one's number */
        snprintf(name, sizeof name, ".einkern-%llx", (unsigned long long)status.st_ino);
    memcpy(temporary, target, strlen(target) + 1);
    if (!move_to_sibling(temporary, name))
        return -1;
    sigset_t before;
    const sigset_t handled = handle_fatal_signals();
    pthread_sigmask(SIG_BLOCK, &handled, &before);
    const int descriptor = nameless < 0                         ? mkstemp(temporary)
                           : link_nameless(nameless, temporary) ? nameless
                                                                : -1;
    temporary_exists = descriptor >= 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

static FILE *create_temporary(const char *target) {
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size becomes an error like a full disk */
    const int nameless = create_nameless(target);
    const int descriptor = nameless >= 0 ? nameless : name_temporary(target, -1);
    return descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
}

/* Copies the old file's extended attributes, among them its access control list. Without that list,
 * the inherited mode would give the file's group every right that the list had given to anyone. */
static void inherit_attributes(int descriptor, const char *old) {
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    fremovexattr(descriptor, "system.posix_acl_access"); /* the folder's default */
    const ssize_t length = listxattr(old, names, sizeof names);
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        const ssize_t size = getxattr(old, names + at, value, sizeof value);
        if (size >= 0 && strncmp(names + at, "security.", strlen("security.")) != 0)
            fsetxattr(descriptor, names + at, value, (size_t)size, 0);
    }
}

/* Copies the old file's owner and mode as far as possible: only root may give a file away, and some
 * file systems have no modes. */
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
    if (stream && exists)
        inherit_attributes(fileno(stream), target);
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

/* A record lock, and not flock(): a script that runs the command under flock(1), on the file or on
 * its folder, would wait for itself. A file system that has no locks gets the write all the same.
 */
static void wait_for_lock(const output_file *file) {
    enum { QUIET_TRIES = 100, MICROSECONDS_APART = 10000 };
    const struct flock whole = {.l_type = F_WRLCK};
    for (int tries = 0; tries < QUIET_TRIES; tries++) {
        if (fcntl(file->lock, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES))
            return;
        usleep(MICROSECONDS_APART);
    }
    complain("waiting for another process to unlock %s", file->path);
    while (fcntl(file->lock, F_OFD_SETLKW, &whole) != 0 && errno == EINTR)
        continue;
}

/* The previous holder of the lock may have renamed another file over the target, so this tries
 * again until the locked file is still the one of that name. */
outcome output_lock(output_file *file) {
    for (struct stat held, named; output_replaces(file); close(file->lock)) {
        file->lock = open(file->target, O_RDWR | O_CLOEXEC);
        file->must_be_new = file->lock < 0;
        if (file->lock < 0)
            return errno == ENOENT ? DONE : fail_with_errno(file);
        wait_for_lock(file);
        if (fstat(file->lock, &held) != 0)
            return fail_with_errno(file);
        if (stat(file->target, &named) == 0 && named.st_dev == held.st_dev &&
            named.st_ino == held.st_ino)
            break;
    }
    return DONE;
}

/* Fails with EEXIST if the target must be new and is not. NFS can tell that only by link(), and FAT
 * only by renameat2(). */
static bool put_in_place(const output_file *file) {
    const int descriptor = fileno(file->stream);
    if (!temporary_exists) {
        if (link_nameless(descriptor, file->target))
            return true;
        if (errno != EEXIST || file->must_be_new || name_temporary(file->target, descriptor) < 0)
            return false;
    }
    if (file->must_be_new) {
        if (renameat2(AT_FDCWD, temporary, AT_FDCWD, file->target, RENAME_NOREPLACE) == 0 ||
            link(temporary, file->target) == 0)
            return true;
        if (errno == EEXIST)
            return false;
    }
    temporary_exists = rename(temporary, file->target) != 0;
    return !temporary_exists;
}

outcome output_commit(output_file *file, bool *is_overtaken) {
    FILE *const stream = file->stream;
    *is_overtaken = false;
    if (fflush(stream) != 0 || (output_replaces(file) && fsync(fileno(stream)) != 0))
        return fail_with_errno(file);
    if (!output_replaces(file) || put_in_place(file))
        return DONE;
    *is_overtaken = file->must_be_new && errno == EEXIST;
    return *is_overtaken && fseeko(stream, 0, SEEK_SET) == 0 && ftruncate(fileno(stream), 0) == 0
               ? DONE
               : fail_with_errno(file);
}

outcome output_close(output_file *file, outcome so_far) {
    if (file->stream && fclose(file->stream) != 0 && so_far == DONE)
        so_far = fail_with_errno(file);
    file->stream = NULL;
    output_remove_temporary();
    if (file->lock > 0)
        close(file->lock);
    return so_far;
}
