/* An entry is a header, the whole source and the binary, in a file named for the source's hash. It
 * is written under another name and then renamed, so a reader sees all of it or none. */
#include "backend/gpu/disk_cache.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char magic[16];
    uint64_t source_size, binary_size, binary_hash;
} header;

static uint64_t hash_of(const void *bytes, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static header header_of(const char *source, ek_binary binary) {
    return (header){"einkern kernel\n", strlen(source), binary.size,
                    hash_of(binary.bytes, binary.size)};
}

/* Returns false if there is to be no cache. */
static bool path_of(const char *source, char path[PATH_MAX]) {
    const char *const ours = ek_environment("EINKERN_CACHE");
    const char *const xdg = ek_environment("XDG_CACHE_HOME"), *const home = ek_environment("HOME");
    const bool has_xdg = xdg && *xdg == '/'; /* its specification ignores a relative one */
    const char *const root = ours ? ours : has_xdg ? xdg : home;
    return root && strcmp(root, "none") != 0 &&
           snprintf(path, PATH_MAX, "%s%s%s/kernels/%016" PRIx64, root,
                    ours || has_xdg ? "" : "/.cache", ours ? "" : "/einkern",
                    hash_of(source, strlen(source))) < PATH_MAX;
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
    if (file)
        fclose(file);
    else if (descriptor >= 0)
        close(descriptor);
    return found;
}

/* Whether they exist in the end is for the creation of the file to show. */
static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_all(int descriptor, const void *bytes, size_t size) {
    for (const char *next = bytes, *const end = next + size; next < end;) {
        const ssize_t written = write(descriptor, next, (size_t)(end - next));
        if (written < 0 && errno != EINTR)
            return false;
        next += written < 0 ? 0 : written;
    }
    return true;
}

void ek_disk_cache_write(const char *source, ek_binary binary) {
    char path[PATH_MAX], draft[PATH_MAX + sizeof ".XXXXXX"];
    if (!path_of(source, path))
        return;
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const header made = header_of(source, binary);
    const int descriptor = mkostemp(draft, O_CLOEXEC);
    bool written = descriptor >= 0 && write_all(descriptor, &made, sizeof made) &&
                   write_all(descriptor, source, made.source_size) &&
                   write_all(descriptor, binary.bytes, binary.size);
    written &= descriptor >= 0 && close(descriptor) == 0;
    if (written && rename(draft, path) == 0)
        return;
    ek_warn("cannot keep a compiled kernel in %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        unlink(draft);
}
