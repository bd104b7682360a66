#include "engine/bpf/closer.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64,
    THREAD_STACK = 256 * 1024
};

/* With the lock held, which it lets go of while it waits. */
static void close_waiting(struct closer *closer)
{
    while (closer->waiting.count) {
        int fd = closer->waiting.items[--closer->waiting.count];
        pthread_mutex_unlock(&closer->lock);
        close(fd);
        pthread_mutex_lock(&closer->lock);
    }
}

static void *work(void *argument)
{
    struct closer *closer = argument;
    pthread_mutex_lock(&closer->lock);
    close_waiting(closer);
    if (!--closer->threads)
        pthread_cond_broadcast(&closer->idle);
    pthread_mutex_unlock(&closer->lock);
    return NULL;
}

/* The thread takes no signals: those are for the main thread's signalfd. */
static bool start_thread(struct closer *closer)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, closer) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void closer_add(struct closer *closer, const int *fds, size_t count)
{
    pthread_mutex_lock(&closer->lock);
    for (size_t i = 0; i < count; i++) {
        vec_push(&closer->waiting, fds[i]);
        if (closer->threads < MOST_THREADS && start_thread(closer))
            closer->threads++;
    }
    if (!closer->threads)
        close_waiting(closer);
    pthread_mutex_unlock(&closer->lock);
}

void closer_wait(struct closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    while (closer->threads)
        pthread_cond_wait(&closer->idle, &closer->lock);
    vec_free(&closer->waiting);
    pthread_mutex_unlock(&closer->lock);
}
