/* The thunks, which work as a PLT does. Thunk i jumps to the target of record i, with that record's
 * address in a scratch register. At first the target is blas_first_target, which saves the argument
 * registers, makes the choice, stores it as the target and jumps to it. That is in assembly, since
 * C cannot pass on arguments whose types it does not know. It saves only two floating-point
 * registers, since no routine has more such arguments. */
#include "blas/neighbours/thunks.h"

#include <stdatomic.h>
#include <stddef.h>

/* Each other BLAS library in the process takes up to 240 thunks. */
#define THUNKS 1024
#define THUNK_BYTES 32
#define RECORD_BYTES 40

typedef struct {
    void *_Atomic target;
    blas_choice choice;
} record;

_Static_assert(sizeof(record) == RECORD_BYTES, "the assembly steps through the records");

#pragma GCC visibility push(hidden)
extern char blas_thunks[THUNKS][THUNK_BYTES], blas_first_target[];
__attribute__((used)) record blas_thunk_records[THUNKS];
__attribute__((used)) void *blas_choose_target(record *thunk);
#pragma GCC visibility pop

void *blas_choose_target(record *thunk) {
    const blas_choice choice = thunk->choice;
    void *const target = choice.prefers_ours(choice.evidence) ? choice.ours : choice.theirs;
    thunk->target = target;
    return target;
}

void *blas_thunk_for(blas_choice choice) {
    static atomic_size_t used;
    size_t i = 0;
    while (i < used && i < THUNKS &&
           (blas_thunk_records[i].choice.theirs != choice.theirs ||
            blas_thunk_records[i].choice.ours != choice.ours ||
            blas_thunk_records[i].choice.evidence != choice.evidence))
        i++;
    const bool is_new = i >= used;
    i = is_new ? used++ : i;
    if (i >= THUNKS)
        return choice.theirs;
    if (is_new)
        blas_thunk_records[i].choice = choice;
    /* An old thunk chooses again, since another library may have been loaded at those addresses. */
    blas_thunk_records[i].target = blas_first_target;
    return blas_thunks[i];
}

#define QUOTE(text) #text
#define TEXT_OF(text) QUOTE(text)
#define RECORD "blas_thunk_records + " TEXT_OF(RECORD_BYTES) " * .Lnumber"

/* clang-format off */
#ifdef __x86_64__
#define THUNK                                                                                      \
    "endbr64\n"                                                                                    \
    "lea " RECORD "(%rip), %r11\n"                                                                 \
    "jmp *(%r11)\n"
#define FIRST_TARGET                                                                               \
    "endbr64\n"                                                                                    \
    ".irp name, rdi, rsi, rdx, rcx, r8, r9\n push %\\name\n .cfi_adjust_cfa_offset 8\n .endr\n"    \
    "sub $24, %rsp\n .cfi_adjust_cfa_offset 24\n"                                                  \
    "movsd %xmm0, (%rsp)\n movsd %xmm1, 8(%rsp)\n"                                                 \
    "mov %r11, %rdi\n call blas_choose_target\n"                                                   \
    "movsd (%rsp), %xmm0\n movsd 8(%rsp), %xmm1\n"                                                 \
    "add $24, %rsp\n .cfi_adjust_cfa_offset -24\n"                                                 \
    ".irp name, r9, r8, rcx, rdx, rsi, rdi\n pop %\\name\n .cfi_adjust_cfa_offset -8\n .endr\n"    \
    "jmp *%rax\n"
#else /* AArch64, where `hint 34` marks a target for branch protection */
#define THUNK                                                                                      \
    "hint 34\n"                                                                                    \
    "adrp x16, " RECORD "\n add x16, x16, :lo12:" RECORD "\n"                                      \
    "ldar x17, [x16]\n br x17\n"
#define FIRST_TARGET                                                                               \
    "hint 34\n"                                                                                    \
    "stp x29, x30, [sp, -96]!\n .cfi_def_cfa_offset 96\n .cfi_offset x30, -88\n"                   \
    "stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n stp x4, x5, [sp, 48]\n stp x6, x7, [sp, 64]\n"  \
    "stp d0, d1, [sp, 80]\n"                                                                       \
    "mov x0, x16\n bl blas_choose_target\n mov x17, x0\n"                                          \
    "ldp d0, d1, [sp, 80]\n"                                                                       \
    "ldp x0, x1, [sp, 16]\n ldp x2, x3, [sp, 32]\n ldp x4, x5, [sp, 48]\n ldp x6, x7, [sp, 64]\n"  \
    "ldp x29, x30, [sp], 96\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n"                          \
    "br x17\n"
#endif

__asm__(".pushsection .text\n"
        ".balign " TEXT_OF(THUNK_BYTES) "\n"
        "blas_thunks:\n"
        ".cfi_startproc\n"
        ".set .Lnumber, 0\n"
        ".rept " TEXT_OF(THUNKS) "\n"
            THUNK
            ".balign " TEXT_OF(THUNK_BYTES) "\n"
            ".set .Lnumber, .Lnumber + 1\n"
        ".endr\n"
        "blas_first_target:\n"
        FIRST_TARGET
        ".cfi_endproc\n"
        ".popsection\n");
/* clang-format on */
