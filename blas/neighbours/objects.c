/* Reading the dynamic sections of loaded objects, as the ELF specification lays them out. */
#include "blas/neighbours/objects.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#ifdef __x86_64__
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GOT_ENTRY = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GOT_ENTRY = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

static void *address_in(const blas_object *object, uintptr_t offset) {
    return (void *)(object->loaded.dlpi_addr + offset); /* NOLINT(performance-no-int-to-ptr) */
}

static const Elf64_Phdr *segment_at(const blas_object *object, uint32_t type, const void *address) {
    const uintptr_t offset = (uintptr_t)address - object->loaded.dlpi_addr;
    for (int i = 0; i < object->loaded.dlpi_phnum; i++) {
        const Elf64_Phdr *const segment = &object->loaded.dlpi_phdr[i];
        if (segment->p_type == type && offset - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool blas_object_contains(const blas_object *object, const void *address) {
    return segment_at(object, PT_LOAD, address);
}

/* 0 if the object has no such entry. */
static uintptr_t value_of(const blas_object *object, int64_t tag) {
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader turns these offsets into addresses, unless the dynamic section is read-only. */
static const void *table_of(const blas_object *object, int64_t tag) {
    const uintptr_t value = value_of(object, tag), base = object->loaded.dlpi_addr;
    return value ? address_in(object, value < base ? value : value - base) : NULL;
}

static int read_loads(struct dl_phdr_info *loaded, size_t size, void *loads) {
    (void)size;
    *(size_t *)loads = loaded->dlpi_adds;
    return 1;
}

size_t blas_count_loads(void) {
    size_t loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads;
}

static int count_object(struct dl_phdr_info *loaded, size_t size, void *count) {
    (void)loaded, (void)size;
    ++*(size_t *)count;
    return 0;
}

typedef struct {
    blas_objects list;
    size_t capacity;
} listing;

static int add_object(struct dl_phdr_info *loaded, size_t size, void *data) {
    (void)size;
    listing *const so_far = data;
    blas_object *const object = &so_far->list.at[so_far->list.count++];
    object->loaded = *loaded;
    for (int i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object->dynamic = address_in(object, loaded->dlpi_phdr[i].p_vaddr);
    object->symbols = table_of(object, DT_SYMTAB);
    object->strings = table_of(object, DT_STRTAB);
    object->gnu_hash = table_of(object, DT_GNU_HASH);
    object->sysv_hash = table_of(object, DT_HASH);
    object->calls = table_of(object, DT_JMPREL);
    object->call_count = value_of(object, DT_PLTRELSZ) / sizeof(Elf64_Rela);
    object->pointers = table_of(object, DT_RELA);
    object->pointer_count = value_of(object, DT_RELASZ) / sizeof(Elf64_Rela);
    object->file_name = basename(loaded->dlpi_name);
    const uintptr_t soname = value_of(object, DT_SONAME);
    object->soname = soname ? object->strings + soname : "";
    return so_far->list.count == so_far->capacity;
}

blas_objects blas_list_objects(void) {
    listing so_far = {0};
    dl_iterate_phdr(count_object, &so_far.capacity);
    so_far.list.at = calloc(so_far.capacity, sizeof(blas_object));
    if (so_far.list.at)
        dl_iterate_phdr(add_object, &so_far);
    return so_far.list;
}

/* Looking up symbols. */

static bool defines(const blas_object *object, uint32_t index, const char *name) {
    const Elf64_Sym *const symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(object->strings + symbol->st_name, name) == 0;
}

/* DT_GNU_HASH has a header of four words, a Bloom filter, the buckets, and then each symbol's hash,
 * whose lowest bit marks the last of a bucket. Returns the symbol's index, or 0. */
static uint32_t search_gnu_hash(const blas_object *object, const char *name) {
    const uint32_t *const header = object->gnu_hash, bucket_count = header[0], first = header[1];
    const uint32_t *const buckets = header + 4 + 2 * header[2], *const hashes = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i != 0;
         i = hashes[i - first] & 1 ? 0 : i + 1)
        if ((hashes[i - first] | 1) == (hash | 1) && defines(object, i, name))
            return i;
    return 0;
}

/* A linear search, for an object that has only the older DT_HASH. That is rare, so the table is
 * used only for its count of the symbols. */
static uint32_t search_every_symbol(const blas_object *object, const char *name) {
    for (uint32_t i = 1; object->sysv_hash && i < object->sysv_hash[1]; i++)
        if (defines(object, i, name))
            return i;
    return 0;
}

void *blas_function_in(const blas_object *object, const char *name) {
    const uint32_t index = (object->gnu_hash ? search_gnu_hash : search_every_symbol)(object, name);
    if (index == 0)
        return NULL;
    const int type = ELF64_ST_TYPE(object->symbols[index].st_info);
    void *const address = address_in(object, object->symbols[index].st_value);
    if (type == STT_GNU_IFUNC) /* a function that returns the one to use on this processor */
        return ((void *(*)(uint64_t))address)(getauxval(AT_HWCAP));
    return type == STT_OBJECT ? NULL : address;
}

/* Following dependencies. */

/* The object that an entry of `user`'s dynamic section asks for, or NULL. */
static blas_object *needed_by(blas_objects all, const blas_object *user, const Elf64_Dyn *entry) {
    if (entry->d_tag != DT_NEEDED)
        return NULL;
    const char *const name = user->strings + entry->d_un.d_val, *const file_name = basename(name);
    for (blas_object *object = all.at; object < all.at + all.count; object++)
        if (strcmp(name, object->soname) == 0 || strcmp(file_name, object->file_name) == 0)
            return object;
    return NULL;
}

blas_object *blas_find_dependency(blas_objects all, blas_object *user, const char *name) {
    for (size_t i = 0; i < all.count; i++)
        all.at[i].queued = NULL;
    blas_object *last = user;
    blas_object *const itself = blas_function_in(user, name) ? user : NULL;
    for (const blas_object *next = user; next; next = next->queued)
        for (const Elf64_Dyn *entry = next->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
            blas_object *const needed = needed_by(all, next, entry);
            if (!needed || needed->queued || needed == last)
                continue;
            if (blas_function_in(needed, name))
                return needed;
            last = last->queued = needed;
        }
    return itself;
}

blas_object *blas_loader_of(blas_objects all, blas_object *object) {
    for (blas_object *earlier = all.at; earlier < object; earlier++)
        for (const Elf64_Dyn *entry = earlier->dynamic; entry && entry->d_tag != DT_NULL; entry++)
            if (needed_by((blas_objects){object, 1}, earlier, entry))
                return earlier;
    return object == all.at ? NULL : all.at;
}

/* References. */

bool blas_next_reference(const blas_object *object, size_t *cursor, blas_reference *reference) {
    while (*cursor < object->call_count + object->pointer_count) {
        const size_t i = (*cursor)++;
        const Elf64_Rela *const relocation =
            i < object->call_count ? &object->calls[i] : &object->pointers[i - object->call_count];
        const uint32_t type = ELF64_R_TYPE(relocation->r_info);
        void **const word = address_in(object, relocation->r_offset);
        if ((type != JUMP_SLOT && type != GOT_ENTRY && type != POINTER) ||
            (uintptr_t)word % sizeof *word != 0)
            continue;
        const char *const name =
            object->strings + object->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
        /* Until it is bound, a jump slot leads back into the object's PLT. */
        *reference = (blas_reference){name, word,
                                      type == JUMP_SLOT && blas_object_contains(object, *word) &&
                                          *word != blas_function_in(object, name)};
        return true;
    }
    return false;
}

void blas_bind(const blas_object *object, void **word, void *function) {
    const Elf64_Phdr *const segment = segment_at(object, PT_LOAD, word);
    const Elf64_Phdr *const relro = segment_at(object, PT_GNU_RELRO, word);
    const size_t page_bytes = getauxval(AT_PAGESZ);
    char *const page = (char *)word - (uintptr_t)word % page_bytes;
    /* The loader protects the pages of PT_GNU_RELRO, but for one that it ends part of the way in.
     */
    const bool is_protected =
        relro && page + page_bytes <= (char *)address_in(object, relro->p_vaddr + relro->p_memsz);
    if (!(segment->p_flags & PF_W) ||
        (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(word, function, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, page_bytes, PROT_READ);
}
