/* `einkern devices`: what this machine can compute on. */
#include "commands.h"
#include "json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `threads` is 0 for a device that the context does not use. */
static void print_device(const ek_device_info *device, int32_t threads) {
    printf("%s: %s\n", device->backend, device->name);
    printf("  instruction set  %s, %d-bit vectors (available: %s)\n", device->isa,
           8 * device->vector_bytes, device->available_isas);
    printf("  cores            %d\n", device->compute_units);
    if (threads > 0)
        printf("  threads          %d\n", threads);
    for (int level = 0; level < COUNT_OF(device->cache_bytes); level++)
        if (device->cache_bytes[level] > 0)
            printf("  L%d cache         %s\n", level + 1,
                   ek_format_bytes(device->cache_bytes[level]).text);
    printf("  memory           %s\n", ek_format_bytes(device->memory_bytes).text);
}

static void print_device_json(const ek_device_info *device, int32_t threads) {
    json_open(NULL, '{');
    json_string("backend", device->backend);
    json_string("name", device->name);
    json_string("isa", device->isa);
    json_string("available_isas", device->available_isas);
    json_integer("vector_bytes", device->vector_bytes);
    json_integer("compute_units", device->compute_units);
    if (threads > 0)
        json_integer("threads", threads);
    json_integers("cache_bytes", device->cache_bytes, COUNT_OF(device->cache_bytes));
    json_integer("memory_bytes", device->memory_bytes);
    json_close('}');
}

static outcome list_devices(ek_context *context, ek_device_info *devices, int32_t count,
                            bool json) {
    ek_device_info selected;
    int32_t threads, ignored;
    TRY(check(ek_list_devices(devices, count, &ignored)));
    TRY(check(ek_context_get_device(context, &selected)));
    TRY(check(ek_context_get_threads(context, &threads)));

    if (json)
        json_open(NULL, '[');
    for (int32_t i = 0; i < count; i++) {
        /* The context's own description reflects the flags and the environment. */
        const bool in_use = strcmp(devices[i].backend, selected.backend) == 0;
        (json ? print_device_json : print_device)(in_use ? &selected : &devices[i],
                                                  in_use ? threads : 0);
    }
    if (json)
        json_close(']');
    return DONE;
}

static outcome run_devices(const request *asked, ek_context *context) {
    int32_t count;
    TRY(check(ek_list_devices(NULL, 0, &count)));
    ek_device_info *const devices = calloc((size_t)count, sizeof *devices);
    const outcome result = devices ? list_devices(context, devices, count, asked->json)
                                   : FAIL(FAILED, "out of memory");
    free(devices);
    return result;
}

const command devices_command = {
    .name = "devices",
    .synopsis = "",
    .summary = "list what this machine can compute on",
    .help = "Lists this machine's devices, each under the name that --backend takes, with the\n"
            "instruction set and the threads that the flags and the environment select.\n\n"
            "Examples:\n"
            "  einkern devices\n"
            "  einkern devices --backend cpu:isa=portable --json\n",
    .run = run_devices,
};
