/* NumPy's .npz files: zip archives of .npy files, through libzip. A member is always copied, since
 * the format does not align it and its checksum has to be read anyway. */
#include "npy.h"

#ifdef HAS_LIBZIP

#include "../printable.h"

#include <errno.h>
#include <string.h>
#include <zip.h>

#define SUFFIX ".npy"

/* libzip reads the old archive from memory, and writes the new one to a stream that can seek. */
typedef struct archive_io {
    const source *old;
    zip_uint64_t position;
    FILE *stream;
    zip_error_t error;
} archive_io;

static zip_int64_t checked(archive_io *io, bool succeeded, zip_int64_t answer) {
    if (!succeeded)
        zip_error_set(&io->error, ZIP_ER_WRITE, errno);
    return succeeded ? answer : -1;
}

static zip_int64_t serve_libzip(void *state, void *data, zip_uint64_t size,
                                zip_source_cmd_t asked) {
    archive_io *const io = state;
    const zip_source_args_seek_t *const seek = data;
    zip_int64_t offset;
    switch (asked) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&io->error, data, size);
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        ((zip_stat_t *)data)->size = io->old->size;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN: io->position = 0; return 0;
    case ZIP_SOURCE_TELL: return (zip_int64_t)io->position;
    case ZIP_SOURCE_SEEK:
        offset =
            zip_source_seek_compute_offset(io->position, io->old->size, data, size, &io->error);
        io->position = offset < 0 ? io->position : (zip_uint64_t)offset;
        return offset < 0 ? -1 : 0;
    case ZIP_SOURCE_READ:
        size = size < io->old->size - io->position ? size : io->old->size - io->position;
        memcpy(data, io->old->bytes + io->position, size);
        io->position += size;
        return (zip_int64_t)size;
    case ZIP_SOURCE_WRITE:
        return checked(io, fwrite(data, 1, size, io->stream) == size, (zip_int64_t)size);
    case ZIP_SOURCE_SEEK_WRITE:
        return checked(io, fseeko(io->stream, seek->offset, seek->whence) == 0, 0);
    case ZIP_SOURCE_TELL_WRITE: return ftello(io->stream);
    default: return 0; /* the stream's owner opens it, and keeps or discards it */
    }
}

static outcome open_archive(archive_io *io, const char *path, int flags, zip_t **archive) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *const bytes = zip_source_function_create(serve_libzip, io, &error);
    if ((*archive = bytes ? zip_open_from_source(bytes, flags, &error) : NULL))
        return DONE;
    complain("%s: damaged or truncated .npz file: %s", path, zip_error_strerror(&error));
    zip_source_free(bytes);
    zip_error_fini(&error);
    return FAILED;
}

typedef struct parsed_archive {
    archive_io io;
    zip_t *archive;
    zip_uint64_t *entries; /* of each tensor, since an archive may hold other files too */
} parsed_archive;

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static outcome list_arrays(input_file *file, zip_uint64_t entries) {
    parsed_archive *const parsed = file->parsed;
    bool has_pickle = false;
    for (zip_uint64_t entry = 0; entry < entries; entry++) {
        const char *const name = zip_get_name(parsed->archive, entry, 0);
        has_pickle |= name && ends_with(name, ".pkl");
        if (!name || !ends_with(name, SUFFIX))
            continue;
        if (zip_name_locate(parsed->archive, name, 0) != (zip_int64_t)entry)
            return FAIL(FAILED, "%s: has two members named '%s'", file->bytes.name,
                        printable(name).text);
        if (!(file->names[file->count] = strndup(name, strlen(name) - strlen(SUFFIX))))
            return FAIL(FAILED, "out of memory");
        parsed->entries[file->count++] = entry;
    }
    if (entries > 0 && file->count == 0)
        return FAIL(FAILED, "%s: is a zip archive with no .npy files%s", file->bytes.name,
                    has_pickle ? ", but a pickle, as PyTorch saves; save it as safetensors"
                               : "; if it is a spreadsheet, save it as CSV");
    return DONE;
}

static outcome open_npz(input_file *file) {
    parsed_archive *const parsed = file->parsed = calloc(1, sizeof *parsed);
    if (!parsed)
        return FAIL(FAILED, "out of memory");
    TRY(source_reach(&file->bytes, UINT64_MAX));
    parsed->io.old = &file->bytes;
    TRY(open_archive(&parsed->io, file->bytes.name, ZIP_RDONLY, &parsed->archive));
    const size_t entries = (size_t)zip_get_num_entries(parsed->archive, 0);
    parsed->entries = calloc(entries + 1, sizeof *parsed->entries);
    file->names = calloc(entries + 1, sizeof *file->names);
    return parsed->entries && file->names ? list_arrays(file, entries)
                                          : FAIL(FAILED, "out of memory");
}

static void close_npz(input_file *file) {
    parsed_archive *const parsed = file->parsed;
    for (int64_t i = 0; i < file->count; i++)
        free((void *)file->names[i]);
    if (parsed->archive)
        zip_discard(parsed->archive);
    free(parsed->entries);
    free(parsed);
}

static outcome pull_from_member(source *member, char *to, size_t *count) {
    enum { MOST_AT_ONCE = 1 << 30 }; /* zlib counts in 32 bits */
    const zip_int64_t got =
        zip_fread(member->stream, to, *count < MOST_AT_ONCE ? *count : MOST_AT_ONCE);
    if (got < 0)
        return FAIL(FAILED, "%s: is damaged: %s", member->name, zip_file_strerror(member->stream));
    *count = (size_t)got;
    return DONE;
}

/* The member's size is known, so a false claim is refused before anything is inflated. */
static outcome read_whole_member(source *member, zip_uint64_t size, tensor *array) {
    int64_t needed;
    TRY(count_declared_bytes(member->name, &array->shape, &needed));
    if ((uint64_t)needed > size)
        return FAIL(FAILED, "%s: truncated: %s %s needs %lld bytes, but it has only %llu in all",
                    member->name, ek_dtype_name(array->shape.dtype),
                    format_shape(&array->shape).text, (long long)needed, (unsigned long long)size);
    void *room;
    if (ek_allocate(size + (size < SIZE_MAX), &room) != EK_OK)
        return FAIL(FAILED, "%s: %s", member->name, ek_last_error());
    member->bytes = room;
    member->capacity = size + 1;
    outcome result = source_reach(member, size + 1); /* libzip checks the sum at the end */
    if (result == DONE && member->size > size)
        result = FAIL(FAILED, "%s: is damaged: it is longer than its archive says", member->name);
    if (result == DONE)
        result = npy_read(member, 0, array);
    member->bytes = NULL;
    if (result == DONE && !array->owned)
        array->owned = room;
    else
        ek_free(room);
    return result;
}

/* Gives the declaration, or with `array` the elements. */
static outcome visit_member(input_file *file, int64_t index, declaration *declared, tensor *array) {
    const parsed_archive *const parsed = file->parsed;
    char name[1024];
    snprintf(name, sizeof name, "%s:%s", file->bytes.name, printable(file->names[index]).text);
    zip_stat_t status;
    source member = {name, .pull = pull_from_member};
    if (zip_stat_index(parsed->archive, parsed->entries[index], 0, &status) != 0 ||
        !(member.stream = zip_fopen_index(parsed->archive, parsed->entries[index], 0)))
        return FAIL(FAILED, "cannot read %s: %s", name, zip_strerror(parsed->archive));
    const outcome result =
        array ? read_whole_member(&member, status.size, array) : npy_declare(&member, 0, declared);
    zip_fclose(member.stream);
    source_close(&member);
    return result;
}

static outcome declare_member(input_file *file, int64_t index, declaration *declared) {
    return visit_member(file, index, declared, NULL);
}

static outcome read_member(input_file *file, int64_t index, tensor *array) {
    return visit_member(file, index, NULL, array);
}

/* Writes the old archive with the tensor added, uncompressed as by numpy.savez. The other members
 * are copied as they are. */
static outcome write_archive(const output_request *to, FILE *stream, const tensor *array) {
    char name[LONGEST_NAME + sizeof SUFFIX];
    snprintf(name, sizeof name, "%s" SUFFIX, to->member);
    npy_preamble preamble = npy_preamble_of(&array->shape);
    const zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)preamble.bytes, preamble.size},
                                           {array->data, array->bytes}};
    archive_io io = {.old = &to->old->bytes, .stream = stream};
    zip_t *archive;
    TRY(open_archive(&io, to->path, io.old->size > 0 ? 0 : ZIP_TRUNCATE, &archive));
    zip_source_t *const member = zip_source_buffer_fragment(archive, parts, COUNT_OF(parts), 0);
    const zip_int64_t entry =
        member ? zip_file_add(archive, name, member, ZIP_FL_OVERWRITE | ZIP_FL_ENC_UTF_8) : -1;
    if (entry >= 0 &&
        zip_set_file_compression(archive, (zip_uint64_t)entry, ZIP_CM_STORE, 0) == 0 &&
        zip_close(archive) == 0)
        return DONE;
    complain("cannot write %s: %s", to->path, zip_strerror(archive));
    if (entry < 0)
        zip_source_free(member);
    zip_discard(archive);
    return FAILED;
}

/* libzip goes back to fill in a member's header, so a pipe gets its archive by way of a file. */
static outcome write_member(const output_request *to, const tensor *array) {
    if (to->can_seek)
        return write_archive(to, to->stream, array);
    FILE *const spool = tmpfile();
    outcome result = spool ? write_archive(to, spool, array) : DONE;
    if (result == DONE && (!spool || fseeko(spool, 0, SEEK_SET) != 0))
        result =
            FAIL(FAILED, "cannot write a temporary file for %s: %s", to->path, strerror(errno));
    char block[1 << 16];
    for (size_t count; result == DONE && (count = fread(block, 1, sizeof block, spool)) > 0;)
        fwrite(block, 1, count, to->stream);
    if (result == DONE && ferror(spool))
        result = FAIL(FAILED, "cannot read a temporary file for %s: %s", to->path, strerror(errno));
    if (spool)
        fclose(spool);
    return result;
}

const file_format npz_format = {
    .name = "npz",
    .lacking_types = 1u << EK_BF16,
    .most_axes = EK_MAX_RANK,
    .is_archive = true,
    .open = open_npz,
    .close = close_npz,
    .declare = declare_member,
    .read = read_member,
    .write = write_member,
};

#else

const file_format npz_format = {"npz", .missing_library = "libzip",
                                .missing_package = "libzip-dev"};

#endif
