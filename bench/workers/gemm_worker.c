/* The GEMM race's worker: times one library for the driver, in the protocol of ../worker.py. */
#include "gemm_library.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Calls are batched until a batch is this long, which is thousands of readings of the clock. */
static const double batch_seconds = 500e-6;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Runs batches for `seconds`, and at least one call. Sets *best to a call's time in the fastest. */
static const char *take_turn(const gemm_library *library, const gemm_problem *problem,
                             double seconds, double *best) {
    double deadline = now() + seconds;
    int64_t calls = 1;
    *best = INFINITY;
    do {
        double start = now();
        const char *failure = library->run(problem, calls);
        double elapsed = now() - start;
        if (failure)
            return failure;
        if (elapsed < batch_seconds)
            calls *= 2;
        else
            *best = fmin(*best, elapsed / (double)calls);
    } while (now() < deadline || isinf(*best));
    return gemm_problem_check(problem);
}

/* A message may have several lines, and an answer has one. */
static void answer_error(const char *message) {
    printf("error %.*s\n", (int)strcspn(message, "\n"), message);
}

static void serve(const gemm_library *library) {
    static gemm_problem problem;
    char request[256];
    while (fgets(request, sizeof request, stdin)) {
        const char *failure = "unknown request";
        double best = 0;
        if (strncmp(request, "load ", 5) == 0) {
            failure = gemm_problem_load(&problem, request + 5);
            failure = failure ? failure : library->prepare(&problem);
        } else if (strncmp(request, "time ", 5) == 0 && problem.c) {
            failure = take_turn(library, &problem, strtod(request + 5, NULL), &best);
        }
        if (failure)
            answer_error(failure);
        else
            printf(best > 0 ? "ok %.6g\n" : "ok\n", best);
    }
}

void *gemm_symbol(void *handle, const char *name) {
    void *symbol = dlsym(handle, name);
    if (!symbol) {
        answer_error(dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

static const char *open_library(const char *name, const char *path, gemm_library *library) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    if (!handle)
        return dlerror();
    bool plan = strcmp(name, "plan") == 0;
    if (plan || strcmp(name, "einkern") == 0)
        return gemm_open_einkern(handle, plan, library);
    return gemm_open_cblas(handle, name, library);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    gemm_library library = {0};
    const char *failure = argc == 3 ? open_library(argv[1], argv[2], &library)
                                    : "usage: gemm-worker einkern|plan|mkl|openblas|blis FILE.so";
    if (failure) {
        answer_error(failure);
        return EXIT_FAILURE;
    }
    printf("ok %d %s\n", library.threads, library.description);
    serve(&library);
    return EXIT_SUCCESS;
}
