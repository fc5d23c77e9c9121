/* Reading, writing and evicting the compiled kernels on disk. An entry is a header, the whole
 * source and the binary, in a file named for the source's hash. It is written under another name
 * and then renamed, so a reader sees all of it or none. Its time of modification is that of its
 * latest use. */
#include "base/os/disk_cache.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/os/files.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HASH_DIGITS = 16,
    MOST_BYTES = 256 << 20, /* in all the entries, which is some thousands of them */
    MOST_EVICTED = 16 /* for one new entry, so that a folder far over the limit shrinks by steps */
};

typedef struct {
    char magic[16];
    uint64_t source_size, binary_size, binary_hash;
} header;

static header header_of(const char *source, ek_binary binary) {
    return (header){"einkern kernel\n", strlen(source), binary.size,
                    ek_mix_bytes(0, binary.bytes, binary.size)};
}

/* Returns false if there is to be no cache. */
static bool path_of(const char *source, char path[PATH_MAX]) {
    const char *const ours = ek_environment("EINKERN_CACHE");
    char name[32];
    snprintf(name, sizeof name, "kernels/%016" PRIx64, ek_mix_bytes(0, source, strlen(source)));
    if (!ours)
        return ek_user_path("XDG_CACHE_HOME", ".cache", name, path);
    return strcmp(ours, "none") != 0 && snprintf(path, PATH_MAX, "%s/%s", ours, name) < PATH_MAX;
}

/* A binary is code that will be run, so one that another user could have written is not read. */
static bool read_entry(FILE *file, const char *source, ek_binary *binary) {
    struct stat status;
    header found;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH) ||
        fread(&found, sizeof found, 1, file) != 1 ||
        (uint64_t)status.st_size <= sizeof found + strlen(source))
        return false;
    for (const char *expected = source; *expected; expected++)
        if (getc_unlocked(file) != (unsigned char)*expected)
            return false;
    binary->size = (size_t)status.st_size - sizeof found - strlen(source);
    binary->bytes = binary->size == found.binary_size ? malloc(binary->size) : NULL;
    if (binary->bytes && fread(binary->bytes, binary->size, 1, file) == 1) {
        const header expected = header_of(source, *binary);
        if (memcmp(&found, &expected, sizeof found) == 0)
            return true;
    }
    free(binary->bytes);
    return false;
}

bool ek_disk_cache_read(const char *source, ek_binary *binary) {
    char path[PATH_MAX];
    /* Opening a pipe that someone has left there must not block. */
    const int descriptor =
        path_of(source, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    FILE *const file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    const bool found = file && read_entry(file, source, binary);
    if (found)
        futimens(descriptor, NULL);
    if (file)
        fclose(file);
    else if (descriptor >= 0)
        close(descriptor);
    return found;
}

/* Finds the entry that has gone unused the longest, and returns the bytes of them all. The drafts
 * of writers that were killed count as entries. */
static int64_t find_oldest(DIR *folder, char name[NAME_MAX + 1]) {
    int64_t bytes = 0;
    time_t oldest = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (strspn(entry->d_name, "0123456789abcdef") != HASH_DIGITS ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (bytes == 0 || status.st_mtime < oldest) {
            oldest = status.st_mtime;
            snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
        }
        bytes += status.st_size;
    }
    return bytes;
}

/* Keeps the folder of the entry at `path` within its limit, and cuts `path` down to that folder. */
static void evict(char *path) {
    *strrchr(path, '/') = '\0';
    DIR *const folder = opendir(path);
    if (!folder)
        return;
    char oldest[NAME_MAX + 1];
    for (int evicted = 0; evicted < MOST_EVICTED && find_oldest(folder, oldest) > MOST_BYTES;
         evicted++)
        unlinkat(dirfd(folder), oldest, 0);
    closedir(folder);
}

void ek_disk_cache_write(const char *source, ek_binary binary) {
    char path[PATH_MAX], draft[PATH_MAX + sizeof ".XXXXXX"];
    if (!path_of(source, path))
        return;
    ek_make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const header made = header_of(source, binary);
    const int descriptor = mkostemp(draft, O_CLOEXEC);
    bool written = descriptor >= 0 && ek_write_all(descriptor, &made, sizeof made) &&
                   ek_write_all(descriptor, source, made.source_size) &&
                   ek_write_all(descriptor, binary.bytes, binary.size);
    written &= descriptor >= 0 && close(descriptor) == 0;
    if (written && rename(draft, path) == 0) {
        evict(path);
        return;
    }
    ek_warn("cannot keep a compiled kernel in %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        unlink(draft);
}
