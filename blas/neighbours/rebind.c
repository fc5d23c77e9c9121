/* Sharing a process with other BLAS libraries. Compiled once for each width of CBLAS_INT.
 *
 * Under LD_PRELOAD the loader binds every BLAS name to the drop-in, but the name does not say which
 * conventions its caller follows. The library that the caller was linked with does. So whenever
 * objects are loaded, each of their references to the drop-in is looked at:
 *
 * - If the object was linked with the drop-in, or with no BLAS, it stays.
 * - If libraries differ in that routine, it is bound to the object's own library.
 * - Otherwise it is bound to a thunk, which leads to the drop-in if the integers have our width.
 *
 * Calls then pay for no test, and it does not matter where they return to. */
#include "blas/cblas.h"
#include "blas/host.h"
#include "blas/neighbours/objects.h"
#include "blas/neighbours/thunks.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool differs_between_libraries(const char *name) {
    static const char *const patterns[] = {
        /* MKL's Intel interface returns a complex number through a hidden first argument. */
        "[cz]dot[cu]_",
        /* An OpenBLAS that was built for f2c returns a float as a double. */
        "sdot_", "sdsdot_", "scabs1_",
        /* They disagree on increments below 1, on scaling a NaN by 0, and on whether a NaN is the
         * largest. */
        "*scal*", "*asum*", "*nrm2*", "*amax*",
        /* They choose different rotations. */
        "*rotg*", "*rotmg*",
        /* OpenBLAS has further letters here, such as O to conjugate x. */
        "[cz]g[eb]mv_", "[cz]h[eb]mv_",
        /* These have no one signature, and some handlers end the program. */
        "*xerbla*", "lsame_"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

/* A probe for the width of a library's integers.
 *
 * The library's name need not tell the width, and mkl_rt has none until its first call. So when the
 * program would first have called the library, its idamax is called with a length of PROBE_LENGTH.
 * Read as 32 bits that is 2, and the answer is the second element. Read as 64 bits it is negative,
 * and the answer is 0. */
static const int64_t PROBE_LENGTH = INT64_MIN + 2, PROBE_INCREMENT = 1;
static const double PROBE_VECTOR[] = {0, 1};

/* Only MKL's routines can report to a handler that was given to mkl_set_xerbla(). */
static atomic_bool has_mkl_handler;

static bool may_stand_in(int32_t probed_index) {
    const size_t width = probed_index > 0 ? sizeof(int32_t) : sizeof(int64_t);
    if (width != sizeof(CBLAS_INT) || has_mkl_handler)
        return false;
    blas_the_host.stands_in = true;
    return true;
}

static bool probe_from_fortran(void *idamax) {
    int32_t (*const call)(const int64_t *, const double *, const int64_t *) = idamax;
    return may_stand_in(call(&PROBE_LENGTH, PROBE_VECTOR, &PROBE_INCREMENT));
}

static bool probe_from_c(void *cblas_idamax_of_library) {
    int32_t (*const call)(int64_t, const double *, int64_t) = cblas_idamax_of_library;
    return may_stand_in(call(PROBE_LENGTH, PROBE_VECTOR, PROBE_INCREMENT));
}

/* The function that a caller which was linked with `library` is to call. A library that has no
 * idamax cannot be probed, and so keeps all its calls. */
static void *function_for(const blas_object *library, const char *name, void *ours) {
    void *const theirs = blas_function_in(library, name);
    void *const fortran = blas_function_in(library, "idamax_");
    void *const c = blas_function_in(library, "cblas_idamax");
    if (differs_between_libraries(name) || (!fortran && !c))
        return theirs;
    return blas_thunk_for(fortran ? (blas_choice){ours, theirs, probe_from_fortran, fortran}
                                  : (blas_choice){ours, theirs, probe_from_c, c});
}

static blas_object *object_at(blas_objects all, const void *address) {
    for (size_t i = 0; i < all.count; i++)
        if (blas_object_contains(&all.at[i], address))
            return &all.at[i];
    return NULL;
}

/* The BLAS library that a caller expects to define `name`. A caller that was linked with none, such
 * as MKL's ScaLAPACK, counts on the BLAS of the object that it was loaded for, or else on one that
 * was opened with RTLD_GLOBAL. */
static blas_object *library_of(blas_objects all, blas_object *caller, const char *name) {
    for (blas_object *user = caller; user; user = blas_loader_of(all, user)) {
        blas_object *const library = blas_find_dependency(all, user, name);
        if (library)
            return library;
    }
    blas_object *const library = object_at(all, dlsym(RTLD_NEXT, name));
    dlerror(); /* lest the program take our failure for its own */
    return library && blas_function_in(library, name) ? library : NULL;
}

/* Whether the loader would choose another definition, such as the program's own xerbla_. */
static bool is_defined_earlier(blas_objects all, const blas_object *drop_in, const char *name) {
    for (const blas_object *earlier = all.at; earlier < drop_in; earlier++)
        if (blas_function_in(earlier, name))
            return true;
    return false;
}

static void rebind(blas_objects all, const blas_object *drop_in, blas_object *caller) {
    blas_reference reference;
    for (size_t cursor = 0; blas_next_reference(caller, &cursor, &reference);) {
        const char *const name = reference.name;
        if (strcasecmp(name, "mkl_set_xerbla") == 0 || strcmp(name, "mkl_set_xerbla_") == 0)
            has_mkl_handler = true;
        void *const ours = blas_function_in(drop_in, name);
        if (!ours || strcmp(name, "__gmon_start__") == 0)
            continue;
        if (reference.is_unbound ? is_defined_earlier(all, drop_in, name) : *reference.word != ours)
            continue;
        const blas_object *const library = library_of(all, caller, name);
        if (library && library != drop_in)
            blas_bind(caller, reference.word, function_for(library, name, ours));
    }
}

/* Whether every object's names are looked up in the drop-in. After RTLD_LOCAL they are not. */
static bool is_global(const blas_object *drop_in) {
    void *const program = dlopen(NULL, RTLD_LAZY);
    const bool found =
        blas_object_contains(drop_in, dlsym(program, "einkern_blas_get_num_threads"));
    dlclose(program);
    dlerror();
    return found;
}

/* New objects are at the end of the list. A failed dlopen() counts as loads too, and then a few old
 * objects are looked at again, which changes nothing. */
__attribute__((constructor)) static void rebind_new_objects(void) {
    static atomic_size_t loads_seen;
    const size_t loads = blas_count_loads(), fresh = loads - atomic_exchange(&loads_seen, loads);
    if (fresh == 0)
        return;
    const blas_objects all = blas_list_objects();
    const blas_object *const drop_in = object_at(all, &loads_seen);
    if (drop_in && is_global(drop_in))
        for (size_t i = fresh < all.count ? all.count - fresh : 0; i < all.count; i++)
            if (&all.at[i] != drop_in)
                rebind(all, drop_in, &all.at[i]);
    free(all.at);
}

/* How the drop-in learns of a dlopen(). glibc's start-up code in every object calls this name, if
 * anything defines it, after the new objects are relocated and before their constructors run. It is
 * meant for gprof, so a program that is built with -pg has its own, and only our constructor runs.
 */
void __gmon_start__(void) {
    rebind_new_objects();
}
