/* Maps files, and notices when they change. */
#include "mapping.h"

#include "../printable.h"
#include "output.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only the main thread changes the list, and only while no other reads a file. */
static mapping *latest;

/* Reading a page that the file no longer has raises SIGBUS, perhaps on several threads at once. */
static void end_on_lost_page(int number, siginfo_t *fault, void *context) {
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    (void)context;
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    output_remove_temporary();
    for (const mapping *map = latest; map && fault->si_code > 0; map = map->earlier)
        if ((uintptr_t)fault->si_addr - (uintptr_t)map->bytes < (uintptr_t)map->status.st_size) {
            const ssize_t ignored = write(STDERR_FILENO, map->complaint, strlen(map->complaint));
            (void)ignored;
            _exit(FAILED);
        }
    signal(number, SIG_DFL);
    raise(number);
}

mapping *mapping_open(const char *path, int descriptor, const struct stat *status) {
    static const char format[] = "einkern: %s: was truncated or changed while it was being read\n";
    const printable_text name = printable(path ? path : "standard input");
    const size_t room = sizeof format + strlen(name.text);
    mapping *const map = malloc(sizeof *map + room);
    char *const bytes =
        map ? mmap(NULL, (size_t)status->st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (!map || bytes == MAP_FAILED) {
        free(map);
        return NULL;
    }
    *map = (mapping){latest, NULL, bytes, path, *status};
    snprintf(map->complaint, room, format, name.text);
    if (latest)
        latest->later = map;
    latest = map;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = end_on_lost_page, .sa_flags = SA_SIGINFO},
              NULL);
    return map;
}

outcome mapping_check(const mapping *map) {
    const struct stat *const then = &map->status;
    struct stat now;
    if ((map->path ? stat(map->path, &now) : fstat(STDIN_FILENO, &now)) != 0 ||
        now.st_dev != then->st_dev || now.st_ino != then->st_ino ||
        (now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return DONE;
    fputs(map->complaint, stderr);
    return FAILED;
}

void mapping_close(mapping *map) {
    *(map->later ? &map->later->earlier : &latest) = map->earlier;
    if (map->earlier)
        map->earlier->later = map->later;
    munmap(map->bytes, (size_t)map->status.st_size);
    free(map);
}
