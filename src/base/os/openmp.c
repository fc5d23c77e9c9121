/* Calling the routines of OpenMP 4.5 in whatever runtime is loaded. */
#include "base/os/openmp.h"

#include "base/os/lock.h"
#include "base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    int (*in_parallel)(void);
    int (*count_places)(void);
    int (*count_cpus)(int place);
    void (*list_cpus)(int place, int *numbers);
} runtime;

/* The loader fills these in if the program has a runtime by the time that it loads us. */
__attribute__((weak)) int omp_in_parallel(void), omp_get_num_places(void),
    omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *numbers);

typedef struct {
    unsigned long long loads; /* the objects that the process had loaded at the last search */
    bool has_begun;
    char path[1024];
} search;

/* Wheels bundle it under such names as libgomp-a34b3233.so.1. */
static int look_for_gomp(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    search *const so_far = argument;
    if (!so_far->has_begun && object->dlpi_adds == so_far->loads)
        return 1;
    so_far->has_begun = true;
    so_far->loads = object->dlpi_adds;
    if (!strstr(object->dlpi_name, "/libgomp"))
        return 0;
    snprintf(so_far->path, sizeof so_far->path, "%s", object->dlpi_name);
    return 1;
}

static bool is_first_thread(void) {
    static _Thread_local signed char answer;
    if (answer == 0)
        answer = syscall(SYS_gettid) == getpid() ? 1 : -1;
    return answer > 0;
}

/* Python's modules load their runtimes later, and outside the global scope. Only GCC's is looked
 * for there, since a query starts any other, and those abort if two have been started. Only the
 * first thread looks, since another could wait for the loader's lock while a constructor waits for
 * it. */
static const runtime *find_runtime(void) {
    static const runtime linked = {omp_in_parallel, omp_get_num_places, omp_get_place_num_procs,
                                   omp_get_place_proc_ids};
    static runtime gomp;
    static const runtime *_Atomic found;
    static search so_far;
    if (linked.in_parallel)
        return &linked;
    if (found || !is_first_thread())
        return found;
    so_far.has_begun = false;
    so_far.path[0] = '\0';
    ek_lock(); /* so that no other thread forks while the loader's list is locked */
    dl_iterate_phdr(look_for_gomp, &so_far);
    ek_unlock();
    void *const library = so_far.path[0] ? dlopen(so_far.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    gomp = (runtime){dlsym(library, "omp_in_parallel"), dlsym(library, "omp_get_num_places"),
                     dlsym(library, "omp_get_place_num_procs"),
                     dlsym(library, "omp_get_place_proc_ids")};
    found = gomp.in_parallel ? &gomp : NULL;
    return found;
}

void ek_widen_to_openmp_places(ek_affinity *mask) {
    enum { MOST_IN_A_PLACE = 1024 };
    const bool may_bind = ek_environment("OMP_PROC_BIND") || ek_environment("OMP_PLACES") ||
                          ek_environment("GOMP_CPU_AFFINITY") || ek_environment("KMP_AFFINITY");
    const runtime *const openmp = may_bind ? find_runtime() : NULL;
    if (!openmp || !openmp->count_places || !openmp->count_cpus || !openmp->list_cpus)
        return;
    ek_affinity all = {{0}};
    bool is_a_place = false;
    for (int place = openmp->count_places() - 1; place >= 0; place--) {
        int numbers[MOST_IN_A_PLACE];
        const int count = openmp->count_cpus(place);
        if (count > MOST_IN_A_PLACE)
            return;
        ek_affinity own = {{0}};
        openmp->list_cpus(place, numbers);
        for (int i = 0; i < count; i++) {
            ek_add_cpu(&own, numbers[i]);
            ek_add_cpu(&all, numbers[i]);
        }
        is_a_place |= memcmp(&own, mask, sizeof own) == 0;
    }
    if (is_a_place)
        *mask = all;
}

bool ek_is_in_openmp_region(void) {
    const runtime *const openmp = find_runtime();
    return openmp && openmp->in_parallel();
}
