#include "run/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* SIGPIPE and SIGXFSZ are blocked only so that a write fails instead. */
int signals_catch(struct error *error)
{
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&stopping, SIGHUP);
    sigset_t blocked = stopping;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    int signals = signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        error_set_errno(error, errno, "cannot wait for signals");
    return signals;
}

bool signals_take(int signals)
{
    bool any = false;
    for (struct signalfd_siginfo signal; read(signals, &signal, sizeof signal) > 0;)
        any = true;
    return any;
}

bool signals_allow_launch(int signals, struct error *error)
{
    return !signals_take(signals) || fail(error, "interrupted, so the command was not started");
}
