/* Files of one FORMAT. Each tensor that they declare is read, and added to the file again. */
#include "fuzz.h"

#include "cli/files/format.h"

static void write_back(input_file *file, const tensor *array) {
    FILE *const sink = fopen("/dev/null", "wb");
    require(sink != NULL);
    FORMAT.write(&(output_request){sink, true, "output", "added", file}, array);
    fclose(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MOST_READ = 8 };
    input_file file = {{"input", malloc(size + !size), .size = size},
                       &FORMAT,
                       .count = !FORMAT.open,
                       .decimal_mark = size % 8 == 7 ? ',' : '\0'};
    require(file.bytes.bytes != NULL);
    memcpy(file.bytes.bytes, data, size);
    const bool is_open = !FORMAT.open || FORMAT.open(&file) == DONE;
    for (int64_t i = 0; is_open && i < file.count && i < MOST_READ; i++) {
        tensor array = {0};
        if (input_read(&file, file.names ? file.names[i] : NULL, &array) == DONE)
            write_back(&file, &array);
        ek_free(array.owned);
    }
    input_close(&file);
    return 0;
}
