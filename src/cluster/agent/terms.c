#include "cluster/agent/terms.h"

#include "base/clock.h"
#include "base/match.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <time.h>

#define EXPIRY_VARIABLE "GLIM_EXPIRES"

bool terms_accept_version(const char *version, struct error *error)
{
    return !version || same(version, GLIM_VERSION) ||
           fail(error,
                "the agent is glim " GLIM_VERSION
                ", but the plugin is %.40s; run `kubectl glim apply --image "
                "REF` with an image of the plugin's version",
                version);
}

bool terms_read_expiry(uint64_t *expiry, struct error *error)
{
    const char *text = getenv(EXPIRY_VARIABLE);
    struct tm parts = {0};
    *expiry = NEVER;
    if (!text || !*text)
        return true;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (!rest || !is_one_of(rest, "Z z +00:00"))
        return fail(error,
                    "the agent's " EXPIRY_VARIABLE " is '%.40s', not a time such as 2030-01-31T12:00:00Z; "
                    "`kubectl glim apply --ttl 2h` sets it",
                    text);
    const time_t seconds = timegm(&parts);
    if (seconds < (time_t)(NEVER / SECOND))
        *expiry = seconds > 0 ? (uint64_t)seconds * SECOND : SECOND;
    return true;
}

bool terms_hold(uint64_t expiry, struct error *error)
{
    return wall_now() < expiry ||
           fail(error, "the agent's TTL ran out at %s; `kubectl glim apply --ttl 2h` renews it",
                getenv(EXPIRY_VARIABLE));
}

int terms_timer(uint64_t expiry, struct error *error)
{
    const int timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0)
        error_set_errno(error, errno, "cannot make a timer for the TTL");
    else if (expiry != NEVER)
        timerfd_settime(timer, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value.tv_sec = (time_t)(expiry / SECOND)}, NULL);
    return timer;
}
