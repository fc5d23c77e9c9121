/* Calling the routines of OpenMP 4.5 in whatever runtime is loaded. */
#include "base/os/openmp.h"

#include "base/text.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

/* GCC's runtime is found by name too, since a Python module loads it outside the global scope. The
 * others are not, since a query starts them, and they abort if two have been started. */
static void *find(const char *name) {
    void *const function = dlsym(RTLD_DEFAULT, name);
    void *const gomp = function ? NULL : dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    dlerror(); /* the program's next call of it must not see our failures */
    return gomp ? dlsym(gomp, name) : function;
}

bool ek_openmp_places(ek_cpu_set *cpus) {
    if (!ek_environment("OMP_PROC_BIND") && !ek_environment("OMP_PLACES") &&
        !ek_environment("GOMP_CPU_AFFINITY") && !ek_environment("KMP_AFFINITY"))
        return false;
    int (*const count_places)(void) = find("omp_get_num_places");
    int (*const count_cpus)(int) = find("omp_get_place_num_procs");
    void (*const list_cpus)(int, int *) = find("omp_get_place_proc_ids");
    const int places = count_places && count_cpus && list_cpus ? count_places() : 0;
    *cpus = (ek_cpu_set){{0}};
    for (int place = 0; place < places; place++) {
        int numbers[1024];
        const int count = count_cpus(place);
        if (count > (int)(sizeof numbers / sizeof *numbers))
            return false;
        list_cpus(place, numbers);
        for (int i = 0; i < count; i++)
            ek_add_cpu(cpus, numbers[i]);
    }
    return ek_next_cpu(cpus, 0) < EK_MOST_CPUS;
}

/* A runtime may be loaded at any time, but always before its threads exist. So it is enough that
 * each thread looks for one once. */
bool ek_is_in_openmp_region(void) {
    static int (*_Atomic in_parallel)(void);
    static _Thread_local bool has_looked;
    if (!in_parallel && !has_looked) {
        has_looked = true;
        void *const found = find("omp_in_parallel");
        Dl_info library;
        if (found && dladdr(found, &library)) {
            dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD); /* so that it stays loaded */
            in_parallel = found;
        }
    }
    return in_parallel && in_parallel();
}
