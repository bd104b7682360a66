/* paced calls price() at a steady rate, catching up when it falls behind, and prints how long that took.
 * Usage: paced CALLS_PER_SECOND SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct order {
    long id;
    const char *item;
};

__attribute__((noipa)) long price(long qty, const char *user, const struct order *order)
{
    return qty * (long)(strlen(user) + strlen(order->item));
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long rate = atol(argv[1]), calls = rate * atol(argv[2]);
    struct order order = {42, "lamp"};
    double start = now();
    for (long i = 0; i < calls; i++) {
        while (i % 100 == 0 && i > (now() - start) * rate)
            usleep(1000);
        price(i, "ada", &order);
    }
    fprintf(stderr, "seconds %.3f\n", now() - start);
    return 0;
}
