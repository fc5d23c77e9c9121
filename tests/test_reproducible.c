/* A result's bits depend neither on the thread count nor on where the operands lie. */
#include "support/trial.h"

#include <fenv.h>

enum { TRIALS = 800 };

static const int32_t thread_counts[] = {2, 3, 7, 256};

/* Refills the operands with the same values, each at a different distance from its guard page. */
static uint64_t bits_of_result(contraction *c, int32_t threads, int64_t shift) {
    for (int operand = LEFT; operand < OPERANDS; operand++) {
        tensor *const t = &c->operands[operand];
        const int64_t alignment = (int64_t)ek_dtype_size(t->dtype) / (is_complex(t->dtype) ? 2 : 1);
        t->margin = shift * (2 * operand + 1) * alignment;
    }
    contraction_fill(c);
    assert_ok(ek_context_set_threads(c->options.context, threads));
    assert_ok(contraction_run(c));
    return tensor_hash(&c->operands[OUTPUT]);
}

static void assert_same_bits_on_any_threads(contraction *c) {
    const uint64_t expected = bits_of_result(c, 1, 0);
    assert_true(contraction_sample_is_right(c, 500));
    for (int i = 0; i < COUNT_OF(thread_counts); i++)
        assert_int_equal(bits_of_result(c, thread_counts[i], i), expected);
    contraction_free(c);
}

static void a_product_of_512_has_the_same_bits_on_1_to_256_threads(void **state) {
    contraction c = contraction_of("ij,jk->ik", EK_F64, EXTENTS(512, 512, 512));
    c.options.context = context_for_isa(state);
    assert_same_bits_on_any_threads(&c);
    assert_true(contraction_info(&c).threads > 3);
    ek_context_destroy(c.options.context);
}

static void every_strategy_has_the_same_bits_on_1_to_256_threads(void **state) {
    ek_context *const context = context_for_isa(state);
    for (int strategy = 0; strategy < STRATEGIES; strategy++) {
        contraction c = strategy_example(strategy, EK_F32, context);
        c.options.alpha = ek_real(0.3);
        c.options.beta = ek_real(-1.7);
        assert_same_bits_on_any_threads(&c);
        assert_true(strategy == DIRECT || contraction_info(&c).threads > 1);
    }
    ek_context_destroy(context);
}

static void every_thread_rounds_as_the_calling_thread_does(void **state) {
    (void)state;
    contraction c = strategy_example(BLOCKED, EK_F32, make_context(0));
    const uint64_t nearest =
        bits_of_result(&c, 3, 0); /* the pool's threads start before the change */
    uint64_t upward[2];
    fesetround(FE_UPWARD);
    for (int i = 0; i < 2; i++) {
        assert_ok(ek_context_set_threads(c.options.context, 1 + 2 * i));
        assert_ok(contraction_run(&c));
        upward[i] = tensor_hash(&c.operands[OUTPUT]);
    }
    const int left = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(left, FE_UPWARD);
    assert_int_not_equal(upward[0], nearest);
    assert_int_equal(upward[1], upward[0]);
    contraction_free(&c);
    ek_context_destroy(c.options.context);
}

/* The processor's modes, without the flags that arithmetic raises. */
#if defined(__x86_64__)
enum { FLUSH_TO_ZERO = 1 << 15 };
#define GET_MODES() (__builtin_ia32_stmxcsr() & ~63u)
#define SET_MODES(modes) __builtin_ia32_ldmxcsr(modes)
#else
enum { FLUSH_TO_ZERO = 1 << 24 };
#define GET_MODES()                                                                                \
    ({                                                                                             \
        uint64_t fpcr;                                                                             \
        __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));                                             \
        (unsigned)fpcr;                                                                            \
    })
#define SET_MODES(modes) __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(modes)))
#endif

static void every_thread_flushes_to_zero_just_when_the_caller_does(void **state) {
    enum { N = 400 };
    static float tiny[N * N], c[N * N];
    for (int i = 0; i < N * N; i++)
        tiny[i] = 0x1p-70f;
    const ek_view a = ek_strided(tiny, EK_F32, 2, (int64_t[]){N, 16}, NULL),
                  output = ek_dense(c, EK_F32, 2, (int64_t[]){N, N});
    const ek_options options = {.context = context_for_isa(state)};
    assert_ok(ek_context_set_threads(options.context, 3));
    assert_ok(ek_context_set_params(options.context, "cpu.threads.min_work=1000"));
    const unsigned usual = GET_MODES();
    for (int round = 0; round < 6; round++) {
        const unsigned asked = usual | (round % 2 ? FLUSH_TO_ZERO : 0);
        SET_MODES(asked);
        const ek_status status = ek_einsum("ik,jk", 2, (ek_view[]){a, a}, &output, &options);
        const unsigned left = GET_MODES();
        SET_MODES(usual);
        assert_ok(status);
        assert_int_equal(left, asked);
        for (int i = 0; i < N * N; i++)
            assert_true(c[i] == (round % 2 ? 0 : 0x1p-136f));
    }
    ek_context_destroy(options.context);
}

static bool keeps_its_bits(contraction *trial) {
    trial->whole_numbers = false; /* which would be the same in any order */
    const uint64_t expected = bits_of_result(trial, 1, 0);
    const int32_t threads = thread_counts[trial->seed / SEEDS_PER_ROUND % COUNT_OF(thread_counts)];
    if (bits_of_result(trial, threads, 0) != expected) {
        print_error("the bits on %d threads are not those on 1\n", threads);
        return false;
    }
    if (bits_of_result(trial, 1, 1 + (int64_t)(trial->seed % 5)) != expected) {
        print_error("the bits changed with the operands' alignment\n");
        return false;
    }
    return true;
}

static void random_contractions_keep_their_bits_on_any_threads_and_alignment(void **state) {
    ek_context *const context = context_for_isa(state);
    run_trials(context, 0, TRIALS, keeps_its_bits);
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_EACH_ISA(a_product_of_512_has_the_same_bits_on_1_to_256_threads),
        FOR_EACH_ISA(every_strategy_has_the_same_bits_on_1_to_256_threads),
        cmocka_unit_test(every_thread_rounds_as_the_calling_thread_does),
        FOR_EACH_ISA(every_thread_flushes_to_zero_just_when_the_caller_does),
        FOR_EACH_ISA(random_contractions_keep_their_bits_on_any_threads_and_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
