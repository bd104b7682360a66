/* stolen measures what a profiler takes from a thread, on the last CPU.
 * Usage: stolen spin KB     for each line of input, reads the clock in a loop for a while, with KB of stack in
 *                           use. Prints the share of that time which went in gaps between readings.
 *        stolen switch N    passes a byte N times between two threads. Prints the CPU time of a switch. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    WINDOW_NS = 50505050, /* five samples at 99 Hz */
    SHORTEST_GAP_NS = 400,
    LONGEST_GAP_NS = 500000, /* a longer one is another process's turn */
};

static int there[2], back[2];

static long now_ns(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000 + t.tv_nsec;
}

static double stolen_in_window(void)
{
    long ran = 0, stolen = 0;
    for (long last = now_ns(), now; ran < WINDOW_NS; last = now) {
        const long gap = (now = now_ns()) - last;
        ran += gap < LONGEST_GAP_NS ? gap : 0;
        stolen += gap > SHORTEST_GAP_NS && gap < LONGEST_GAP_NS ? gap : 0;
    }
    return (double)stolen / (double)ran;
}

static void spin(long kilobytes)
{
    char *volatile used = alloca(kilobytes * 1024);
    memset(used, 1, kilobytes * 1024);
    while (getchar() != EOF) {
        printf("%f\n", stolen_in_window());
        fflush(stdout);
    }
}

static void *answer(void *unused)
{
    for (char ball; read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;)
        continue;
    return unused;
}

static double switch_often(long rounds)
{
    pthread_t other;
    char ball = 0;
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, answer, NULL))
        exit(1);
    const clock_t start = clock();
    for (long i = 0; i < rounds; i++)
        if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
            exit(1);
    return (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)(2 * rounds);
}

static void keep_to_last_cpu(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
        CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    keep_to_last_cpu();
    if (strcmp(argv[1], "spin") == 0)
        spin(atol(argv[2]));
    else
        fprintf(stderr, "ns/switch %f\n", switch_often(atol(argv[2])));
    return 0;
}
