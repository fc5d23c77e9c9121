/* ek_tune(): setting a tuner up, and saving and reporting what it has found. */
#include "base/os/clock.h"
#include "runtime/params.h"
#include "tools/tuner/stages.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINES_CAPACITY = EK_MAX_SIZES * 96 };

typedef struct {
    ek_tuner tuner;
    ek_context *context;   /* the caller's */
    char output[PATH_MAX]; /* "" for none */
    ek_values start, saved;
    uint8_t sources[EK_MAX_SIZES]; /* of the application's sizes, at the start */
} tuning;

static ek_status open_harness(tuning *run) {
    ek_harness *const harness = &run->tuner.harness;
    const ek_device *const host = &run->context->host.device;
    const ek_space *const space = run->context->accelerator.device.space;
    EK_TRY(ek_context_create(
        &(ek_context_options){.backend = run->context->selector,
                              .threads = host->threads,
                              .parallel_for = host->parallel_for,
                              .parallel_for_data = host->parallel_for_data,
                              .queue = space && space->adopted_queue ? space->queue : NULL,
                              .tuning = "none"},
        &harness->context));
    harness->context->host.is_watched = harness->context->accelerator.is_watched = false;
    for (ek_sizes *sizes = harness->context->sizes; sizes->next; sizes = sizes->next)
        harness->tables[harness->table_count++] = sizes;
    return EK_OK;
}

/* Finds the output file and rewrites it with no new sections, so that a file that cannot be written
 * is found before the budget is spent. */
static ek_status open_output(tuning *run, const char *path) {
    if (path && strcmp(path, "none") == 0)
        return EK_OK;
    if (path ? snprintf(run->output, PATH_MAX, "%s", path) >= PATH_MAX || !*path
             : !ek_default_tuning_path(run->output))
        return EK_FAIL(EK_ERROR_FILE,
                       path ? "the output's path is empty or too long"
                            : "there is no config folder, since HOME is not set: name an output");
    if (!path)
        ek_make_folders(run->output);
    return ek_rewrite_file(run->output, ek_merge_tuning, NULL);
}

static ek_status join_texts(const void *second, const char *first, FILE *out) {
    fprintf(out, "%s\n[everywhere]\n%s", first, (const char *)second);
    return EK_OK;
}

/* Gives the harness the output file's tuning and then the caller's. What the file already has will
 * be in force together with the result, so it must be in force during the measurements too. */
static ek_status load_tunings(tuning *run) {
    ek_context *const context = run->tuner.harness.context;
    char *stored = NULL, *own = NULL, *both;
    for (ek_sizes *sizes = context->sizes; sizes; sizes = sizes->next)
        for (int i = 0; i < sizes->count; i++)
            ek_store_size(sizes, i, sizes->defaults[i], EK_FROM_DEFAULT);
    EK_TRY(ek_context_load_tuning(context, *run->output ? run->output : "none"));
    ek_status status = ek_copy_tuning(context, &stored);
    if (status == EK_OK)
        status = ek_copy_tuning(run->context, &own);
    if (status == EK_OK)
        status = ek_rewrite_text(stored, join_texts, own, &both);
    free(stored);
    free(own);
    return status == EK_OK ? ek_adopt_tuning(context, both) : status;
}

static void read_values(tuning *run) {
    const ek_harness *const harness = &run->tuner.harness;
    const ek_sizes *callers = harness->options->work ? harness->tables[0] : run->context->sizes;
    for (int table = 0; table < harness->table_count; table++, callers = callers->next)
        for (int i = 0; i < harness->tables[table]->count; i++) {
            const ek_sizes *const sizes = harness->tables[table];
            run->sources[i] = callers->sources[i];
            run->tuner.defaults.of[table][i] = sizes->defaults[i];
            run->saved.of[table][i] =
                sizes->sources[i] == EK_FROM_TUNING ? ek_size_value(sizes, i) : sizes->defaults[i];
            run->start.of[table][i] =
                ek_size_value(callers->sources[i] > EK_FROM_TUNING ? callers : sizes, i);
        }
    run->tuner.values = run->start;
}

static ek_status prepare_for_application(tuning *run, ek_arena *arena) {
    ek_harness *const harness = &run->tuner.harness;
    if (harness->options->workload || run->context->own_sizes.count == 0)
        return EK_FAIL(
            EK_ERROR_ARGUMENT,
            "an application's work needs a size that it has declared, and takes no workload");
    harness->context = run->context;
    harness->context->holders++;
    harness->tables[harness->table_count++] = &run->context->own_sizes;
    ek_workload *const workload = &run->tuner.workload;
    EK_TAKE(arena, workload->cases, workload->count = 1);
    *workload->cases =
        (ek_case){.name = "the application's work", .calls = 1, .obstacle = "no time was left"};
    return open_output(run, harness->options->output);
}

static ek_status prepare_for_workload(tuning *run, ek_arena *arena) {
    const ek_harness *const harness = &run->tuner.harness;
    EK_TRY(open_harness(run));
    if (strcmp(ek_main_engine(harness->context)->device.sizes.device,
               ek_main_engine(run->context)->device.sizes.device) != 0)
        return EK_FAIL(EK_ERROR_BACKEND, "'%s' no longer opens the context's device",
                       run->context->selector);
    EK_TRY(ek_read_workload(harness->options->workload, harness->options->dtype, harness->context,
                            arena, &run->tuner.workload));
    EK_TRY(open_output(run, harness->options->output));
    return load_tunings(run);
}

/* Lists the values that differ from `base`. One that equals `base` but not `stale`, the value on
 * file, is listed as 0, which restores the default. */
static void list_changes(const ek_sizes *sizes, const int64_t *values, const int64_t *base,
                         const int64_t *stale, char lines[LINES_CAPACITY]) {
    for (int i = 0; i < sizes->count; i++)
        if (values[i] != base[i] || values[i] != stale[i])
            ek_append(lines, LINES_CAPACITY, "%s=%" PRId64 "\n", sizes->declared[i].name,
                      values[i] != base[i] ? values[i] : 0);
}

static ek_status add_section(ek_arena *arena, ek_section section, ek_section ***end) {
    char *lines;
    EK_TAKE(arena, **end, 1);
    EK_TAKE(arena, lines, strlen(section.lines) + 1);
    section.lines = memcpy(lines, section.lines, strlen(section.lines));
    ***end = section;
    *end = &(**end)->next;
    return EK_OK;
}

static ek_status list_sections(const tuning *run, ek_arena *arena, ek_section **end) {
    const ek_tuner *const tuner = &run->tuner;
    ek_values wide = tuner->values;
    for (const ek_bucket *bucket = tuner->buckets; bucket; bucket = bucket->next)
        if (!*bucket->title)
            memcpy(wide.of[bucket->table], bucket->values, sizeof bucket->values);
    for (int table = 0; table < tuner->harness.table_count; table++) {
        const ek_sizes *const sizes = tuner->harness.tables[table];
        char lines[LINES_CAPACITY] = "";
        /* The file's old values for an application's sizes are not known, so all are replaced. */
        static const int64_t unknown[EK_MAX_SIZES];
        list_changes(sizes, wide.of[table], tuner->defaults.of[table],
                     tuner->harness.options->work ? unknown : run->saved.of[table], lines);
        if (*lines)
            EK_TRY(add_section(arena, (ek_section){NULL, sizes->device, "", lines}, &end));
    }
    for (const ek_bucket *bucket = tuner->buckets; bucket; bucket = bucket->next) {
        const ek_sizes *const sizes = tuner->harness.tables[bucket->table];
        const int64_t *const base = tuner->values.of[bucket->table];
        char lines[LINES_CAPACITY] = "";
        if (memcmp(bucket->values, base, sizeof bucket->values) != 0)
            ek_append(lines, sizeof lines, EK_MEASURED " %d%% faster on %d thread(s)\n",
                      (int)lround(100 * (bucket->cases->standard / bucket->cases->seconds - 1)),
                      (int)run->context->host.device.threads);
        list_changes(sizes, bucket->values, base, base, lines);
        if (*bucket->title && bucket->is_visited)
            EK_TRY(
                add_section(arena, (ek_section){NULL, sizes->device, bucket->title, lines}, &end));
    }
    return EK_OK;
}

static void report(tuning *run, const ek_case *subject) {
    ek_harness *const harness = &run->tuner.harness;
    const ek_values best = ek_values_in(&run->tuner, subject->bucket);
    const uint64_t digest = ek_look_ahead(harness, subject, &best).digest;
    char changes[LINES_CAPACITY] = "";
    for (int table = 0; table < harness->table_count; table++)
        for (int i = 0; i < harness->tables[table]->count; i++) {
            ek_values without = best;
            without.of[table][i] = run->tuner.defaults.of[table][i];
            if (without.of[table][i] != best.of[table][i] &&
                ek_look_ahead(harness, subject, &without).digest != digest)
                ek_append(changes, sizeof changes, "%s%s=%" PRId64, *changes ? "," : "",
                          harness->tables[table]->declared[i].name, best.of[table][i]);
        }
    harness->options->report(harness->options->user_data,
                             &(ek_tuned_case){subject->name,
                                              changes,
                                              subject->obstacle ? subject->obstacle : "",
                                              subject->calls,
                                              subject->before,
                                              subject->seconds,
                                              {0}});
}

static ek_status tune(tuning *run, ek_arena *arena) {
    ek_harness *const harness = &run->tuner.harness;
    EK_TRY(harness->options->work ? prepare_for_application(run, arena)
                                  : prepare_for_workload(run, arena));
    read_values(run);
    const ek_status status = ek_run_stages(&run->tuner, &run->saved, arena);
    for (int i = 0; harness->options->work && i < harness->tables[0]->count; i++)
        ek_store_size(harness->tables[0], i, run->start.of[0][i], (ek_source)run->sources[i]);
    EK_TRY(status);
    const ek_case *const first = run->tuner.workload.cases;
    if (!ek_is_measured(first) && !harness->is_stopped)
        return EK_FAIL(EK_ERROR_UNSUPPORTED, "no case could be measured; for %s, %s", first->name,
                       first->obstacle);
    ek_section *sections = NULL;
    EK_TRY(list_sections(run, arena, &sections));
    EK_TRY(ek_amend_tuning(run->context, sections));
    if (*run->output)
        EK_TRY(ek_rewrite_file(run->output, ek_merge_tuning, sections));
    for (const ek_case *each = first; each && harness->options->report; each = each->next)
        report(run, each);
    return harness->is_stopped ? EK_FAIL(EK_CANCELLED, "stopped by the progress callback") : EK_OK;
}

ek_status ek_tune(const ek_tune_options *options) {
    const double start = ek_now();
    static const ek_tune_options defaults;
    options = options ? options : &defaults;
    EK_TRY(ek_check_reserved(options->reserved, EK_COUNT_OF(options->reserved), "ek_tune_options"));
    if (!(options->seconds >= 0 && isfinite(options->seconds)))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the budget must be a number of seconds, from 0 up");
    ek_context *context = options->context;
    EK_TRY(ek_resolve_context(&context));
    ek_arena arena = {0};
    tuning *run;
    EK_TAKE(&arena, run, 1);
    run->context = context;
    run->tuner.harness = (ek_harness){
        .options = options, .end = start + (options->seconds > 0 ? options->seconds : 60)};
    const ek_status status = tune(run, &arena);
    ek_free_operands(&run->tuner.harness.operands);
    ek_context_destroy(run->tuner.harness.context);
    ek_arena_free(&arena);
    return status;
}
