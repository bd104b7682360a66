#include "cluster/agent/server.h"

#include "cluster/agent/terms.h"
#include "cluster/agent/workplace.h"
#include "run/flight/registry.h"
#include "run/signals.h"

#include <poll.h>
#include <sys/wait.h>

enum {
    SWEEP_PERIOD_MS = 30000,
};

static void drop_recordings(void)
{
    struct card_list cards = {0};
    struct error error;
    registry_find(NULL, &(struct target_choice){0}, &cards, &error);
    vec_each (card, &cards)
        registry_stop(card, &error);
    vec_free(&cards);
}

bool server_run(uint64_t expiry, struct error *error)
{
    CLEANUP(close_fd) int signals = signals_catch(error), timer = terms_timer(expiry, error);
    if (signals < 0)
        return false;
    say("the agent is ready");
    for (bool has_expired = false; !signals_take(signals);) {
        struct error news;
        workplaces_sweep(NULL);
        if (has_expired)
            drop_recordings();
        struct pollfd waits[] = {{signals, POLLIN, 0}, {has_expired ? -1 : timer, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), SWEEP_PERIOD_MS);
        if (waits[1].revents && (has_expired = !terms_hold(expiry, &news)))
            say_error(&news);
    }
    drop_recordings();
    return true;
}
