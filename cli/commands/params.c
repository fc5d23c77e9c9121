/* `einkern params`: the named sizes, with their values on this machine. */
#include "commands.h"
#include "json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_param(const ek_param_info *param) {
    printf("%s = %" PRId64 "  (%s, ", param->name, param->value, param->size_class);
    if (strcmp(param->source, "default") == 0)
        printf("the default, ");
    else
        printf("from the %s, default %" PRId64 ", ", param->source, param->default_value);
    if (param->maximum == INT64_MAX)
        printf("%" PRId64 " or more)\n", param->minimum);
    else
        printf("%" PRId64 " to %" PRId64 ")\n", param->minimum, param->maximum);
    printf("    %s\n", param->description);
    for (int32_t i = 0; i < param->path_length; i++)
        printf("%s %s is %s%s", i ? "," : "    consulted if", param->path[i].threshold_name,
               param->path[i].reached ? "reached" : "not reached",
               i + 1 == param->path_length ? "\n" : "");
}

static void print_param_json(const ek_param_info *param) {
    json_open(NULL, '{');
    json_string("name", param->name);
    json_string("class", param->size_class);
    json_integer("value", param->value);
    json_string("source", param->source);
    json_integer("default", param->default_value);
    json_integer("minimum", param->minimum);
    json_integer("maximum", param->maximum);
    json_string("description", param->description);
    json_open("path", '[');
    for (int32_t i = 0; i < param->path_length; i++) {
        json_open(NULL, '{');
        json_string("threshold_name", param->path[i].threshold_name);
        json_bool("reached", param->path[i].reached);
        json_close('}');
    }
    json_close(']');
    json_close('}');
}

static bool follows(const ek_param_info *param, const ek_param_info *parent) {
    if (!parent)
        return param->path_length == 0 && strcmp(param->size_class, "threshold") == 0;
    return param->path_length > 0 &&
           strcmp(param->path[param->path_length - 1].threshold_name, parent->name) == 0;
}

/* Draws the thresholds that come after one, or for NULL after none. */
static void draw_tree(const ek_param_info *params, int32_t count, const ek_param_info *parent,
                      const char *margin) {
    for (int32_t i = 0; i < count; i++) {
        const ek_param_info *const param = &params[i];
        if (!follows(param, parent))
            continue;
        bool is_last = true;
        for (int32_t later = i + 1; later < count; later++)
            is_last &= !follows(&params[later], parent);
        if (parent)
            printf("%s%c-- if %sreached: ", margin, is_last ? '`' : '|',
                   param->path[param->path_length - 1].reached ? "" : "not ");
        printf("%s = %" PRId64 "\n", param->name, param->value);
        char deeper[4 * EK_MAX_THRESHOLD_PATH + 1];
        snprintf(deeper, sizeof deeper, "%s%s", margin, !parent ? "" : is_last ? "    " : "|   ");
        draw_tree(params, count, param, deeper);
    }
}

static outcome list_params(ek_context *context, ek_param_info *params, int32_t count, bool json) {
    TRY(check(ek_context_list_params(context, params, count, &count)));
    if (json)
        json_open(NULL, '[');
    for (int32_t i = 0; i < count; i++)
        (json ? print_param_json : print_param)(&params[i]);
    if (json) {
        json_close(']');
    } else {
        puts("\nThresholds, each under the one that it comes after:\n");
        draw_tree(params, count, NULL, "");
    }
    return DONE;
}

static outcome run_params(const request *asked, ek_context *context) {
    int32_t count;
    TRY(check(ek_context_list_params(context, NULL, 0, &count)));
    ek_param_info *const params = calloc((size_t)count, sizeof *params);
    const outcome result =
        params ? list_params(context, params, count, asked->json) : FAIL(FAILED, "out of memory");
    free(params);
    return result;
}

const command params_command = {
    .name = "params",
    .synopsis = "",
    .summary = "list the block sizes and thresholds",
    .help =
        "Lists every block size and threshold, with its class, value, source and range, and\n"
        "draws the thresholds as a tree. A tuning file, EINKERN_PARAMS and --param set them,\n"
        "the last first: 0 is the default, and a value out of range is clamped with a warning.\n"
        "They change speed and rounding, never correctness.\n\n"
        "Examples:\n"
        "  einkern params\n"
        "  einkern params --backend cpu:isa=portable --json\n",
    .run = run_params,
};
