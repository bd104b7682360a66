/* Stands in for kubectl, and for the nodes behind it; bench/cluster.py says how it is used.
 *
 * `get` prints a prepared file. `exec` plays a node that sends a whole latency map each second, and notes
 * when it was opened, how late the reader ever made it, and how many calls it has told of. */
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FUNCTIONS = 10,
    BUCKETS = 64,
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int print_file(const char *name)
{
    char bytes[65536];
    FILE *file = fopen(name, "re");
    if (!file)
        return EXIT_FAILURE;
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, file));)
        fwrite(bytes, 1, size, stdout);
    return fclose(file) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Each bucket gains one call a second. */
static void print_map(bool is_final, long seconds)
{
    printf("{\"event\":%s,\"ts\":%ld000000000,\"name\":\"@latency\",\"kind\":\"latency\",\"entries\":[",
           is_final ? "\"map\",\"final\":true" : "\"snapshot\"", seconds);
    for (int function = 0; function < FUNCTIONS; function++) {
        printf("%s{\"key\":[\"main.handler%d\"],\"value\":{\"calls\":%ld,\"sum\":%ld,\"max\":16000,"
               "\"buckets\":[",
               function ? "," : "", function, seconds * BUCKETS, seconds * BUCKETS * 6000);
        for (int bucket = 0; bucket < BUCKETS; bucket++) {
            const long width = 64L << bucket / 16, low = (16 + bucket % 16) * width;
            printf("%s[%ld,%ld,%ld]", bucket ? "," : "", low, low + width - 1, seconds);
        }
        printf("]}}");
    }
    printf("]}\n");
    fflush(stdout);
}

static bool is_stopped_before(double time)
{
    char bytes[256];
    while (now() < time &&
           poll(&(struct pollfd){.events = POLLIN}, 1, (int)((time - now()) * 1000) + 1) > 0) {
        const ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
        if (size <= 0 || memchr(bytes, 'q', (size_t)size))
            return true;
    }
    return false;
}

static int play_node(void)
{
    const double began = now();
    double latest = 0;
    long seconds = 0;
    if (print_file("start.json") || fflush(stdout))
        return EXIT_FAILURE;
    while (!is_stopped_before(began + (double)seconds + 1)) {
        print_map(false, ++seconds);
        const double lateness = now() - began - (double)seconds;
        latest = lateness > latest ? lateness : latest;
    }
    print_map(true, seconds + 1);
    puts("{\"event\":\"summary\",\"events\":1,\"lost\":0}");
    FILE *notes = fopen("nodes", "ae");
    if (!notes)
        return EXIT_FAILURE;
    fprintf(notes, "%f %f %ld\n", began, latest, (seconds + 1) * FUNCTIONS * BUCKETS);
    return fclose(notes) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "exec") == 0)
        return play_node();
    return print_file(argc > 4 && strcmp(argv[4], "glim-system") == 0 ? "agents.json" : "pods.json");
}
