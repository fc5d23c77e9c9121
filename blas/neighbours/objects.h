/* The ELF objects that are loaded: what each defines, needs and refers to.
 *
 * This reads their tables directly. dlsym() would need a handle, and dlopen() gives one only after
 * running the object's constructors, which must wait for their turn. */
#ifndef EK_BLAS_NEIGHBOURS_OBJECTS_H
#define EK_BLAS_NEIGHBOURS_OBJECTS_H

#include <link.h>
#include <stdbool.h>

typedef struct blas_object {
    struct dl_phdr_info loaded;
    const Elf64_Dyn *dynamic;
    const Elf64_Sym *symbols;
    const char *strings;
    const char *soname, *file_name; /* either may be "" */
    const uint32_t *gnu_hash, *sysv_hash;
    const Elf64_Rela *calls, *pointers; /* the relocations of the PLT, and the others */
    size_t call_count, pointer_count;
    struct blas_object *queued; /* the next in a breadth-first search */
} blas_object;

/* In the order of loading, so the program is first. */
typedef struct {
    blas_object *at;
    size_t count;
} blas_objects;

/* How many objects the process has loaded so far, with those that have been unloaded. */
size_t blas_count_loads(void);

/* The caller frees `at`. Without memory, the list is empty. */
blas_objects blas_list_objects(void);

bool blas_object_contains(const blas_object *object, const void *address);

/* The function of that name which the object exports, or NULL. */
void *blas_function_in(const blas_object *object, const char *name);

/* The first object that exports the function: among `user`'s dependencies, breadth first as the
 * loader searches them, and failing that `user` itself. Otherwise NULL. */
blas_object *blas_find_dependency(blas_objects all, blas_object *user, const char *name);

/* The first earlier object that needs `object`, or the program if none does. For the program,
 * NULL. */
blas_object *blas_loader_of(blas_objects all, blas_object *object);

/* A word in which the loader puts a symbol's address, for the object to call through. */
typedef struct {
    const char *name;
    void **word;
    bool is_unbound; /* the loader would fill it at the first call */
} blas_reference;

/* Gives the object's references in turn, until it returns false. `cursor` starts at 0. */
bool blas_next_reference(const blas_object *object, size_t *cursor, blas_reference *reference);

/* Sets a reference's word, also where the loader has made it read-only. */
void blas_bind(const blas_object *object, void **word, void *function);

#endif
