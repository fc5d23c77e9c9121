/* The start of each file that gives routines their names. The build compiles those once for each
 * type, with a macro such as TYPE_d, and for each width of CBLAS_INT. */
#ifndef EK_BLAS_ENTRIES_NAMES_H
#define EK_BLAS_ENTRIES_NAMES_H

#include "blas/host.h"
#include "blas/routines.h"

/* A name begins with the type's letter, or with two letters if a complex routine has a real result
 * (scnrm2) or a real scalar (csscal). */
#if defined(TYPE_s)
#define DTYPE EK_F32
#define LETTER s
#define REAL_RESULT s
#define REAL_SCALAR s
#elif defined(TYPE_d)
#define DTYPE EK_F64
#define LETTER d
#define REAL_RESULT d
#define REAL_SCALAR d
#elif defined(TYPE_c)
#define DTYPE EK_C64
#define LETTER c
#define REAL_RESULT sc
#define REAL_SCALAR cs
#elif defined(TYPE_z)
#define DTYPE EK_C128
#define LETTER z
#define REAL_RESULT dz
#define REAL_SCALAR zd
#endif

#if defined(TYPE_s) || defined(TYPE_c)
typedef float real;
#else
typedef double real;
#endif

/* The element type of CBLAS's arrays, and how it passes a scalar: by address if it is complex. */
#if defined(TYPE_c) || defined(TYPE_z)
#define IS_COMPLEX 1
typedef void item;
typedef const void *scalar;
#define VALUE(given) value_at(given)
#else
#define IS_COMPLEX 0
typedef real item;
typedef real scalar;
#define VALUE(given) value_at(&(given))
#endif

#define PASTE(a, b, c) a##b##c
#define JOIN(a, b, c) PASTE(a, b, c)
#define QUOTE(text) #text
#define TEXT_OF(text) QUOTE(text)

#define FORTRAN_WITH(letters, name) JOIN(letters, name, _)
#define C_WITH(letters, name) JOIN(cblas_, letters, name)
#define FORTRAN(name) FORTRAN_WITH(LETTER, name)
#define C(name) C_WITH(LETTER, name)

#define FROM_FORTRAN(name) ((blas_call){TEXT_OF(LETTER) TEXT_OF(name), CblasColMajor, DTYPE, false})
#define FROM_C(name) ((blas_call){TEXT_OF(LETTER) TEXT_OF(name), (int)layout, DTYPE, true})

/* Fortran passes everything by address. It also appends a hidden length for each character
 * argument, which is ignored here. */
typedef const CBLAS_INT *count;
typedef const char *letter;

static inline ek_value value_at(const void *given) {
    const real *const parts = given;
    return ek_value_of(DTYPE, parts[0], IS_COMPLEX ? parts[IS_COMPLEX] : 0);
}

static inline ek_value real_value(real given) {
    return ek_value_of(DTYPE, given, 0);
}

static inline ek_vector vector(const void *data, CBLAS_INT increment) {
    return (ek_vector){(void *)data, increment};
}

static inline blas_matrix matrix(const void *data, CBLAS_INT leading) {
    return (blas_matrix){data, leading};
}

/* The CBLAS constant for a letter of either case: `first` plus its place in `letters`, or 0 if it
 * is not there. */
static inline int choice(letter given, const char letters[4], int first) {
    const int capital = *given & ~('a' - 'A');
    return capital == letters[0]                 ? first
           : capital == letters[1]               ? first + 1
           : letters[2] && capital == letters[2] ? first + 2
                                                 : 0;
}

/* The letter R, which conjugates without transposing, is an extension, as in OpenBLAS. */
static inline int op_of(letter given) {
    const int op = choice(given, "NTC", CblasNoTrans);
    return op ? op : (*given == 'R' || *given == 'r') * CblasConjNoTrans;
}

static inline int uplo_of(letter given) {
    return choice(given, "UL\0", CblasUpper);
}

static inline int diag_of(letter given) {
    return choice(given, "NU\0", CblasNonUnit);
}

static inline int side_of(letter given) {
    return choice(given, "LR\0", CblasLeft);
}

#endif
