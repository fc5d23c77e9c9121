/* The checks of contractions, in every kind of shape, layout and type. */
#include "tools/conformance/trial.h"

#include <stdio.h>

/* These trials are run in every type. Between them they need each kind of kernel. */
static const ek_trial in_every_type[] = {
    {"product", "ab,bc->ac", {70, 37, 75}, .alpha = {2}, .beta = {1}},
    {"matrix-vector", "ab,b->a", {19, 131}, .alpha = {3}},
    {"elementwise", "ab,b->ab", {23, 45}, .beta = {2}},
    {"permutation", "abc->cab", {9, 5, 43}, .alpha = {2}},
};

/* clang-format off */
static const ek_trial trials[] = {
    {"layout/transposed-a", "ab,bc->ac", {71, 35, 77}, .layouts = "crr"},
    {"layout/transposed-b", "ab,bc->ac", {71, 35, 77}, .layouts = "rcr"},
    {"layout/transposed-both", "ab,bc->ac", {71, 35, 77}, .layouts = "ccr"},
    {"layout/transposed-output", "ab,bc->ac", {71, 35, 77}, .layouts = "rrc"},
    {"layout/gaps", "ab,bc->ac", {69, 33, 73}, .layouts = "g", .beta = {-1}},
    {"layout/backwards", "ab,bc->ac", {69, 33, 73}, .layouts = "bgb", .beta = {3}},
    {"layout/two-sums-disagree", "abc,cbd->ad", {67, 19, 11, 69}, .layouts = "r"},
    {"layout/two-columns-disagree", "ab,bcd->adc", {67, 5, 37, 35}, .layouts = "r"},
    {"layout/six-axes", "bgfd,caeg->fedcba", {7, 3, 5, 4, 3, 6, 9}, .layouts = "r"},
    {"layout/contiguous-batch", "abd,bcd->acd", {35, 3, 67, 5}, .layouts = "r"},
    {"layout/diagonals", "aab,bcc->ac", {9, 7, 11}, .layouts = "gbr"},
    {"layout/qubits", "acegikmobd,dfhjlnpqrb->rqponmlkjihgfeca",
     {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, .layouts = "r"},
    {"layout/permutation-with-gaps", "abcd->dbca", {21, 3, 2, 35}, .layouts = "bg", .beta = {1}},
    {"layout/short-permutation", "ab->ba", {301, 3}, .layouts = "r"},

    {"shape/scalar", ",->", {0}, .beta = {2}},
    {"shape/dot", "a,a->", {4099}, .layouts = "rb"},
    {"shape/vector-matrix", "a,ab->b", {131, 77}, .layouts = "r"},
    {"shape/two-vectors", "ab,bc->ac", {131, 77, 2}, .layouts = "r"},
    {"shape/outer", "a,b->ab", {67, 45}, .beta = {1}},
    {"shape/tall", "ab,bc->ac", {301, 21, 9}, .layouts = "r"},
    {"shape/wide", "ab,bc->ac", {7, 21, 301}, .layouts = "r"},
    {"shape/small-batch", "abc,acd->abd", {13, 15, 9, 14}, .layouts = "r"},
    {"shape/tiny-batch", "abc,acd->abd", {501, 3, 3, 3}, .layouts = "r"},
    {"shape/tiny-batch-last", "bca,cda->bda", {501, 4, 3, 4}, .layouts = "r"},
    {"shape/long-sum", "ab,bc->ac", {13, 5003, 15}, .layouts = "rrc", .alpha = {2}, .beta = {3}},
    {"shape/long-dot", "a,a->", {300007}, .alpha = {2}, .beta = {3}},
    {"shape/lone-sums", "ab,bcd->c", {23, 19, 41, 5}, .layouts = "r"},
    {"shape/row-sums", "ab->a", {37, 301}, .layouts = "r"},
    {"shape/column-sums", "ab->b", {301, 37}, .layouts = "r"},
    {"shape/scattered-sums", "abcde->bd", {7, 5, 3, 9, 11}, .layouts = "g"},
    {"shape/trace", "aa->", {67}, .layouts = "r"},
    {"shape/empty-sum", "ab,bc->ac", {5, 0, 7}, .beta = {10}},
    {"shape/empty-sum-overwrites", "ab,bc->ac", {5, 0, 7}, .layouts = "g"},
    {"shape/empty-output", "ab,bc->ac", {0, 5, 7}, .layouts = "g"},
    {"shape/network", "ab,bc,cd,da->ac", {5, 7, 9, 11}, .alpha = {2}, .beta = {1}},

    {"large/product", "ab,bc->ac", {1543, 301, 1601}, .beta = {1}},
    {"large/product-f64", "ab,bc->ac", {1543, 301, 801}, {EK_F64}, .layouts = "crc"},
    {"large/permuted", "aebf,dfce->abcd", {39, 41, 37, 43, 11, 19}, .layouts = "r"},
    {"large/long-sum", "ab,cb->ac", {65, 200003, 67}, .layouts = "r"},
    {"large/matrix-vector", "ab,b->a", {3001, 2003}, .layouts = "r"},
    {"large/permutation", "abc->cba", {151, 101, 171}, .layouts = "r"},
    /* More products than the 65535 blocks that a CUDA grid's second or third dimension allows. */
    {"large/batch-70000", "abc,acd->abd", {70000, 16, 8, 16}, .layouts = "r"},

    {"complex/conjugated-a", "ab,bc->ac", {70, 37, 75}, {EK_C64}, .layouts = "Cr", .alpha = {1, 2}},
    {"complex/conjugated-b", "ab,bc->ac", {70, 37, 75}, {EK_C64}, .layouts = "rRc", .beta = {0, 1}},
    {"complex/conjugated-dot", "a,a->", {301}, {EK_C64}, .layouts = "Rr", .alpha = {0, 3}},
    {"complex/conjugated-permutation", "ab->ba", {37, 41}, {EK_C64}, .layouts = "Rr"},

    {"mixed/u8-i8-i32", "ab,bc->ac", {70, 37, 75}, {EK_U8, EK_I8, EK_I32}, .layouts = "rcc"},
    {"mixed/i8-i8-i32", "ab,bc->ac", {72, 36, 76}, {EK_I8, EK_I8, EK_I32}, .layouts = "rcr"},
    {"mixed/f16-f16-f32", "ab,bc->ac", {70, 37, 75}, {EK_F16, EK_F16, EK_F32}, .beta = {1}},
    {"mixed/f32-bf16-f16", "ab,b->a", {19, 131}, {EK_F32, EK_BF16, EK_F16}, .beta = {1}},
    {"mixed/f32-c128-c64", "ab,b->a", {19, 131}, {EK_F32, EK_C128, EK_C64}, .beta = {1, 1}},
    {"mixed/i16-u32-f64", "ab,b->a", {19, 131}, {EK_I16, EK_U32, EK_F64}, .alpha = {-2}},
    {"mixed/summed-in-i64", "ab,b->a", {19, 131}, {EK_F32, EK_BOOL, EK_BF16}, .accumulator = EK_I64},
    {"mixed/long-sum-f16", "a,a->", {70001}, {EK_F16}, .layouts = "r"},

    {"memory/host", "ab,bc->ac", {70, 37, 75}, .residences = "h", .beta = {1}},
    {"memory/host-with-gaps", "ab,bc->ac", {70, 37, 75}, .layouts = "bgb", .residences = "h", .beta = {1}},
    {"memory/host-overwritten", "ab,bc->ac", {70, 37, 75}, .layouts = "rrg", .residences = "h"},
    {"memory/device", "ab,bc->ac", {70, 37, 75}, .layouts = "bgb", .residences = "d", .beta = {1}},
    {"memory/all-three", "ab,bc->ac", {70, 37, 75}, .residences = "hdm"},
    {"memory/network", "ab,bc,cd,da->ac", {5, 7, 9, 11}, .layouts = "gbrcg", .residences = "hdmdh"},
};
/* clang-format on */

static void check(ek_suite *suite, const ek_trial *trial) {
    if (ek_suite_wants(suite, trial->name, ek_trial_operations(trial)))
        ek_suite_report(suite, trial->name, ek_run_trial(suite, trial));
}

void ek_check_contractions(ek_suite *suite) {
    for (int i = 0; i < EK_COUNT_OF(trials); i++)
        check(suite, &trials[i]);
    for (ek_dtype dtype = EK_BOOL; dtype <= EK_C128; dtype++)
        for (int i = 0; i < EK_COUNT_OF(in_every_type); i++) {
            char name[64];
            ek_trial trial = in_every_type[i];
            snprintf(name, sizeof name, "type/%s/%s", ek_dtype_name(dtype), trial.name);
            trial.name = name;
            trial.dtypes[0] = dtype;
            check(suite, &trial);
        }
}
