/* The machine in the kernel against the native one, on random instructions. Skipped without privilege. */
#include "unit.h"

#include "engine/bpf/bpf_engine.h"
#include "engine/bpf/diagnose.h"
#include "vm/native.h"

#include <unistd.h>

/* Every operand lies in a cell of the record, so that the record shows all that a program did. */
enum {
    CELL = 32,
    CELLS = 8,
    FIRST_CELL = sizeof(struct vm_record),
    RESULTS = FIRST_CELL + CELLS * CELL,
    USED_REGISTERS = 6,
    RECORD = RESULTS + USED_REGISTERS * 8,
    PROGRAMS = 400,
    LENGTH = 40,
};

static const char sample[2 * CELL] = "a short string\0and a much longer one that comes right after it";

static uint64_t random_number(uint64_t *seed)
{
    uint64_t bits = next_random(seed), number = next_random(seed) >> bits % 64;
    return bits & 64 ? -number : number;
}

static uint8_t random_register(uint64_t *seed)
{
    return (uint8_t)(VM_FIRST_TEMPORARY + next_random(seed) % USED_REGISTERS);
}

static struct vm_instruction random_instruction(uint64_t *seed)
{
    static const uint8_t operations[] = {
        VM_ADD,        VM_SUBTRACT,    VM_MULTIPLY,  VM_XOR,     VM_SHIFT_LEFT, VM_SHIFT_RIGHT_SIGNED,
        VM_PUT,        VM_DIVIDE,      VM_REMAINDER, VM_LESS,    VM_BUCKET,     VM_LOAD_KERNEL,
        VM_READ,       VM_READ_STRING, VM_GET_AT,    VM_MOVE,    VM_MAP_LOAD,   VM_MAP_STORE,
        VM_MAP_DELETE, VM_MAP_TALLY,   VM_STASH,     VM_UNSTASH,
    };
    uint32_t cell = next_random(seed) % CELLS, other = (cell + 1 + next_random(seed) % (CELLS - 1)) % CELLS;
    struct vm_instruction made = {.operation = operations[next_random(seed) % COUNT_OF(operations)],
                                  .offset = FIRST_CELL + cell * CELL};
    made.a = random_register(seed);
    made.b = random_register(seed);
    made.c = random_register(seed);
    made.size = next_random(seed) % (CELL + 1);
    made.flags = next_random(seed) & 1;
    made.value = random_number(seed);
    switch (made.operation) {
    case VM_LOAD_KERNEL ... VM_READ_STRING:
        made.c = VM_ZERO;
        made.value = made.value % 8 ? (uintptr_t)sample + made.value % CELL : 0;
        break;
    case VM_GET_AT:
        made.c = VM_ZERO;
        made.value = made.offset;
        break;
    case VM_MOVE:
    case VM_MAP_LOAD ... VM_MAP_TALLY:
        made.b = VM_ZERO;
        made.tag %= 2;
        made.count = FIRST_CELL + other * CELL;
        break;
    case VM_STASH:
    case VM_UNSTASH:
        made.b = made.c = VM_ZERO;
        made.value %= 4;
        break;
    default:
        break;
    }
    return made;
}

static uint32_t add_program(struct code *code, uint64_t seed)
{
    uint32_t start = emit(code, (struct vm_instruction){.operation = VM_BEGIN, .size = RECORD});
    emit(code, (struct vm_instruction){.operation = VM_MOVE, .offset = FIRST_CELL, .size = CELLS * CELL});
    for (int i = 0; i < USED_REGISTERS; i++)
        emit_move(code, (uint8_t)(VM_FIRST_TEMPORARY + i), immediate(random_number(&seed)));
    for (int i = 0; i < LENGTH; i++) {
        struct vm_instruction instruction = random_instruction(&seed);
        instruction.target = code_here(code) + 2; /* a failure shows as a skipped instruction */
        emit(code, instruction);
    }
    emit_move(code, VM_SAVED, immediate(0));
    for (uint32_t i = 0; i < USED_REGISTERS; i++)
        emit(code, (struct vm_instruction){.operation = VM_PUT,
                                           .c = (uint8_t)(VM_FIRST_TEMPORARY + i),
                                           .offset = RESULTS + 8 * i});
    emit(code, (struct vm_instruction){.operation = VM_EMIT, .flags = VM_THEN_HALT});
    return start;
}

static bool keep(void *context, const uint8_t *record, size_t size)
{
    assert_int_equal(size, RECORD);
    memcpy(context, record, size);
    return true;
}

static void compare_entry(void *context, const uint8_t *key, const uint8_t *value)
{
    uint8_t native[CELL];
    assert_true(vm_store_take(context, key, native));
    assert_memory_equal(value, native, CELL);
}

TEST(both_machines_make_the_same_records_and_maps)
{
    if (!has_tracing_capabilities() || !kernel_has_btf())
        skip();
    CLEANUP(plan_free) struct plan plan;
    plan_init(&plan, DEFAULT_CAPTURE_LIMITS);
    plan.runs_scripts = plan.runs_directly = true;
    plan.machine_limits.key = 16;
    plan.machine_limits.value = plan.machine_limits.stash = CELL;
    uint32_t starts[PROGRAMS];
    for (uint64_t i = 0; i < PROGRAMS; i++)
        starts[i] = add_program(&plan.code, i);

    struct engine *engine = bpf_engine_new();
    struct error error = {0};
    engine->operations->load(engine, &plan, &error);
    assert_string_equal(error.text, "");
    uint8_t native[RECORD] = {0}, kernel[RECORD] = {0};
    CLEANUP(vm_native_free)
    struct vm_host host = {.code = plan.code.items,
                           .code_size = plan.code.count,
                           .limits = plan.machine_limits,
                           .pid = getpid(),
                           .tid = getpid(),
                           .send = keep,
                           .context = native};
    for (size_t i = 0; i < PROGRAMS; i++) {
        vm_native_run(&host, starts[i], (uint64_t[REG_COUNT]){0});
        assert_true(engine->operations->run(engine, starts[i], &error));
        engine->operations->read(engine, (struct record_reader){keep, kernel});
        assert_memory_equal(native + FIRST_CELL, kernel + FIRST_CELL, RECORD - FIRST_CELL);
    }
    engine->operations->map_each(engine, compare_entry, &host.maps);
    assert_int_equal(host.maps.count, 0);
    engine->operations->close(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_machines_make_the_same_records_and_maps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
