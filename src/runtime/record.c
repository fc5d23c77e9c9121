/* Recording how often each problem is called. A problem's first call is appended to the file at
 * once, and the counts of later calls now and then, so a process that is killed leaves a usable
 * record. At exit, the rows of each problem are added up. */
#include "runtime/record.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/os/clock.h"
#include "base/os/files.h"
#include "base/os/lock.h"
#include "base/os/mutex.h"
#include "base/os/process.h"

#include <inttypes.h>
#include <stdlib.h>

static const char heading[] = EK_RECORD_MARK "1\ncalls\twork\ttypes\ttraits\tdimensions\n";

enum { SLOTS = 1 << 14, SECONDS_BETWEEN_WRITES = 10 };

typedef struct {
    uint64_t hash; /* 0 in a free slot */
    int64_t calls; /* that have not been written */
    char *row;
} tally;

/* Guarded by the library's lock. To be written, the whole table is taken out, and the file is
 * written without the lock. */
static struct {
    char path[PATH_MAX];
    tally *table;
    int count;
    double due;
} record;

static void write_text(const char *text) {
    char path[PATH_MAX];
    ek_lock();
    memcpy(path, record.path, sizeof path);
    ek_unlock();
    if (!*path || ek_append_to_file(path, heading, text) == EK_OK)
        return;
    ek_warn("recording no more calls: %s", ek_last_error());
    ek_lock();
    *record.path = '\0';
    ek_unlock();
}

static ek_status list_tallies(const void *table, const char *old, FILE *out) {
    (void)old;
    for (const tally *at = table; at < (const tally *)table + SLOTS; at++)
        if (at->calls > 0)
            fprintf(out, "%" PRId64 "\t%s\n", at->calls, at->row);
    return EK_OK;
}

static void write_table(void) {
    ek_lock();
    tally *const table = record.table;
    record.table = NULL;
    ek_unlock();
    char *text = NULL;
    if (table && ek_rewrite_text("", list_tallies, table, &text) == EK_OK)
        write_text(text);
    free(text);
    for (int i = 0; table && i < SLOTS; i++)
        free(table[i].row);
    free(table);
}

/* Runs in a forked child, which drops the counts that it inherits, since the parent will write
 * them. */
static void forget_calls(void) {
    for (int i = 0; record.table && i < SLOTS; i++)
        record.table[i].calls = 0;
}

static void prepare_for_fork(void) {
    ek_after_fork(forget_calls);
}

ek_status ek_begin_record(const char *path) {
    static ek_once once = EK_NOT_YET;
    char absolute[PATH_MAX];
    EK_TRY(ek_append_to_file(path, heading, ""));
    if (!realpath(path, absolute))
        return EK_FAIL(EK_ERROR_FILE, "cannot find %s", path);
    ek_do_once(&once, prepare_for_fork);
    write_table();
    ek_lock();
    memcpy(record.path, absolute, strlen(absolute) + 1);
    ek_unlock();
    return EK_OK;
}

/* Under the lock: the problem's slot or a free one, or NULL if there is no record. */
static tally *find(uint64_t hash) {
    if (*record.path && !record.table) {
        record.table = calloc(SLOTS, sizeof *record.table);
        record.count = 0;
        record.due = ek_now() + SECONDS_BETWEEN_WRITES;
    }
    for (uint64_t at = hash; *record.path && record.table; at++)
        if (!record.table[at % SLOTS].hash || record.table[at % SLOTS].hash == hash)
            return &record.table[at % SLOTS];
    return NULL;
}

static void note_first_call(uint64_t hash, const ek_problem *problem) {
    char row[EK_ROW_CAPACITY], line[EK_ROW_CAPACITY + 3];
    ek_write_row(problem, row);
    snprintf(line, sizeof line, "1\t%s\n", row);
    write_text(line);
    ek_lock();
    tally *const slot = find(hash);
    if (slot && !slot->hash && record.count <= SLOTS / 2 && (slot->row = strdup(row))) {
        slot->hash = hash;
        record.count++;
    }
    ek_unlock();
}

void ek_record(const ek_problem *problem) {
    const uint64_t hash = ek_mix_bytes(0, problem, ek_problem_size(problem)) | UINT64_C(1) << 63;
    ek_lock();
    tally *const slot = find(hash);
    const bool is_new = slot && !slot->hash,
               is_due = slot && (record.count >= SLOTS / 2 || ek_now() > record.due);
    if (slot && !is_new)
        slot->calls++;
    ek_unlock();
    if (is_new)
        note_first_call(hash, problem);
    if (is_due)
        write_table();
}

/* Orders rows by their text after the count. */
static int compare_rows(const void *first, const void *second) {
    const ek_line *const x = first, *const y = second;
    const int skipped[] = {(int)strspn(x->text, "0123456789"), (int)strspn(y->text, "0123456789")};
    const int lengths[] = {x->length - skipped[0], y->length - skipped[1]};
    const int order =
        memcmp(x->text + skipped[0], y->text + skipped[1], (size_t)ek_min(lengths[0], lengths[1]));
    return order ? order : lengths[0] - lengths[1];
}

/* A line that has no count, such as a comment, stays as it is and comes first. */
static ek_status add_up(const void *unused, const char *old, FILE *out) {
    (void)unused;
    ek_line line = {.rest = old};
    while (ek_next_line(&line))
        continue;
    ek_line *const rows = malloc((size_t)line.number * sizeof *rows);
    EK_REQUIRE_MEMORY(rows, "a record");
    size_t count = 0;
    for (line = (ek_line){.rest = old}; ek_next_line(&line);)
        if (*line.text >= '1' && *line.text <= '9')
            rows[count++] = line;
        else
            fprintf(out, "%.*s\n", line.length, line.text);
    qsort(rows, count, sizeof *rows, compare_rows);
    int64_t calls = 0;
    for (const ek_line *row = rows; row < rows + count; row++) {
        char *rest;
        calls = ek_saturating_add(calls, strtoll(row->text, &rest, 10));
        if (row + 1 == rows + count || compare_rows(row, row + 1) != 0) {
            fprintf(out, "%" PRId64 "%.*s\n", calls, row->length - (int)(rest - row->text), rest);
            calls = 0;
        }
    }
    free(rows);
    return EK_OK;
}

__attribute__((destructor)) static void end_record(void) {
    char path[PATH_MAX];
    write_table();
    ek_lock();
    memcpy(path, record.path, sizeof path);
    *record.path = '\0';
    ek_unlock();
    if (*path && ek_file_exists(path))
        ek_rewrite_file(path, add_up, NULL); /* if that fails, the rows are as good apart */
}
