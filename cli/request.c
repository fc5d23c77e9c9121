/* Parses the command line. Not with getopt_long, which takes the spec "->" for a flag, and accepts
 * abbreviations that each new flag could break. */
#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef enum flag {
    OUTPUT,
    FORMAT,
    DECIMAL,
    SIZES,
    BACKEND,
    MACHINE,
    THREADS,
    DTYPE,
    ORDER,
    EFFORT,
    MINIMIZE,
    MEMORY_LIMIT,
    PARAM,
    TUNING,
    BUDGET,
    SMALL,
    JSON,
    HELP,
    VERSION
} flag;

static const struct {
    const char *name;
    flag meaning;
    const char *example; /* of its value; NULL if it takes none */
} flags[] = {
    {"-o", OUTPUT, "c.npy"},
    {"--output", OUTPUT, "c.npy"},
    {"--format", FORMAT, "csv"},
    {"--decimal", DECIMAL, ","},
    {"--sizes", SIZES, "i=8,j=9"},
    {"--backend", BACKEND, "cpu"},
    {"--machine", MACHINE, "epyc-64"},
    {"--threads", THREADS, "4"},
    {"--dtype", DTYPE, "f32"},
    {"--param", PARAM, "NAME=VALUE"},
    {"--small", SMALL, NULL},
    {"--json", JSON, NULL},
    {"-h", HELP, NULL},
    {"--help", HELP, NULL},
    {"--version", VERSION, NULL},
    {"--ordering", ORDER, "greedy"},
    {"--effort", EFFORT, "10"},
    {"--minimize", MINIMIZE, "flops"},
    {"--memory-limit", MEMORY_LIMIT, "512M"},
    {"--tuning", TUNING, "my.tuning"},
    {"--budget", BUDGET, "60"},
};

bool read_count(const char **text, int64_t *count) {
    const char *next = *text;
    for (*count = 0; isdigit((unsigned char)*next); next++)
        if (__builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *next - '0', count))
            return false;
    const bool found = next != *text;
    *text = next;
    return found;
}

static outcome parse_threads(const char *value, int32_t *threads) {
    const char *end = value;
    int64_t count;
    if (!read_count(&end, &count) || *end || count > INT32_MAX)
        return FAIL(MISUSED, "--threads takes a number of threads, not '%s'", value);
    *threads = (int32_t)count;
    return DONE;
}

static outcome parse_order(const char *value, ek_ordering *ordering) {
    static const char *const names[] = {
        [EK_ORDER_AUTO] = "auto", [EK_ORDER_GREEDY] = "greedy", [EK_ORDER_OPTIMAL] = "optimal"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(value, names[i]) == 0) {
            *ordering = (ek_ordering)i;
            return DONE;
        }
    return FAIL(MISUSED, "--ordering takes auto, greedy or optimal, not '%s'", value);
}

static outcome parse_effort(const char *value, double *seconds) {
    char *end;
    *seconds = strtod(value, &end);
    if (*end || !(*seconds >= 0 && *seconds < 1e9))
        return FAIL(MISUSED, "--effort takes a number of seconds, as in 0.5 or 60, not '%s'",
                    value);
    return DONE;
}

static outcome parse_objective(const char *value, ek_objective *objective) {
    static const char *const names[] = {
        [EK_MINIMIZE_TIME] = "time", [EK_MINIMIZE_FLOPS] = "flops", [EK_MINIMIZE_SIZE] = "size"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcmp(value, names[i]) == 0) {
            *objective = (ek_objective)i;
            return DONE;
        }
    return FAIL(MISUSED, "--minimize takes time, flops or size, not '%s'", value);
}

static outcome parse_memory_limit(const char *value, int64_t *bytes) {
    static const char units[] = "KMGT";
    const char *end = value;
    const bool counted = read_count(&end, bytes);
    const char *const unit = *end ? strchr(units, *end) : NULL;
    const int64_t scale = unit ? INT64_C(1) << 10 * (unit - units + 1) : 1;
    if (!counted || end[unit != NULL] || __builtin_mul_overflow(*bytes, scale, bytes))
        return FAIL(MISUSED, "--memory-limit takes bytes, as in 4096, 64K, 512M or 2G, not '%s'",
                    value);
    return DONE;
}

static outcome parse_budget(const char *value, double *seconds) {
    char *end;
    *seconds = strtod(value, &end);
    if (*end || !(*seconds > 0 && *seconds < 1e9))
        return FAIL(MISUSED, "--budget takes a number of seconds above 0, not '%s'", value);
    return DONE;
}

static outcome parse_decimal_mark(const char *value, char *mark) {
    *mark = *value;
    if (strcmp(value, ".") != 0 && strcmp(value, ",") != 0)
        return FAIL(MISUSED, "--decimal takes . or , and not '%s'", value);
    return DONE;
}

static outcome set_flag(request *asked, flag meaning, const char *value) {
    switch (meaning) {
    case OUTPUT: asked->output = value; break;
    case FORMAT: asked->format = value; break;
    case DECIMAL: return parse_decimal_mark(value, &asked->decimal_mark);
    case SIZES: asked->sizes = value; break;
    case BACKEND: asked->backend = value; break;
    case MACHINE: asked->machine = value; break;
    case THREADS: return parse_threads(value, &asked->threads);
    case DTYPE: return check(ek_dtype_from_name(value, &asked->dtype)) == DONE ? DONE : MISUSED;
    case ORDER: return parse_order(value, &asked->ordering);
    case EFFORT: return parse_effort(value, &asked->effort);
    case MINIMIZE: return parse_objective(value, &asked->minimize);
    case MEMORY_LIMIT: return parse_memory_limit(value, &asked->memory_limit);
    case PARAM: asked->params.words[asked->params.count++] = value; break;
    case TUNING: asked->tuning = value; break;
    case BUDGET: return parse_budget(value, &asked->budget);
    case SMALL: asked->small = true; break;
    case JSON: asked->json = true; break;
    case HELP: asked->help = true; break;
    case VERSION: asked->version = true; break;
    }
    return DONE;
}

/* Parses "--name", "--name=value" or "--name" "value", and leaves *cursor on the last word used. */
static outcome parse_flag(char ***cursor, request *asked) {
    const char *const word = **cursor;
    const size_t length = strcspn(word, "=");
    for (int i = 0; i < COUNT_OF(flags); i++) {
        const char *const name = flags[i].name;
        if (strlen(name) != length || strncmp(word, name, length) != 0)
            continue;
        if (!flags[i].example)
            return word[length] ? FAIL(MISUSED, "%s takes no value", name)
                                : set_flag(asked, flags[i].meaning, "");
        const char *const value = word[length] ? word + length + 1 : *++*cursor;
        if (!value || !*value || (!word[length] && strncmp(value, "--", 2) == 0))
            return FAIL(MISUSED, "%s needs a value, as in %s %s", name, name, flags[i].example);
        return set_flag(asked, flags[i].meaning, value);
    }
    return FAIL(MISUSED, "unknown flag '%.*s'; see einkern --help", (int)length, word);
}

/* A flag begins with a hyphen. So do the spec "->" and standard input, "-" or "-:name", which are
 * none. */
static bool is_flag(const char *word) {
    return word[0] == '-' && !strchr(">:", word[1]);
}

outcome request_parse(int argc, char **argv, request *asked) {
    *asked = (request){.arguments.words = calloc((size_t)argc + 1, sizeof(char *)),
                       .params.words = calloc((size_t)argc + 1, sizeof(char *))};
    if (!asked->arguments.words || !asked->params.words)
        return FAIL(FAILED, "out of memory");

    bool flags_ended = false;
    for (char **cursor = argv + 1; cursor < argv + argc; cursor++) {
        const char *const word = *cursor;
        if (!flags_ended && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (!flags_ended && is_flag(word))
            TRY(parse_flag(&cursor, asked));
        else if (!asked->command)
            asked->command = word;
        else
            asked->arguments.words[asked->arguments.count++] = word;
    }
    return DONE;
}

void request_free(request *asked) {
    free(asked->arguments.words);
    free(asked->params.words);
}

ek_options request_options(const request *asked, ek_context *context) {
    return (ek_options){.context = context,
                        .ordering = asked->ordering,
                        .memory_limit = asked->memory_limit,
                        .effort = asked->effort,
                        .minimize = asked->minimize};
}
