/* The native machine on its own: scripts' instructions, and bytecode that no planner would write. */
#include "unit.h"

#include "base/memory.h"
#include "vm/listing.h"
#include "vm/native.h"

#include <string.h>
#include <unistd.h>

enum {
    KEY = 512,
    ZEROS = 640,
    BYTES = 768,
    FIRST = VM_FIRST_TEMPORARY,
    FUZZ_PROGRAMS = 1500,
    FUZZ_LENGTH = 48,
};

static const struct vm_limits limits = {
    .record = 1024, .read = 256, .depth = 3, .scratch = 512, .key = 16, .value = 24, .stash = 64};

/* Reads every byte, so that the sanitizer checks the size. */
static bool receive(void *context, const uint8_t *record, size_t size)
{
    uint8_t *sum = context;
    assert_true(size <= limits.record);
    for (size_t i = 0; i < size; i++)
        *sum += record[i];
    return *sum & 3;
}

static struct vm_host host_for(const struct vm_instruction *code, size_t count)
{
    return (struct vm_host){
        .code = code, .code_size = count, .limits = limits, .pid = getpid(), .tid = getpid()};
}

static void run(struct vm_host *host)
{
    vm_native_run(host, 0, (uint64_t[REG_COUNT]){0});
}

TEST(a_tally_keeps_the_total_the_count_and_the_largest)
{
    const struct vm_instruction code[] = {
        {.operation = VM_ADD, .a = FIRST, .b = FIRST, .c = VM_ZERO, .value = 5},
        {.operation = VM_MAP_TALLY,
         .b = VM_ZERO,
         .c = FIRST,
         .offset = KEY,
         .tag = 7,
         .count = ZEROS,
         .flags = VM_KEEPS_LARGEST},
    };
    CLEANUP(vm_native_free) struct vm_host host = host_for(code, COUNT_OF(code));
    for (int i = 0; i < 3; i++)
        run(&host);
    const uint64_t key[] = {7, 0}, expected[] = {30, 3, 15};
    uint64_t value[3];
    assert_true(vm_store_take(&host.maps, key, value));
    assert_memory_equal(value, expected, sizeof expected);
    assert_int_equal(host.maps.count, 0);
}

TEST(a_string_is_followed_by_zeros_so_that_it_can_be_a_key)
{
    static const char text[16] = "abc\0leftovers", expected[16] = "abc";
    const struct vm_instruction code[] = {
        {.operation = VM_ADD, .a = FIRST, .b = VM_ZERO, .c = VM_ZERO, .value = sizeof text},
        {.operation = VM_READ_STRING,
         .a = FIRST,
         .b = FIRST,
         .c = VM_ZERO,
         .offset = BYTES,
         .size = sizeof text,
         .value = (uintptr_t)text},
    };
    CLEANUP(vm_native_free) struct vm_host host = host_for(code, COUNT_OF(code));
    run(&host);
    assert_memory_equal(host.vm->record + BYTES, expected, sizeof expected);
    assert_int_equal(host.vm->registers[FIRST], 3);
}

TEST(an_endless_loop_is_stopped_and_counted)
{
    const struct vm_instruction code[] = {
        {.operation = VM_ADD, .a = FIRST},
        {.operation = VM_JUMP_EQUAL, .b = VM_ZERO, .c = VM_ZERO, .target = 1},
    };
    CLEANUP(vm_native_free) struct vm_host host = host_for(code, COUNT_OF(code));
    run(&host);
    assert_int_equal(vm_native_counter(&host, VM_COUNTER_UNFINISHED), 1);
}

/* Mostly small or near a limit, since those reach the most code. */
static uint32_t random_field(uint64_t *seed)
{
    uint64_t bits = next_random(seed), rest = bits >> 8;
    const uint64_t choices[] = {
        0, rest % 9, rest % 256, rest % 2048, limits.record - 8 + rest % 16, -(rest % 32), rest};
    return (uint32_t)choices[(bits & 0xff) % COUNT_OF(choices)];
}

static uint8_t random_register(uint64_t *seed)
{
    uint64_t bits = next_random(seed);
    return (uint8_t)(bits & 7 ? VM_ZERO + (bits >> 8) % 12 : bits >> 8);
}

/* Few jumps lead backwards, or the endless loops would take all of the time. */
static struct vm_instruction random_instruction(uint64_t *seed, uint32_t pc, const uint64_t *memory)
{
    struct vm_instruction made = {.operation = (uint8_t)(1 + next_random(seed) % (VM_LOSE + 1))};
    made.a = random_register(seed);
    made.b = random_register(seed);
    made.c = random_register(seed);
    made.target = next_random(seed) % 512 ? pc + 1 + (uint32_t)(next_random(seed) % 4) : random_field(seed);
    made.offset = random_field(seed);
    made.size = random_field(seed) & 0xffffff;
    made.flags = (uint8_t)next_random(seed);
    made.tag = random_field(seed);
    made.count = random_field(seed);
    if (next_random(seed) % 3 == 0)
        made.value = (uintptr_t)memory;
    if (made.operation == VM_EACH)
        made.count %= 64;
    if (next_random(seed) % 8)
        made.flags &= (uint8_t) ~(VM_THEN_RETURN | VM_THEN_HALT);
    return made;
}

TEST(random_bytecode_stays_within_the_machine)
{
    uint64_t memory[64];
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        memory[i] = i % 3 == 2 ? i : (uintptr_t)&memory[i / 2];
    for (uint64_t program = 0; program < FUZZ_PROGRAMS; program++) {
        uint64_t seed = program;
        struct vm_instruction code[FUZZ_LENGTH];
        CLEANUP(text_free) struct text listing = {0};
        for (uint32_t pc = 0; pc < FUZZ_LENGTH; pc++) {
            code[pc] = random_instruction(&seed, pc, memory);
            vm_instruction_write(&listing, arch_native(), &code[pc]);
        }
        uint8_t sum = 0;
        CLEANUP(vm_native_free) struct vm_host host = host_for(code, FUZZ_LENGTH);
        host.send = receive;
        host.context = &sum;
        /* A return with no routine to leave goes to address 0, which the planner keeps for a halt. */
        code[0] = (struct vm_instruction){.operation = VM_HALT};
        for (uint32_t pc = 1; pc < FUZZ_LENGTH; pc += FUZZ_LENGTH / 4)
            vm_native_run(&host, pc, memory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_keeps_the_total_the_count_and_the_largest),
        cmocka_unit_test(a_string_is_followed_by_zeros_so_that_it_can_be_a_key),
        cmocka_unit_test(an_endless_loop_is_stopped_and_counted),
        cmocka_unit_test(random_bytecode_stays_within_the_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
