/* Usage: simulator DTYPE SPEC LABEL=EXTENT... -- MODE THREADS BACKEND [MODE THREADS BACKEND]...
 *
 * Measures one contraction in several ways, which take turns, and prints a line of JSON for each:
 *
 *     real      the best time on so many real threads
 *     balance   the tasks of a plan for so many threads run one after another, and are timed. The
 *               library's own dealer then deals those times out to as many imaginary threads
 *     traffic   the bytes that the plan moves between memory and L3, by the model below
 *     memory    the bytes a second that so many real threads read
 *
 * It sees inside the library by the linker's --wrap. */
#include "backend/cpu/plan/schedule.h"
#include "base/os/clock.h"

#include <einkern/einkern.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rounds go on for about so many seconds. */
enum { SECONDS = 5, MOST_ROUNDS = 5, MOST_DEALS = 64, MOST_TRIALS = 16 };

/* One parallel stretch of a run, with each task's least time. */
typedef struct {
    ek_dealing how;
    double *seconds;
} deal;

typedef struct {
    const char *mode;
    ek_context *context;
    ek_plan *plan;
    deal deals[MOST_DEALS];
    int deal_count;
    double seconds, serial_seconds, traffic;
    double task_seconds; /* in the latest run */
} trial;

static trial *running;

static void check(bool succeeded) {
    if (!succeeded) {
        fprintf(stderr, "simulator: %s\n", *ek_last_error() ? ek_last_error() : "bad arguments");
        exit(1);
    }
}

static bool is_running(const char *mode) {
    return running && strcmp(running->mode, mode) == 0;
}

/* The model of traffic
 *
 * C is written once. If a task's part of C is beyond the thread's share of L3, it is also read and
 * written for each further block of K. An input is read once for each chunk of the role that it
 * lacks, unless those tasks come one after another. Then a whole team reads it together, or if the
 * sum is a single block, a thread keeps it. An input that fits in half of L3 is read once by each.
 */

static double product_over(const ek_schedule *schedule, ek_role role, bool counts_chunks) {
    const ek_problem *const problem = &schedule->problem;
    double product = 1;
    for (int d = ek_role_begin(problem, role); d < problem->role_end[role]; d++)
        product *=
            (double)(counts_chunks ? ek_divide_up(problem->dimensions[d].extent, schedule->task[d])
                                   : schedule->task[d]);
    return product;
}

static double traffic_of(const ek_device_info *machine, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const double caches = (double)ek_min(machine->cache_counts[2], schedule->threads);
    const double team = schedule->threads / caches, room = (double)machine->cache_bytes[2] / 2;
    const double task_bytes =
        product_over(schedule, EK_BATCH, false) * product_over(schedule, EK_M, false) *
        product_over(schedule, EK_N, false) * (double)ek_size_of(problem->accumulator);
    const double depth = ceil((double)schedule->depth_blocks / (double)schedule->parts);
    double total = (double)(ek_operand_bytes(problem, EK_C) * schedule->parts) *
                   (task_bytes > room / team ? 2 * depth - 1 : 1);
    for (int input = 0; input < problem->inputs; input++) {
        const ek_role lacked = input == EK_A ? EK_N : EK_M;
        const double bytes = (double)ek_operand_bytes(problem, input);
        double reads = product_over(schedule, lacked, true);
        if (reads > 1 && ek_role_at(problem, schedule->task_order[0]) == lacked) {
            const bool is_together = schedule->teams || schedule->tasks <= schedule->threads;
            reads = depth == 1 ? 1 : is_together ? ceil(reads / team) : reads;
        }
        total += bytes * (bytes <= room ? fmin(reads, caches) : reads);
    }
    return total;
}

__typeof__(ek_run_schedule) __real_ek_run_schedule, __wrap_ek_run_schedule;
__typeof__(ek_take_task) __real_ek_take_task, __wrap_ek_take_task;

bool __wrap_ek_run_schedule(const ek_device *device, const ek_schedule *schedule,
                            const ek_call *call, int64_t work) {
    if (!is_running("traffic"))
        return __real_ek_run_schedule(device, schedule, call, work);
    running->traffic += traffic_of(&device->info, schedule);
    return true;
}

/* Balance */

/* Thread 0 comes first, and so takes every task. The others only start up and look for one, which
 * real threads would do at the same time as it. */
static void one_by_one(void *unused, int32_t count, void (*task)(void *, int32_t), void *argument) {
    (void)unused;
    task(argument, 0);
    const double began = ek_now();
    for (int32_t index = 1; index < count; index++)
        task(argument, index);
    running->task_seconds += ek_now() - began;
}

bool __wrap_ek_take_task(ek_hand *hand, int64_t *task) {
    static double began;
    static int64_t current = -1;
    if (!is_running("balance") || hand->thread > 0)
        return __real_ek_take_task(hand, task);
    deal *const now = &running->deals[running->deal_count];
    const double time = ek_now(), seconds = time - began;
    began = time;
    if (current >= 0) {
        running->task_seconds += seconds;
        now->seconds[current] =
            now->seconds[current] ? fmin(now->seconds[current], seconds) : seconds;
    } else if (!now->seconds) {
        now->how = hand->dealer->how;
        check((now->seconds = calloc((size_t)now->how.tasks, sizeof *now->seconds)));
    }
    current = __real_ek_take_task(hand, task) ? *task : -1;
    check((running->deal_count += current < 0) < MOST_DEALS);
    return current >= 0;
}

/* When the last thread ends, if whichever is free first takes the next task. */
static double replay(const deal *recorded) {
    enum { MOST_THREADS = 1024 };
    static ek_seat seats[MOST_THREADS];
    static ek_hand hands[MOST_THREADS];
    double clocks[MOST_THREADS] = {0}, end = 0;
    const int32_t threads = recorded->how.threads;
    ek_dealer dealer;
    check(threads <= MOST_THREADS);
    ek_begin_dealing(&dealer, recorded->how, seats);
    for (int32_t thread = 0; thread < threads; thread++)
        hands[thread] = ek_take_seat(&dealer, thread, thread);
    for (;;) {
        int32_t first = 0;
        for (int32_t thread = 1; thread < threads; thread++)
            first = clocks[thread] < clocks[first] ? thread : first;
        int64_t task;
        if (!__real_ek_take_task(&hands[first], &task))
            return end;
        end = fmax(end, clocks[first] += recorded->seconds[task]);
    }
}

static void run(trial *own, const void *const *inputs, void *output) {
    own->deal_count = 0;
    own->task_seconds = own->traffic = 0;
    running = own;
    const double began = ek_now();
    check(ek_plan_run(own->plan, inputs, output, NULL) == EK_OK);
    const double seconds = ek_now() - began;
    running = NULL;
    own->seconds = fmin(own->seconds, seconds);
    own->serial_seconds = fmin(own->serial_seconds, seconds - own->task_seconds);
}

static void report(const trial *own, ek_dtype dtype) {
    ek_plan_info info;
    ek_roofline roofline = {0};
    check(ek_plan_get_info(own->plan, &info) == EK_OK);
    if (strcmp(own->mode, "memory") == 0)
        check(ek_context_measure_roofline(own->context, dtype, 512 << 20, &roofline) == EK_OK);
    double work = own->serial_seconds, end = own->serial_seconds;
    for (const deal *at = own->deals; at < own->deals + own->deal_count; at++) {
        for (int64_t task = 0; task < at->how.tasks; task++)
            work += at->seconds[task];
        end += replay(at);
    }
    printf("{\"threads\": %d, \"seconds\": %g, \"work\": %g, \"end\": %g, \"traffic\": %g, "
           "\"bandwidth\": %g}\n",
           info.threads, own->seconds, work, end, own->traffic, roofline.bytes_per_second);
}

/* Row-major operands for the terms of a spec. Returns how many inputs there are. */
static int32_t make_operands(const char *spec, ek_dtype dtype, const int64_t *extents,
                             ek_view views[3]) {
    static int64_t shapes[3][EK_MAX_RANK];
    int32_t count = 0;
    for (const char *term = spec;; term += strspn(term, ",->")) {
        int32_t rank = 0;
        size_t bytes = ek_dtype_size(dtype);
        check(count < 3 && strcspn(term, ",-") <= EK_MAX_RANK);
        for (; *term && !strchr(",-", *term); term++)
            bytes *= (size_t)(shapes[count][rank++] = extents[(unsigned char)*term]);
        void *memory;
        check(ek_allocate(bytes, &memory) == EK_OK);
        memset(memory, 0x3f, bytes); /* numbers below 1, on real pages */
        views[count] = ek_dense(memory, dtype, rank, shapes[count]);
        if (!*term)
            return count;
        count++;
    }
}

int main(int argc, char **argv) {
    static trial trials[MOST_TRIALS];
    int64_t extents[256] = {0};
    ek_dtype dtype;
    ek_view views[3];
    int word = 3, count = 0;
    check(argc > word && ek_dtype_from_name(argv[1], &dtype) == EK_OK);
    for (; word < argc && strlen(argv[word]) > 2; word++)
        extents[(unsigned char)argv[word][0]] = strtoll(argv[word] + 2, NULL, 10);
    const int32_t inputs = make_operands(argv[2], dtype, extents, views);
    for (word++; word + 2 < argc && count < MOST_TRIALS; word += 3) {
        trial *const own = &trials[count++];
        *own = (trial){argv[word], .seconds = INFINITY, .serial_seconds = INFINITY};
        const ek_context_options options = {
            .backend = argv[word + 2],
            .threads = (int32_t)strtol(argv[word + 1], NULL, 10),
            .parallel_for = strcmp(own->mode, "balance") == 0 ? one_by_one : NULL,
            .tuning = "none"};
        check(ek_context_create(&options, &own->context) == EK_OK);
        check(ek_einsum_plan(argv[2], inputs, views, &views[inputs],
                             &(ek_options){.context = own->context}, &own->plan) == EK_OK);
    }
    const void *const data[] = {views[0].data, views[inputs - 1].data};
    const double deadline = ek_now() + SECONDS;
    for (int round = 0; round < MOST_ROUNDS && ek_now() < deadline; round++)
        for (trial *own = trials; own < trials + count; own++)
            run(own, data, views[inputs].data);
    for (const trial *own = trials; own < trials + count; own++)
        report(own, dtype);
    return 0;
}
