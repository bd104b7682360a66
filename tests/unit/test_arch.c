#include "unit.h"

#include "arch/prologue.h"
#include "base/memory.h"

#include <string.h>

static struct instruction decoded(const char *bytes, size_t size)
{
    struct instruction instruction;
    assert_true(arch_native()->decode((const uint8_t *)bytes, size, 0x1000, &instruction));
    return instruction;
}

#define DECODED(bytes) decoded(bytes, sizeof(bytes) - 1)

/* Compares on this CPU, and gives its flags and its verdict on each of the 16 conditions. */
static uint64_t compare(uint8_t a, uint8_t b, uint8_t verdicts[16])
{
    uint64_t flags;
    __asm__ volatile("lea -128(%%rsp), %%rsp; cmpb %3, %2; pushfq; pop %0; lea 128(%%rsp), %%rsp\n"
                     ".irp code, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     ".byte 0x0f, 0x90 + \\code, 0x47, \\code\n" /* setcc code(%rdi) */
                     ".endr"
                     : "=&r"(flags)
                     : "D"(verdicts), "q"(a), "q"(b)
                     : "memory", "cc");
    return flags;
}

TEST(conditions_agree_with_the_cpu)
{
    for (uint8_t code = 0; code < 16; code++) {
        uint32_t condition = decoded((char[]){(char)(0x70 + code), 0}, 2).condition;
        for (unsigned pair = 0; pair < 0x10000; pair += 7) {
            uint8_t verdicts[16] = {0};
            uint64_t flags = compare((uint8_t)pair, (uint8_t)(pair >> 8), verdicts);
            assert_int_equal(condition >> flags_state(flags) & 1, verdicts[code]);
        }
    }
}

TEST(probing)
{
    assert_int_equal(DECODED("\x41\x54").probing, PROBING_EMULATED);            /* push r12 */
    assert_int_equal(DECODED("\xc3").probing, PROBING_STEPPED);                 /* ret */
    assert_int_equal(DECODED("\x0f\x1f\x44\x00\x00").probing, PROBING_STEPPED); /* a long nop */
    assert_int_equal(DECODED("\xcc").probing, PROBING_REFUSED);                 /* int3 */
    assert_int_equal(DECODED("\xf0\xff\x07").probing, PROBING_REFUSED);         /* lock inc */
    assert_int_equal(DECODED("\xc5\xf8\x77").probing, PROBING_REFUSED);         /* vzeroupper */
}

TEST(a_prologue_keeps_track_of_moved_arguments)
{
    const struct instruction code[] = {
        DECODED("\x55"),             /* push rbp */
        DECODED("\x48\x83\xec\x18"), /* sub rsp, 24 */
        DECODED("\x48\x8d\x5f\x05"), /* lea rbx, [rdi + 5] */
        DECODED("\x89\xf7"),         /* mov edi, esi */
        DECODED("\x31\xf6"),         /* xor esi, esi */
    };
    struct prologue prologue;
    prologue_start(&prologue);
    for (size_t i = 0; i < COUNT_OF(code); i++)
        prologue_step(&prologue, &code[i]);
    uint8_t reg;
    int64_t adjustment;
    assert_true(prologue_recover(&prologue, RDI, 8, &reg, &adjustment) && reg == RBX && adjustment == -5);
    assert_true(prologue_recover(&prologue, REG_SP, 8, &reg, &adjustment) && reg == REG_SP &&
                adjustment == 32);
    assert_true(prologue_recover(&prologue, RSI, 4, &reg, &adjustment) && reg == RDI);
    assert_false(prologue_recover(&prologue, RSI, 8, &reg, &adjustment));
    assert_false(prologue.disturbed);
    struct instruction store = DECODED("\x48\x89\x03"); /* mov [rbx], rax */
    prologue_step(&prologue, &store);
    assert_true(prologue.disturbed && prologue.may_have_faulted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_agree_with_the_cpu),
        cmocka_unit_test(probing),
        cmocka_unit_test(a_prologue_keeps_track_of_moved_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
