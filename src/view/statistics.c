#include "view/statistics.h"

#include <math.h>

enum {
    MOST_TERMS = 300,
    LIKE_NORMAL = 10000, /* degrees of freedom */
};

void moments_add(struct moments *moments, double value)
{
    moments_join(moments, (struct moments){1, value, 0});
}

void moments_join(struct moments *moments, struct moments more)
{
    if (more.count <= 0)
        return;
    const double distance = more.mean - moments->mean, share = more.count / (moments->count + more.count);
    moments->squares += more.squares + distance * distance * moments->count * share;
    moments->mean += distance * share;
    moments->count += more.count;
}

double moments_deviation(struct moments moments)
{
    return moments.count < 2 ? NAN : sqrt(moments.squares / (moments.count - 1));
}

double normal_chance(double deviations)
{
    return erfc(fabs(deviations) / M_SQRT2);
}

/* The regularised incomplete beta function, by its continued fraction, which is evaluated from its far end.
 */
static double incomplete_beta(double a, double b, double x)
{
    if (x <= 0)
        return 0;
    if (x > (a + 1) / (a + b + 2))
        return 1 - incomplete_beta(b, a, fmin(1 - x, (b + 1) / (a + b + 2)));
    double rest = 1;
    for (int m = MOST_TERMS; m >= 0; m--) {
        rest = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / rest;
        if (m)
            rest = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / rest;
    }
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / a / rest;
}

double welch_chance(struct moments a, struct moments b)
{
    if (a.count < 2 || b.count < 2)
        return NAN;
    const double first = a.squares / (a.count - 1) / a.count, second = b.squares / (b.count - 1) / b.count,
                 variance = first + second;
    if (variance <= 0)
        return a.mean == b.mean;
    const double t = (a.mean - b.mean) / sqrt(variance),
                 freedom =
                     variance * variance / (first * first / (a.count - 1) + second * second / (b.count - 1));
    return freedom > LIKE_NORMAL ? normal_chance(t)
                                 : incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t * t));
}
