/* Quantum chemistry's four-index transformation, which takes the electron repulsion integrals from
 * atomic orbitals to molecular ones:
 *
 *     (ij|kl) = sum over p, q, r, s of C[p,i] C[q,j] C[r,k] C[s,l] (pq|rs)
 *
 * As four contractions it costs N^5 and not N^8. Each sums over a different axis, in place of the
 * transposes that a matrix product would need. The exit status is 0 only if the result is right. */
#include <einkern/einkern.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 48, PAIRS = N * N, INTEGRALS = PAIRS * PAIRS, REPEATS = 5, SPOT_CHECKS = 16 };

static void check(ek_status status) {
    if (status != EK_OK) {
        fprintf(stderr, "demo: %s\n", ek_last_error());
        exit(EXIT_FAILURE);
    }
}

static double *allocate_integrals(void) {
    void *memory;
    check(ek_allocate(INTEGRALS * sizeof(double), &memory));
    return memory;
}

typedef struct point {
    double x, y, z;
} point;

static double distance(point a, point b) {
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z));
}

/* Hydrogen on a 4 x 4 x 3 lattice, in bohr, shaken so that no symmetry hides a mistake. */
static point atom(int index) {
    const int column = index % 4, row = index / 4 % 4, layer = index / 16;
    return (point){1.8 * column + 0.2 * sin(index), 1.8 * row + 0.2 * sin(2 * index),
                   1.8 * layer + 0.2 * sin(3 * index)};
}

/* With one s Gaussian on each atom, the product of two orbitals is a Gaussian charge at their
 * midpoint, and the repulsion of two such charges has a closed form. */
static void compute_atomic_integrals(double *integrals) {
    const double exponent = 8 / (9 * M_PI); /* the best single Gaussian for hydrogen */
    static point centres[PAIRS];
    static double charges[PAIRS];
    for (int pair = 0; pair < PAIRS; pair++) {
        const point a = atom(pair / N), b = atom(pair % N);
        centres[pair] = (point){(a.x + b.x) / 2, (a.y + b.y) / 2, (a.z + b.z) / 2};
        charges[pair] = exp(-exponent * distance(a, b) * distance(a, b) / 2);
    }
    for (int pq = 0; pq < PAIRS; pq++)
        for (int rs = 0; rs < PAIRS; rs++) {
            const double r = distance(centres[pq], centres[rs]);
            const double potential =
                r > 0 ? erf(sqrt(exponent) * r) / r : 2 * sqrt(exponent / M_PI);
            integrals[pq * PAIRS + rs] = charges[pq] * charges[rs] * potential;
        }
}

/* Standing waves take the place of a Hartree-Fock solution. The matrix is orthogonal. */
static void compute_orbitals(double orbitals[N][N]) {
    for (int p = 0; p < N; p++)
        for (int i = 0; i < N; i++)
            orbitals[p][i] = sqrt((i ? 2.0 : 1.0) / N) * cos(M_PI * (p + 0.5) * i / N);
}

static const char *const steps[] = {"pqrs,pi->iqrs", "iqrs,qj->ijrs", "ijrs,rk->ijks",
                                    "ijks,sl->ijkl"};

static void transform(const double *atomic, double orbitals[N][N], double *scratch,
                      double *molecular) {
    static const int64_t shape[] = {N, N, N, N};
    const double *from = atomic;
    for (int step = 0; step < 4; step++) {
        double *const to = step % 2 ? molecular : scratch;
        const ek_view inputs[] = {ek_dense(from, EK_F64, 4, shape),
                                  ek_dense(orbitals, EK_F64, 2, shape)};
        const ek_view output = ek_dense(to, EK_F64, 4, shape);
        check(ek_einsum(steps[step], 2, inputs, &output, NULL));
        from = to;
    }
}

/* One element, straight from the definition. Long sums go row by row, to keep their digits. */
static double molecular_integral(const double *atomic, double orbitals[N][N], int index) {
    const int i = index / PAIRS / N, j = index / PAIRS % N, k = index / N % N, l = index % N;
    double sum = 0;
    for (int pq = 0; pq < PAIRS; pq++) {
        double row = 0;
        for (int r = 0; r < N; r++)
            for (int s = 0; s < N; s++)
                row += orbitals[r][k] * orbitals[s][l] * *atomic++;
        sum += orbitals[pq / N][i] * orbitals[pq % N][j] * row;
    }
    return sum;
}

static double norm(const double *integrals) {
    double sum = 0;
    for (int pq = 0; pq < PAIRS; pq++) {
        double row = 0;
        for (int rs = 0; rs < PAIRS; rs++, integrals++)
            row += *integrals * *integrals;
        sum += row;
    }
    return sqrt(sum);
}

/* Some elements are recomputed, and all take part in the norm, which an orthogonal change of basis
 * keeps. A NaN anywhere fails the second test. */
static bool verify(const double *atomic, double orbitals[N][N], const double *molecular) {
    double worst = 0;
    for (int spot = 0; spot < SPOT_CHECKS; spot++) {
        const int index = (int)(drand48() * INTEGRALS);
        worst = fmax(worst, fabs(molecular[index] - molecular_integral(atomic, orbitals, index)));
    }
    const double drift = fabs(norm(molecular) / norm(atomic) - 1);
    const bool right = worst < 1e-11 && drift < 1e-12;
    printf("  check     %s: %d elements within %.0e of the direct sum, the norm within %.0e\n",
           right ? "passed" : "FAILED", SPOT_CHECKS, worst, drift);
    return right;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(void) {
    ek_device_info device;
    int32_t threads;
    check(ek_context_get_device(NULL, &device));
    check(ek_context_get_threads(NULL, &threads));
    printf("The electron repulsion integrals of %d hydrogen atoms, from atomic to molecular "
           "orbitals\n",
           N);
    printf("  tensor    %d^4 f64, %s\n", N, ek_format_bytes(INTEGRALS * sizeof(double)).text);
    printf("  steps     %s  %s  %s  %s\n", steps[0], steps[1], steps[2], steps[3]);
    printf("  device    %s, %s, threads: %d\n", device.name, device.isa, threads);

    static double orbitals[N][N];
    double *const atomic = allocate_integrals(), *const scratch = allocate_integrals(),
                  *const molecular = allocate_integrals();
    compute_orbitals(orbitals);
    compute_atomic_integrals(atomic);

    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        const double start = now();
        transform(atomic, orbitals, scratch, molecular);
        best = fmin(best, now() - start);
    }
    printf("  time      %s, the best of %d: %s\n", ek_format_duration(best).text, REPEATS,
           ek_format_rate(4 * 2.0 * INTEGRALS * N / best, "FLOP").text);

    const bool right = verify(atomic, orbitals, molecular);
    ek_free(atomic);
    ek_free(scratch);
    ek_free(molecular);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
