#include "base/clock.h"

#include "base/memory.h"

#include <stdlib.h>
#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t wall_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

/* The unit at *text, which moves past it; 0 if there is none. */
static uint64_t parse_unit(const char **text)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {{"ns", 1},     {"us", MICROSECOND}, {"µs", MICROSECOND}, {"ms", MILLISECOND},
                 {"s", SECOND}, {"m", 60 * SECOND},  {"h", 3600 * SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(units[i].name);
        if (strncmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].nanoseconds;
        }
    }
    return 0;
}

bool duration_parse(const char *text, uint64_t *nanoseconds)
{
    double total = 0;
    const char *at = text;
    do {
        char *end;
        double amount = strtod(at, &end);
        if (end == at || (size_t)(end - at) != strspn(at, "0123456789."))
            return false;
        bool bare = at == text && !*end;
        at = end;
        uint64_t unit = bare ? SECOND : parse_unit(&at);
        if (!unit)
            return false;
        total += amount * (double)unit;
    } while (*at);
    if (total > 4e18)
        return false;
    *nanoseconds = (uint64_t)(total + 0.5);
    return true;
}

void duration_write(struct text *out, uint64_t nanoseconds)
{
    if (nanoseconds < MICROSECOND) {
        text_unsigned(out, nanoseconds);
        text_add(out, "ns");
        return;
    }
    uint64_t tenths = nanoseconds < MILLISECOND ? nanoseconds / (MICROSECOND / 10)
                      : nanoseconds < SECOND    ? nanoseconds / (MILLISECOND / 10)
                                                : nanoseconds / (SECOND / 10);
    text_unsigned(out, tenths / 10);
    if (tenths % 10 && tenths < 1000) {
        text_char(out, '.');
        text_char(out, (char)('0' + tenths % 10));
    }
    text_add(out, nanoseconds < MILLISECOND ? "µs" : nanoseconds < SECOND ? "ms" : "s");
}

uint64_t wall_time_parse(const char *text)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return 0;
    uint64_t fraction = 0;
    rest += *rest == '.';
    for (uint64_t unit = SECOND / 10; *rest >= '0' && *rest <= '9'; unit /= 10)
        fraction += unit * (uint64_t)(*rest++ - '0');
    const time_t seconds = timegm(&parts) - (strptime(rest, "%z", &zone) ? zone.tm_gmtoff : 0);
    return seconds > 0 ? (uint64_t)seconds * SECOND + fraction : 0;
}
