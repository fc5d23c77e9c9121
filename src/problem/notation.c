/* Writing problems as text, and reading them back. */
#include "problem/notation.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "problem/routine.h"

#include <einkern/shape.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PRODUCT, MAP, SOLVE, APPLY };
static const char *const works[] = {"product", "map", "solve", "apply"};

/* A trait is a word that stands for one or two bytes of an ek_problem having certain values. */
#define BYTE(member, value)                                                                        \
    { offsetof(ek_problem, member), value }
#define STRUCTURE(its_kind, its_operand)                                                           \
    { BYTE(structure.kind, its_kind), BYTE(structure.operand, its_operand) }
#define FLAG(member, value)                                                                        \
    { BYTE(member, value), BYTE(member, value) }

static const struct {
    const char *word;
    struct {
        size_t offset;
        uint8_t value;
    } bytes[2];
} traits[] = {{"add", FLAG(beta_class, EK_BETA_ONE)},
              {"scale", FLAG(beta_class, EK_BETA_OTHER)},
              {"conjugate-a", FLAG(conjugate[EK_A], true)},
              {"conjugate-b", FLAG(conjugate[EK_B], true)},
              {"packed", FLAG(is_prepacked, true)},
              {"symmetric-a", STRUCTURE(EK_SYMMETRIC, EK_A)},
              {"symmetric-b", STRUCTURE(EK_SYMMETRIC, EK_B)},
              {"symmetric-c", STRUCTURE(EK_SYMMETRIC, EK_C)},
              {"hermitian-a", STRUCTURE(EK_HERMITIAN, EK_A)},
              {"hermitian-b", STRUCTURE(EK_HERMITIAN, EK_B)},
              {"hermitian-c", STRUCTURE(EK_HERMITIAN, EK_C)},
              {"upper", FLAG(structure.is_upper, true)},
              {"unit", FLAG(structure.has_unit_diagonal, true)}};

/* Appends the words of a problem's traits, each after a space. */
static void append_traits(const ek_problem *problem, char *text, size_t capacity) {
    const uint8_t *const bytes = (const uint8_t *)problem;
    for (int i = 0; i < EK_COUNT_OF(traits); i++)
        if (bytes[traits[i].bytes[0].offset] == traits[i].bytes[0].value &&
            bytes[traits[i].bytes[1].offset] == traits[i].bytes[1].value)
            ek_append(text, capacity, " %s", traits[i].word);
}

/* Appends one type's name if A, B, C and the sums all have that type, and otherwise all four
 * names. */
static void append_types(const ek_problem *problem, char *text, size_t capacity) {
    const uint8_t dtypes[] = {problem->dtype[EK_A], problem->dtype[problem->inputs == 2],
                              problem->dtype[EK_C], problem->accumulator};
    const bool are_same = memcmp(dtypes, dtypes + 1, sizeof dtypes - 1) == 0;
    for (int i = 0; i < (are_same ? 1 : EK_COUNT_OF(dtypes)); i++)
        ek_append(text, capacity, "%s%s", i ? "/" : "", ek_dtype_name(dtypes[i]));
}

/* Appends an operand's dimensions in memory order, as the letters of their roles. Several of one
 * role are numbered, and a final "*" means that the innermost stride is not 1. */
static void append_term(const ek_problem *problem, int operand, char *title) {
    uint8_t order[EK_MAX_DIMENSIONS];
    const int rank = ek_problem_memory_order(problem, operand, order);
    for (int i = rank - 1; i >= 0; i--) {
        const ek_role role = ek_role_at(problem, order[i]);
        ek_append(title, EK_TITLE_CAPACITY, "%c", "bmnk"[role]);
        if (ek_role_rank(problem, role) > 1)
            ek_append(title, EK_TITLE_CAPACITY, "%d", order[i] - ek_role_begin(problem, role));
    }
    if (rank > 0 && ek_abs(problem->dimensions[order[0]].stride[operand]) != 1)
        ek_append(title, EK_TITLE_CAPACITY, "*");
}

/* Copies a problem without its epilogue. An epilogue keeps dimensions apart that would otherwise be
 * folded, so the copy is made canonical again. */
static void drop_epilogue(const ek_problem *problem, ek_problem *plain) {
    memcpy(plain, problem, ek_problem_size(problem));
    plain->has_epilogue = false;
    if (problem->has_epilogue)
        ek_problem_canonicalize(plain);
}

void ek_write_title(const ek_problem *problem, bool by_bucket, char title[EK_TITLE_CAPACITY]) {
    static const char *const roles[] = {"batch", "m", "n", "k"};
    static const char *const routines[] = {"",      " solve", " apply", " scal",
                                           " swap", " asum",  " nrm2",  " iamax"};
    ek_problem plain;
    drop_epilogue(problem, &plain);
    *title = '\0';
    append_types(&plain, title, EK_TITLE_CAPACITY);
    ek_append(title, EK_TITLE_CAPACITY, "%s ", routines[plain.work]);
    for (int input = 0;
         input < plain.inputs - plain.is_prepacked && plain.structure.kind != EK_BANDED; input++) {
        ek_append(title, EK_TITLE_CAPACITY, input ? "," : "");
        append_term(&plain, input, title);
    }
    ek_append(title, EK_TITLE_CAPACITY, "->");
    append_term(&plain, EK_C, title);
    append_traits(&plain, title, EK_TITLE_CAPACITY);
    for (ek_role role = 0; role < EK_ROLES; role++) {
        int64_t extent = plain.extent[role];
        if (by_bucket)
            ek_bucket_length(extent, &extent);
        if (extent > 1)
            ek_append(title, EK_TITLE_CAPACITY, " %s=%" PRId64, roles[role], extent);
    }
}

void ek_write_row(const ek_problem *problem, char row[EK_ROW_CAPACITY]) {
    ek_problem plain;
    char words[EK_TITLE_CAPACITY] = "";
    drop_epilogue(problem, &plain);
    snprintf(row, EK_ROW_CAPACITY, "%s\t",
             works[plain.work == EK_SOLVE   ? SOLVE
                   : plain.work == EK_APPLY ? APPLY
                   : plain.inputs == 1      ? MAP
                                            : PRODUCT]);
    append_types(&plain, row, EK_ROW_CAPACITY);
    append_traits(&plain, words, sizeof words);
    ek_append(row, EK_ROW_CAPACITY, "\t%s\t%s", *words ? words + 1 : "none",
              plain.rank ? "" : "1:0/0/0");
    for (const ek_dimension *at = plain.dimensions; at < plain.dimensions + plain.rank; at++)
        ek_append(row, EK_ROW_CAPACITY, "%s%" PRId64 ":%" PRId64 "/%" PRId64 "/%" PRId64,
                  at == plain.dimensions ? "" : " ", at->extent, at->stride[EK_A], at->stride[EK_B],
                  at->stride[EK_C]);
}

/* Copies what comes before one of some separators, and moves past those. False at the end. */
static bool next_word(const char **text, const char *separators, char word[96]) {
    *text += strspn(*text, separators);
    const int length = (int)strcspn(*text, separators);
    snprintf(word, 96, "%.*s", length, *text);
    *text += length;
    return length > 0;
}

static ek_status read_types(const char *text, ek_problem *problem) {
    ek_dtype dtypes[EK_OPERANDS + 2];
    int count = 0;
    for (char word[96]; count < EK_COUNT_OF(dtypes) && next_word(&text, "/ ", word);)
        EK_TRY(ek_dtype_from_name(word, &dtypes[count++]));
    if (count != 1 && count != EK_OPERANDS + 1)
        return EK_FAIL(EK_ERROR_FILE, "the types are one, or those of A, B, C and the sums");
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        problem->dtype[operand] = (uint8_t)dtypes[operand % count];
    problem->accumulator = (uint8_t)dtypes[count - 1];
    return EK_OK;
}

static ek_status read_traits(const char *text, ek_problem *problem) {
    for (char word[96]; next_word(&text, " ", word) && strcmp(word, "none") != 0;) {
        int i = 0;
        while (i < EK_COUNT_OF(traits) && strcmp(word, traits[i].word) != 0)
            i++;
        if (i == EK_COUNT_OF(traits))
            return EK_FAIL(EK_ERROR_FILE, "the trait '%s' is unknown", word);
        for (int which = 0; which < 2; which++)
            ((uint8_t *)problem)[traits[i].bytes[which].offset] = traits[i].bytes[which].value;
    }
    return EK_OK;
}

/* Reads "extent:a/b/c". The extent times each stride must be below 2^52, so that no span can
 * overflow. */
static bool read_dimension(const char *text, ek_dimension *dimension) {
    int64_t numbers[1 + EK_OPERANDS];
    char word[96];
    for (int i = 0; i < EK_COUNT_OF(numbers); i++)
        if (!next_word(&text, ":/", word) || !ek_parse_integer(word, &numbers[i]) ||
            numbers[0] < 1 || numbers[i] == INT64_MIN ||
            ek_saturating_multiply(numbers[0], i ? ek_abs(numbers[i]) : 1) >> 52)
            return false;
    *dimension = (ek_dimension){numbers[0], {numbers[1], numbers[2], numbers[3]}};
    return !*text;
}

static ek_status check_routine(const ek_problem *problem) {
    const ek_dimension *const at = problem->dimensions;
    const int operand = problem->structure.operand;
    bool is_sound = problem->rank == 3 && !problem->is_prepacked &&
                    problem->accumulator >= EK_F32 &&
                    problem->inputs == (problem->work == EK_CONTRACT ? 2 : 1);
    for (int i = 0; i < EK_OPERANDS; i++)
        is_sound &= problem->dtype[i] == problem->accumulator;
    if (!is_sound || at[EK_AT_M].stride[EK_B] || at[EK_AT_N].stride[EK_A] ||
        at[EK_AT_K].stride[EK_C] ||
        at[operand == EK_B ? EK_AT_N : EK_AT_M].extent !=
            at[operand == EK_C ? EK_AT_N : EK_AT_K].extent)
        return EK_FAIL(
            EK_ERROR_FILE,
            "a triangle needs one floating-point type, and the dimensions m, n and k of a square");
    return EK_OK;
}

ek_status ek_read_row(const char *const fields[EK_ROW_FIELDS], ek_problem *problem) {
    int work = 0;
    while (work < EK_COUNT_OF(works) && strcmp(fields[EK_WORK_FIELD], works[work]) != 0)
        work++;
    if (work == EK_COUNT_OF(works))
        return EK_FAIL(EK_ERROR_FILE, "the work '%.64s' is none of product, map, solve and apply",
                       fields[EK_WORK_FIELD]);
    ek_problem_begin_element(problem, EK_F32); /* which gives a routine its roles */
    problem->rank = 0;
    problem->inputs = work == PRODUCT ? 2 : 1;
    EK_TRY(read_types(fields[EK_TYPES_FIELD], problem));
    EK_TRY(read_traits(fields[EK_TRAITS_FIELD], problem));
    if (work >= SOLVE) {
        problem->work = work == SOLVE ? EK_SOLVE : EK_APPLY;
        problem->structure.kind = EK_TRIANGULAR;
        problem->structure.operand = EK_A;
    }
    const char *text = fields[EK_DIMENSIONS_FIELD];
    for (char word[96]; next_word(&text, " ", word); problem->rank++) {
        ek_dimension *const dimension = &problem->dimensions[problem->rank];
        if (problem->rank == EK_MAX_DIMENSIONS || !read_dimension(word, dimension) ||
            (work != PRODUCT && dimension->stride[EK_B]))
            return EK_FAIL(EK_ERROR_FILE,
                           "'%s' is no dimension: expected an extent and the strides of A, B and "
                           "C, as in 100:768/0/3072",
                           word);
    }
    if (problem->rank == 0)
        return EK_FAIL(EK_ERROR_FILE, "the dimensions are missing");
    if (ek_is_routine(problem))
        EK_TRY(check_routine(problem));
    for (int d = 0; d < problem->rank && ek_is_routine(problem); d++)
        problem->extent[EK_M + d] = problem->dimensions[d].extent;
    return ek_problem_settle(problem);
}
