#include "target/host.h"

#include "base/file.h"
#include "base/memory.h"

#include <sys/utsname.h>
#include <unistd.h>

void host_describe(struct arena *arena, struct host *host)
{
    struct utsname names = {0};
    uname(&names);
    CLEANUP(text_free) struct text cpu = {0};
    file_read_field("/proc/cpuinfo", "model name", &cpu);
    *host = (struct host){
        .name = arena_format(arena, "%s", names.nodename),
        .kernel = arena_format(arena, "%s", names.release),
        .architecture = arena_format(arena, "%s", names.machine),
        .cpu = arena_format(arena, "%s", text_string(&cpu)),
        .cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
    };
}
