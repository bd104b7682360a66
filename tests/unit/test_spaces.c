/* Names and stacks of this very process, checked against the C library's backtrace() and dladdr(). */
#include "unit.h"

#include "arch/registers.h"
#include "base/match.h"
#include "base/memory.h"
#include "target/libraries.h"
#include "target/spaces.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    DEEPEST = 64,
    TRAP_FLAG = 0x100,
};

/* A signal handler has no other way to get these. */
static struct spaces *spaces;
static uint64_t stack_top;
static size_t steps, wrong_steps, vdso_steps;
static volatile sig_atomic_t stepping;

static uint64_t top_of_stack(void)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return (uint64_t)bottom + size;
}

/* The sample is the live stack. Only slots that hold saved registers are read, so a sanitizer has no
 * objection. */
static struct stack_sample sample_of(const ucontext_t *context, uint64_t *registers)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    memset(registers, 0, REG_COUNT * sizeof *registers);
    registers[REG_IP] = (uint64_t)saved[REG_RIP];
    registers[REG_SP] = (uint64_t)saved[REG_RSP];
    registers[RBP] = (uint64_t)saved[REG_RBP];
    registers[RBX] = (uint64_t)saved[REG_RBX];
    registers[R10] = (uint64_t)saved[REG_R10];
    return (struct stack_sample){getpid(), registers, registers[REG_SP], (const uint8_t *)registers[REG_SP],
                                 .size = stack_top - registers[REG_SP]};
}

/* Whether the stack of `context`, without its `skipped` innermost frames, is how that of the caller ends. */
static bool agrees_with_backtrace(const ucontext_t *context, size_t skipped)
{
    void *expected[DEEPEST];
    uint64_t registers[REG_COUNT], found[DEEPEST];
    bool complete;
    struct stack_sample sample = sample_of(context, registers);
    size_t depth = (size_t)backtrace(expected, DEEPEST);
    size_t count = spaces_unwind(spaces, &sample, found, DEEPEST, &complete);
    return complete && count > skipped + 1 && count <= depth &&
           memcmp(found + skipped, expected + depth - count + skipped, (count - skipped) * sizeof *found) ==
               0;
}

static void *check_here(void *result)
{
    ucontext_t context;
    getcontext(&context);
    *(bool *)result = agrees_with_backtrace(&context, 1);
    return NULL;
}

static void *check_in_thread(void *result)
{
    stack_top = top_of_stack();
    return check_here(result);
}

TEST(stacks_end_at_the_start_of_each_thread)
{
    bool right = false;
    pthread_t thread;
    pthread_create(&thread, NULL, check_in_thread, &right);
    pthread_join(thread, NULL);
    assert_true(right);
    check_in_thread(&right);
    assert_true(right);
}

static void on_step(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                    void *context)
{
    bool through_signal_frame;
    check_here(&through_signal_frame);
    steps++;
    wrong_steps += !through_signal_frame || !agrees_with_backtrace(context, 0);
    Dl_info place;
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    saved[REG_EFL] = stepping ? saved[REG_EFL] | TRAP_FLAG : saved[REG_EFL] & ~TRAP_FLAG;
    vdso_steps += dladdr((void *)saved[REG_RIP], &place) && strstr(place.dli_fname, "vdso");
}

/* Stepping stops in prologues, epilogues, the PLT and the vdso. */
TEST(stacks_are_right_at_every_instruction)
{
    bool warm;
    check_in_thread(&warm);
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, before;
    struct timespec resolution;
    sigaction(SIGTRAP, &action, &before);
    stepping = true;
    kill(getpid(), SIGTRAP);
    clock_getres(CLOCK_MONOTONIC, &resolution);
    long parsed = strtol("1234", NULL, 10);
    stepping = false;
    sigaction(SIGTRAP, &before, NULL);
    assert_int_equal(parsed, 1234);
    assert_true(steps > 50);
    assert_true(vdso_steps > 0 || !dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD));
    assert_int_equal(wrong_steps, 0);
}

TEST(code_in_no_file_is_unwound_by_frame_pointers)
{
    uint64_t stack[] = {0, 0x1018, 0x501, 0, 0x502}, found[DEEPEST];
    uint64_t registers[REG_COUNT] = {[REG_IP] = 0x500, [REG_SP] = 0x1000, [RBP] = 0x1008};
    struct stack_sample sample = {INT32_MAX, registers, 0x1000, (const uint8_t *)stack, .size = sizeof stack};
    bool complete;
    assert_int_equal(spaces_unwind(spaces, &sample, found, DEEPEST, &complete), 3);
    assert_true(complete && found[2] == 0x502);
    assert_int_equal(spaces_unwind(spaces, &sample, found, 2, &complete), 2);
    assert_false(complete);
    sample.size--;
    assert_int_equal(spaces_unwind(spaces, &sample, found, DEEPEST, &complete), 2);
    assert_false(complete);
}

TEST(random_samples_are_read_within_bounds)
{
    uint64_t seed = 1, registers[REG_COUNT], found[DEEPEST];
    for (int round = 0; round < 5000; round++) {
        size_t words = 1 + next_random(&seed) % 32;
        uint64_t *stack = allocate_zeroed(words, sizeof *stack);
        for (size_t i = 0; i < words + REG_COUNT; i++) {
            uint64_t random = next_random(&seed);
            bool is_code = i == words + REG_IP || (i != words + REG_SP && random >> 63);
            *(i < words ? &stack[i] : &registers[i - words]) =
                is_code ? (uint64_t)dlsym(RTLD_NEXT, "getcwd") + random % 65536 : 0x1000 + random % 256;
        }
        struct stack_sample sample = {getpid(), registers, 0x1000, (const uint8_t *)stack,
                                      .size = words * sizeof *stack};
        bool complete;
        assert_in_range(spaces_unwind(spaces, &sample, found, DEEPEST, &complete), 1, DEEPEST);
        free(stack);
    }
}

TEST(functions_variables_and_libraries_have_names)
{
    uint64_t offset;
    assert_string_equal(spaces_symbol(spaces, getpid(), (uint64_t)check_here + 3, &offset), "check_here");
    assert_int_equal(offset, 3);
    assert_string_equal(spaces_symbol(spaces, getpid(), (uint64_t)&stack_top + 1, &offset), "stack_top");
    assert_null(spaces_symbol(spaces, getpid(), (uint64_t)&offset, &offset));

    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "getppid"), &library));
    char *path = realpath(library.dli_fname, NULL);
    struct files found = {0};
    CLEANUP(text_free) struct text real = {0};
    assert_string_equal(file_real_path(libraries_find(&found, getpid(), NULL, "libc"), &real), path);
    assert_true(ends_with(libraries_find(&found, 0, NULL, "libc")->path, "/libc.so.6"));
    assert_null(libraries_find(&found, getpid(), NULL, "libno-such-thing"));
    files_close(&found);
    free(path);
}

TEST(a_watched_process_is_known_after_its_exit)
{
    int gate[2] = {0}, report[2] = {0};
    assert_true(pipe(gate) == 0 && pipe(report) == 0);
    pid_t child = fork();
    uint64_t address = 0, offset;
    if (child == 0) {
        if (read(gate[0], &address, 1) == 1 && dup2(report[1], STDOUT_FILENO) >= 0)
            execl("/proc/self/exe", "test_spaces", "tell", NULL);
        _exit(1);
    }
    close(report[1]);
    spaces_watch(spaces, child);
    assert_int_equal(write(gate[1], "", 1), 1);
    assert_int_equal(read(report[0], &address, sizeof address), sizeof address);
    waitpid(child, NULL, 0);
    const char *name = spaces_symbol(spaces, child, address, &offset);
    if (!name && geteuid() != 0)
        skip(); /* perf events may be refused */
    assert_true(same(name, "check_here"));
}

int main(int count, __attribute__((unused)) char **arguments)
{
    uint64_t address = (uint64_t)check_here;
    if (count > 1)
        _exit(write(STDOUT_FILENO, &address, sizeof address) < 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_end_at_the_start_of_each_thread),
        cmocka_unit_test(stacks_are_right_at_every_instruction),
        cmocka_unit_test(code_in_no_file_is_unwound_by_frame_pointers),
        cmocka_unit_test(random_samples_are_read_within_bounds),
        cmocka_unit_test(functions_variables_and_libraries_have_names),
        cmocka_unit_test(a_watched_process_is_known_after_its_exit),
    };
    struct files files = {0};
    spaces = spaces_new(&files);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    spaces_free(spaces);
    files_close(&files);
    return failures;
}
