/* Maps files and reads streams. */
#include "source.h"

#include "mapping.h"

#include <einkern/view.h>

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static outcome fail_with_errno(const source *file) {
    return FAIL(FAILED, "cannot read %s: %s", file->name, strerror(errno));
}

static outcome pull_from_descriptor(source *file, char *to, size_t *count) {
    ssize_t got;
    while ((got = read(file->descriptor, to, *count)) < 0)
        if (errno != EINTR)
            return fail_with_errno(file);
    *count = (size_t)got;
    return DONE;
}

outcome source_open(const char *path, source *file) {
    const bool is_standard = strcmp(path, "-") == 0;
    *file = (source){.name = is_standard ? "standard input" : path};
    const int descriptor = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(file->descriptor = descriptor, &status) != 0)
        return fail_with_errno(file);

    mapping *const map = S_ISREG(status.st_mode) && lseek(descriptor, 0, SEEK_CUR) == 0
                             ? mapping_open(is_standard ? NULL : path, descriptor, &status)
                             : NULL;
    if (!map) {
        file->pull = pull_from_descriptor;
        return DONE;
    }
    if (!is_standard) /* there may be more inputs than a process has descriptors */
        close(descriptor);
    *file = (source){file->name, map->bytes, (size_t)status.st_size, .map = map};
    return DONE;
}

/* realloc() would promise more than a cgroup's limit leaves, so the library is asked first. */
static bool has_room_for(size_t bytes) {
    void *trial = NULL;
    const ek_status status = ek_allocate(bytes, &trial);
    ek_free(trial);
    return status == EK_OK;
}

static outcome grow(source *file, uint64_t wanted) {
    enum { FIRST_CAPACITY = 4096, LARGEST_STEP = 64 << 20 };
    const size_t step = file->capacity < LARGEST_STEP ? file->capacity : LARGEST_STEP;
    const size_t next = file->capacity + step < wanted ? file->capacity + step : (size_t)wanted;
    const size_t capacity = next > FIRST_CAPACITY ? next : FIRST_CAPACITY;
    char *const larger =
        has_room_for(capacity - file->capacity) ? realloc(file->bytes, capacity) : NULL;
    if (!larger)
        return FAIL(FAILED, "%s: out of memory after its first %zu bytes", file->name, file->size);
    file->bytes = larger;
    file->capacity = capacity;
    return DONE;
}

outcome source_reach(source *file, uint64_t size) {
    while (file->pull && file->size < size) {
        if (file->size == file->capacity)
            TRY(grow(file, size));
        size_t count = file->capacity - file->size;
        TRY(file->pull(file, file->bytes + file->size, &count));
        file->size += count;
        file->pull = count > 0 ? file->pull : NULL;
    }
    return DONE;
}

outcome source_check(const source *file) {
    return file->map ? mapping_check(file->map) : DONE;
}

void source_close(source *file) {
    if (file->map)
        mapping_close(file->map);
    else
        free(file->bytes);
    if (file->descriptor > 0)
        close(file->descriptor);
    *file = (source){0};
}

uint64_t source_number(const source *file, size_t offset, int count) {
    uint64_t number = 0;
    while (count-- > 0)
        number = number << 8 | (uint8_t)file->bytes[offset + (size_t)count];
    return number;
}

bool source_is_utf16(const source *file) {
    const uint64_t start = file->size >= 2 ? source_number(file, 0, 2) : 0;
    return start == 0xfeff || start == 0xfffe;
}

outcome source_convert_utf16(source *file) {
    size_t left = file->size, room = left / 2 * 3;
    source converted = {file->name, malloc(room), .capacity = room};
    char *from = file->bytes, *to = converted.bytes;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool is_open = (intptr_t)converter != -1;
    const bool is_converted =
        to && is_open && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    if (is_open)
        iconv_close(converter);
    converted.size = converted.capacity - room;
    const outcome checked = source_check(file);
    source_close(file);
    *file = converted;
    TRY(checked);
    return is_converted
               ? DONE
               : FAIL(FAILED, "%s: cannot be read as UTF-16; save it as UTF-8", file->name);
}
