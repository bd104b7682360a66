/* The first instructions of the self-contained glim, which brings its own C library and loader.
 *
 * The kernel takes a loader's path only as absolute, and a wrapper that ran the loader would leave that as
 * /proc/self/exe, through which glim probes and runs itself. So this executable names no loader. It maps the
 * one in ../lib/glim as the kernel would have, and enters it.
 *
 * Nothing is relocated yet: the code here can call no library, and use no pointer in initialised data. */
#include <elf.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define LIBRARIES "/../lib/glim"
#define LOADER LIBRARIES "/ld-linux-x86-64.so.2"
#define HIDDEN __attribute__((visibility("hidden")))

enum {
    PAGE = 4096,
    MOST_SEGMENTS = 32,
};

extern HIDDEN const Elf64_Ehdr __ehdr_start;
extern HIDDEN Elf64_Dyn _DYNAMIC[];
extern HIDDEN const char _start[];

/* The loader goes on using these. */
static struct {
    Elf64_Phdr segments[MOST_SEGMENTS + 2];
    char loader[PATH_MAX + sizeof LOADER], libraries[PATH_MAX + sizeof LIBRARIES];
} kept;

static long call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* A compiler may turn a loop or an assignment into a call of memcpy. */
static void copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static size_t length_of(const volatile char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

static void say(const char *text)
{
    call(SYS_write, 2, (long)text, (long)length_of(text), 0, 0, 0);
}

static _Noreturn void give_up(const char *before, const char *name, const char *after)
{
    say(before);
    say(name);
    say(after);
    for (;;)
        call(SYS_exit_group, 1, 0, 0, 0, 0, 0);
}

static void require(bool condition)
{
    if (!condition)
        give_up("glim: cannot load ", kept.loader,
                "; keep bin/ and lib/ as the tarball has them, and link to bin/glim\n");
}

/* The kernel always gives the types that are asked for here. */
static uint64_t *auxiliary(uint64_t *stack, uint64_t type)
{
    uint64_t *entry = stack + 1 + stack[0] + 1; /* past the arguments */
    while (*entry++)                            /* and the environment */
        ;
    for (; entry[0] != type; entry += 2)
        require(entry[0] != AT_NULL);
    return entry + 1;
}

/* Sets both paths. False if /proc is missing, and they come from the name that glim was run by. */
static bool find_libraries(const char *run_as)
{
    long length = call(SYS_readlink, (long)"/proc/self/exe", (long)kept.loader, PATH_MAX, 0, 0, 0);
    const bool has_proc = length > 0;
    if (!has_proc) {
        length = (long)length_of(run_as);
        require(length < PATH_MAX);
        copy(kept.loader, run_as, (size_t)length);
    }
    while (length && kept.loader[length] != '/')
        length--;
    if (kept.loader[length] != '/')
        kept.loader[length++] = '.';
    copy(kept.loader + length, LOADER, sizeof LOADER);
    copy(kept.libraries, kept.loader, (size_t)length + sizeof LIBRARIES - 1);
    return has_proc;
}

static uint64_t round_up(uint64_t address)
{
    return (address + PAGE - 1) & -(uint64_t)PAGE;
}

static uint64_t map(uint64_t address, uint64_t size, long protection, long file, uint64_t offset)
{
    const long flags = MAP_PRIVATE | (address ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
    const long mapped = call(SYS_mmap, (long)address, (long)size, protection, flags, file, (long)offset);
    require(mapped > 0);
    return (uint64_t)mapped;
}

static void map_segment(long file, const Elf64_Phdr *segment, uint64_t base)
{
    const long protection =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    const uint64_t start = base + segment->p_vaddr, skew = start % PAGE;
    const uint64_t stored_end = start + segment->p_filesz, end = start + segment->p_memsz;
    map(start - skew, segment->p_filesz + skew, protection, file, segment->p_offset - skew);
    for (uint64_t address = stored_end; end > stored_end && address % PAGE; address++)
        *(volatile char *)address = 0;
    if (end > round_up(stored_end))
        map(round_up(stored_end), end - round_up(stored_end), protection, -1, 0);
}

static const Elf64_Phdr *segments_of(const Elf64_Ehdr *header)
{
    require(header->e_phnum <= MOST_SEGMENTS && header->e_phoff <= PAGE - MOST_SEGMENTS * sizeof(Elf64_Phdr));
    return (const Elf64_Phdr *)((uint64_t)header + header->e_phoff);
}

/* Its header is at its base address. */
static const Elf64_Ehdr *map_loader(void)
{
    const long file = call(SYS_open, (long)kept.loader, O_RDONLY, 0, 0, 0, 0);
    require(file >= 0);
    const long stored = call(SYS_lseek, file, 0, SEEK_END, 0, 0, 0);
    require(stored >= PAGE);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)map(0, PAGE, PROT_READ, file, 0);
    require(header->e_type == ET_DYN && header->e_machine == EM_X86_64);
    const Elf64_Phdr *segments = segments_of(header);
    uint64_t size = 0;
    for (int i = 0; i < header->e_phnum; i++) {
        require(segments[i].p_offset + segments[i].p_filesz <= (uint64_t)stored);
        if (segments[i].p_type == PT_LOAD)
            size = segments[i].p_vaddr + segments[i].p_memsz;
    }
    const uint64_t base = map(0, size, PROT_NONE, -1, 0);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            map_segment(file, &segments[i], base);
    call(SYS_munmap, (long)header, PAGE, 0, 0, 0, 0);
    call(SYS_close, file, 0, 0, 0, 0, 0);
    return (const Elf64_Ehdr *)base;
}

/* What was added to the addresses in this file. */
static uint64_t own_bias(void)
{
    const Elf64_Phdr *segment = segments_of(&__ehdr_start);
    while (segment->p_type != PT_LOAD)
        segment++;
    return (uint64_t)&__ehdr_start - segment->p_vaddr;
}

/* This file's segments, after the two from which a loader learns where they are and what it is called. */
static uint64_t describe_segments(void)
{
    const Elf64_Phdr *own = segments_of(&__ehdr_start);
    kept.segments[0].p_type = PT_PHDR;
    kept.segments[0].p_vaddr = (uint64_t)kept.segments - own_bias();
    kept.segments[1].p_type = PT_INTERP;
    kept.segments[1].p_vaddr = (uint64_t)kept.loader - own_bias();
    uint64_t count = 2;
    for (int i = 0; i < __ehdr_start.e_phnum; i++)
        if (own[i].p_type != PT_PHDR)
            copy(&kept.segments[count++], &own[i], sizeof *own);
    return count;
}

static Elf64_Dyn *dynamic_entry(int64_t tag)
{
    Elf64_Dyn *entry = _DYNAMIC;
    for (; entry->d_tag != tag; entry++)
        require(entry->d_tag != DT_NULL);
    return entry;
}

/* Returns the loader's entry point. */
__attribute__((used)) static uint64_t prepare(uint64_t *stack)
{
    /* Whoever can link to this file elsewhere would choose the loader. */
    if (*auxiliary(stack, AT_SECURE))
        give_up("glim: the self-contained build ", "cannot be setuid or have file capabilities",
                "; run it with sudo\n");
    if (!find_libraries(
            (const char *)*auxiliary(stack, AT_EXECFN))) /* then the loader cannot expand $ORIGIN */
        dynamic_entry(DT_RPATH)->d_un.d_val =
            (uint64_t)kept.libraries - own_bias() - dynamic_entry(DT_STRTAB)->d_un.d_ptr;
    const Elf64_Ehdr *loader = map_loader();
    *auxiliary(stack, AT_BASE) = (uint64_t)loader;
    *auxiliary(stack, AT_PHDR) = (uint64_t)kept.segments;
    *auxiliary(stack, AT_PHNUM) = describe_segments();
    *auxiliary(stack, AT_ENTRY) = (uint64_t)_start;
    return (uint64_t)loader + loader->e_entry;
}

__asm__(".pushsection .text\n"
        ".globl bootstrap\n"
        "bootstrap:\n"
        "    mov %rsp, %rdi\n"
        "    call prepare\n"
        "    jmp *%rax\n"
        ".popsection");
