/* Means, their spread, and whether two of them differ by more than chance. */
#pragma once

#include <stdbool.h>

/* A zeroed one has no values. */
struct moments {
    double count, mean;
    double squares; /* the sum of the squared distances from the mean */
};

void moments_add(struct moments *moments, double value);
void moments_join(struct moments *moments, struct moments more);
/* The standard deviation of a sample; NAN for fewer than two values. */
double moments_deviation(struct moments moments);
/* Welch's test: the chance of means at least this far apart, if the true ones are equal. NAN unless both
 * have two values. */
double welch_chance(struct moments a, struct moments b);
/* The chance that a normal variable lies this many standard deviations or more from its mean. */
double normal_chance(double deviations);
