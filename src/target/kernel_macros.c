#include "target/kernel_macros.h"

#include "base/match.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/if_ether.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* One that the C library shares with the kernel. */
#define SHARED(macro)                    \
    {                                    \
        .name = #macro, .value = (macro) \
    }

static const struct {
    const char *name;
    int64_t value;
} macros[] = {
    SHARED(AF_UNSPEC),
    SHARED(AF_UNIX),
    SHARED(AF_INET),
    SHARED(AF_INET6),
    SHARED(AF_NETLINK),
    SHARED(AF_PACKET),
    SHARED(AF_VSOCK),
    SHARED(SOL_SOCKET),
    SHARED(MSG_PEEK),
    SHARED(MSG_DONTWAIT),
    SHARED(O_RDONLY),
    SHARED(O_WRONLY),
    SHARED(O_RDWR),
    SHARED(O_ACCMODE),
    SHARED(O_CREAT),
    SHARED(O_EXCL),
    SHARED(O_TRUNC),
    SHARED(O_APPEND),
    SHARED(O_NONBLOCK),
    SHARED(O_DIRECT),
    SHARED(O_DIRECTORY),
    SHARED(O_CLOEXEC),
    SHARED(O_SYNC),
    SHARED(AT_FDCWD),
    SHARED(S_IFMT),
    SHARED(S_IFREG),
    SHARED(S_IFDIR),
    SHARED(S_IFLNK),
    SHARED(S_IFCHR),
    SHARED(S_IFBLK),
    SHARED(S_IFIFO),
    SHARED(S_IFSOCK),
    SHARED(PROT_READ),
    SHARED(PROT_WRITE),
    SHARED(PROT_EXEC),
    SHARED(MAP_SHARED),
    SHARED(MAP_PRIVATE),
    SHARED(MAP_FIXED),
    SHARED(MAP_ANONYMOUS),
    SHARED(CLONE_VM),
    SHARED(CLONE_VFORK),
    SHARED(CLONE_THREAD),
    SHARED(SIGHUP),
    SHARED(SIGINT),
    SHARED(SIGQUIT),
    SHARED(SIGILL),
    SHARED(SIGTRAP),
    SHARED(SIGABRT),
    SHARED(SIGBUS),
    SHARED(SIGFPE),
    SHARED(SIGKILL),
    SHARED(SIGUSR1),
    SHARED(SIGSEGV),
    SHARED(SIGUSR2),
    SHARED(SIGPIPE),
    SHARED(SIGALRM),
    SHARED(SIGTERM),
    SHARED(SIGCHLD),
    SHARED(SIGCONT),
    SHARED(SIGSTOP),
    SHARED(SIGURG),
    SHARED(EPERM),
    SHARED(ENOENT),
    SHARED(ESRCH),
    SHARED(EINTR),
    SHARED(EIO),
    SHARED(EBADF),
    SHARED(EAGAIN),
    SHARED(ENOMEM),
    SHARED(EACCES),
    SHARED(EFAULT),
    SHARED(EBUSY),
    SHARED(EEXIST),
    SHARED(ENOTDIR),
    SHARED(EISDIR),
    SHARED(EINVAL),
    SHARED(EMFILE),
    SHARED(ENOSPC),
    SHARED(EPIPE),
    SHARED(ENOSYS),
    SHARED(EADDRINUSE),
    SHARED(ECONNRESET),
    SHARED(ETIMEDOUT),
    SHARED(ECONNREFUSED),
    SHARED(EINPROGRESS),
    SHARED(ETH_P_IP),
    SHARED(ETH_P_IPV6),
    SHARED(ETH_P_ARP),
    SHARED(PATH_MAX),
    SHARED(NAME_MAX),
    {"TASK_RUNNING", 0},
    {"TASK_INTERRUPTIBLE", 1},
    {"TASK_UNINTERRUPTIBLE", 2},
    {"TASK_COMM_LEN", 16},
    {"PF_EXITING", 4},
    {"PF_KTHREAD", 0x200000},
    {"MINORBITS", 20},
    {"MINORMASK", 0xfffff},
    {"MAX_ERRNO", 4095},
    {"PAGE_SHIFT", 12},
    {"PAGE_SIZE", 4096},
    {"NSEC_PER_USEC", 1000},
    {"NSEC_PER_MSEC", 1000000},
    {"NSEC_PER_SEC", 1000000000},
};

bool kernel_macro(const char *name, uint64_t *value)
{
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        if (same(macros[i].name, name)) {
            *value = (uint64_t)macros[i].value;
            return true;
        }
    }
    return false;
}
