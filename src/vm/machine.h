/* The interpreter. This one source is compiled to BPF and natively, so that every engine agrees.
 *
 * It is written for the BPF verifier: a few instructions for each call of vm_round, all state in one block of
 * memory, and every index clamped right where it is used. The planner never makes an index that a clamp
 * changes.
 *
 * The file that includes this one defines the host_ functions declared below. */
#pragma once

#include "vm/state.h"

#define VM_INLINE static inline __attribute__((always_inline))

struct vm_host;

VM_INLINE struct vm_limits host_limits(const struct vm_host *host);
VM_INLINE const struct vm_instruction *host_fetch(struct vm_host *host, uint32_t pc);
/* These two clamp `size` to `most`. */
VM_INLINE bool host_read(struct vm_host *host, void *to, uint64_t size, uint64_t most, uint64_t address);
/* Copies at most `size` bytes, the last a NUL, and returns how many; or a negative number. */
VM_INLINE long host_read_string(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                uint64_t address);
VM_INLINE uint64_t host_thread_pointer(struct vm_host *host);
/* Differs between any two live threads; the process is in the upper half. */
VM_INLINE uint64_t host_thread(struct vm_host *host);
VM_INLINE void host_mark(struct vm_host *host, const struct vm_mark_key *key, uint64_t value);
VM_INLINE bool host_take(struct vm_host *host, const struct vm_mark_key *key, uint64_t *value);
/* False if only the instructions before VM_DIVIDE occur. */
VM_INLINE bool host_runs_scripts(const struct vm_host *host);
/* Fills in the time and the thread. */
VM_INLINE void host_stamp(struct vm_host *host, struct vm_record *record);
VM_INLINE bool host_send(struct vm_host *host, void *record, uint32_t size);
VM_INLINE uint64_t host_lost(struct vm_host *host);
VM_INLINE void host_count_loss(struct vm_host *host);

/* One asm block, so that the compiler cannot separate the test from the value that the verifier then sees. */
VM_INLINE uint64_t vm_clamp(uint64_t value, uint64_t most)
{
#ifdef __bpf__
    asm volatile("if %0 <= %1 goto +1\n%0 = %1" : "+r"(value) : "r"(most));
    return value;
#else
    return value <= most ? value : most;
#endif
}

VM_INLINE uint64_t *vm_register(struct vm *vm, uint8_t number)
{
    return &vm->registers[number & (VM_REGISTERS - 1)];
}

VM_INLINE uint8_t *vm_at(struct vm *vm, const struct vm_host *host, uint32_t offset)
{
    return vm->record + vm_clamp(offset, host_limits(host).record);
}

typedef uint64_t vm_unaligned_word __attribute__((aligned(1), may_alias));
#ifdef __bpf__
/* clang would split an unaligned access into bytes; the CPUs that glim runs on need no alignment. */
#define VM_WORD(pointer) (*(uint64_t *)(pointer))
#else
#define VM_WORD(pointer) (*(vm_unaligned_word *)(pointer))
#endif

VM_INLINE uint32_t vm_whole_words(uint32_t size)
{
    return (size + 7) & ~7U;
}

VM_INLINE bool vm_read(struct vm *vm, struct vm_host *host, uint32_t offset, uint32_t size, uint64_t address)
{
    return host_read(host, vm_at(vm, host, offset), size, host_limits(host).read, address);
}

/* The bytes that a new chunk can hold; negative if there is no room even for an empty one. */
VM_INLINE int32_t vm_room(const struct vm *vm)
{
    return (int32_t)(vm->limit - vm->used - (uint32_t)sizeof(struct vm_chunk));
}

VM_INLINE uint32_t vm_next_data(const struct vm *vm)
{
    return vm->used + (uint32_t)sizeof(struct vm_chunk);
}

VM_INLINE void vm_add_chunk(struct vm *vm, struct vm_host *host, struct vm_chunk chunk)
{
    *(struct vm_chunk *)vm_at(vm, host, vm->used) = chunk;
    vm->used = vm_next_data(vm) + vm_whole_words(chunk.size);
}

VM_INLINE void vm_enter(struct vm *vm, uint32_t routine, uint32_t base, uint32_t count, uint32_t stride,
                        uint32_t flags)
{
    if (!routine || !count || vm->level >= VM_STACK || vm->hurried)
        return;
    vm->calls[vm_clamp(vm->level++, VM_STACK - 1)] =
        (struct vm_call){vm->pc, vm->base, vm->depth, routine, count, stride};
    vm->pc = routine;
    vm->base = base;
    vm->depth += flags & VM_COSTS_DEPTH;
}

VM_INLINE void vm_leave(struct vm *vm)
{
    struct vm_call *call = &vm->calls[vm_clamp(vm->level - 1, VM_STACK - 1)];
    if (--call->left) {
        vm->base += call->stride;
        vm->pc = call->routine;
        return;
    }
    vm->pc = call->pc;
    vm->base = call->base;
    vm->depth = call->depth;
    vm->level--;
}

/* Leaves every routine, and lets the record grow no more. A chunk that was open is not sent. */
VM_INLINE void vm_hurry(struct vm *vm)
{
    vm->hurried = true;
    vm->limit = vm->next_case = 0;
    if (vm->level) {
        vm->level = vm->calls[0].left = 1;
        vm_leave(vm);
    }
}

VM_INLINE bool vm_too_deep(const struct vm *vm, const struct vm_host *host, uint32_t flags)
{
    return flags & VM_COSTS_DEPTH && vm->depth >= host_limits(host).depth;
}

/* Captures `count` values as `how` describes them, which the word at `from` points to. */
VM_INLINE void vm_fetch(struct vm *vm, struct vm_host *host, const struct vm_instruction *how, uint32_t from,
                        uint32_t count, uint32_t flags)
{
    uint64_t address = VM_WORD(vm_at(vm, host, from));
    int32_t room = vm_room(vm);
    if (!address || room < 0 || vm_too_deep(vm, host, flags))
        return;
    uint32_t each = how->size, data = vm_next_data(vm);
    if (count * each > (uint32_t)room)
        count = (uint32_t)room / each;
    if (!count)
        return;
    bool read = vm_read(vm, host, data, count * each, address);
    vm_add_chunk(vm, host,
                 (struct vm_chunk){from, how->tag, read ? count * each : 0,
                                   read ? VM_CHUNK_DATA : VM_CHUNK_UNREADABLE});
    if (read)
        vm_enter(vm, how->target, data, count, each, flags);
}

VM_INLINE void vm_fetch_string(struct vm *vm, struct vm_host *host, const struct vm_instruction *how,
                               uint32_t from)
{
    uint64_t address = VM_WORD(vm_at(vm, host, from)), size = how->size;
    int32_t room = vm_room(vm);
    if (!address || room < (int32_t)sizeof address)
        return;
    struct vm_chunk chunk = {from, how->tag, sizeof address, VM_CHUNK_CONSTANT};
    if (address - vm->registers[VM_BIAS] - how->target < how->count) {
        VM_WORD(vm_at(vm, host, vm_next_data(vm))) = address - vm->registers[VM_BIAS];
    } else if (how->operation == VM_STRING) {
        uint64_t length = VM_WORD(vm_at(vm, host, from + 8));
        size = length < size ? length : size;
        chunk.size = size < (uint32_t)room ? (uint32_t)size : (uint32_t)room;
        chunk.kind =
            vm_read(vm, host, vm_next_data(vm), chunk.size, address) ? VM_CHUNK_DATA : VM_CHUNK_UNREADABLE;
    } else {
        if (size > (uint32_t)room)
            return;
        long copied =
            host_read_string(host, vm_at(vm, host, vm_next_data(vm)), size, host_limits(host).read, address);
        chunk.size = (uint32_t)copied - 1;
        chunk.kind = copied > 0 ? VM_CHUNK_DATA : VM_CHUNK_UNREADABLE;
    }
    chunk.size = chunk.kind == VM_CHUNK_UNREADABLE ? 0 : chunk.size;
    vm_add_chunk(vm, host, chunk);
}

/* Takes one step of the search for a type's case. Until that ends, the instruction runs again. */
VM_INLINE void vm_dynamic(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                          uint32_t from)
{
    uint64_t type = *vm_register(vm, instruction->b) - vm->registers[VM_BIAS];
    uint32_t index =
        vm->next_case ? vm->next_case : instruction->target + vm_case_of((uint32_t)type, instruction->count);
    vm->next_case = 0;
    const struct vm_instruction *found = host_fetch(host, index);
    if (!found || vm_room(vm) < (int32_t)sizeof type)
        return;
    bool in_place = instruction->flags & VM_IN_PLACE;
    if (found->offset == type && found->tag && (!in_place || found->size == instruction->size)) {
        vm_add_chunk(vm, host, (struct vm_chunk){from - in_place, found->tag, 0, VM_CHUNK_TYPE});
        if (in_place)
            vm_enter(vm, found->target, from, 1, 0, 0);
        else if (found->flags & VM_IN_PLACE)
            vm_enter(vm, found->target, from + 8, 1, 0, 0);
        else
            vm_fetch(vm, host, found, from + 8, 1, 0);
    } else if (found->count) {
        vm->next_case = found->count;
        vm->pc--;
    } else if (in_place) {
        vm->pc++;
    } else {
        VM_WORD(vm_at(vm, host, vm_next_data(vm))) = type;
        vm_add_chunk(vm, host, (struct vm_chunk){from, 0, sizeof type, VM_CHUNK_UNKNOWN_TYPE});
    }
}

/* An open chunk is built beyond `used`, so that it counts only once it is closed. */
VM_INLINE bool vm_open(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                       uint32_t from)
{
    if (vm_room(vm) < (int32_t)(instruction->size + 8) || vm_too_deep(vm, host, instruction->flags))
        return false;
    *(struct vm_chunk *)vm_at(vm, host, vm->used) = (struct vm_chunk){.from = from, .tag = instruction->tag};
    VM_WORD(vm_at(vm, host, vm_next_data(vm))) = *vm_register(vm, instruction->b);
    vm->open_chunk = instruction->flags & VM_COUNTED ? 8 : 0;
    return true;
}

VM_INLINE bool vm_append(struct vm *vm, struct vm_host *host, uint32_t size, uint64_t address)
{
    if (vm_room(vm) < (int32_t)(vm->open_chunk + size) ||
        !vm_read(vm, host, vm_next_data(vm) + vm->open_chunk, size, address))
        return false;
    vm->open_chunk += vm_whole_words(size);
    return true;
}

VM_INLINE void vm_close(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction)
{
    struct vm_chunk chunk = *(struct vm_chunk *)vm_at(vm, host, vm->used);
    uint32_t skipped = instruction->flags & VM_COUNTED ? 8 : 0, data = vm_next_data(vm) + skipped;
    uint32_t count = instruction->size ? (vm->open_chunk - skipped) / instruction->size : 0;
    chunk.size = skipped + count * instruction->size;
    chunk.kind = chunk.size ? VM_CHUNK_DATA : VM_CHUNK_UNREADABLE;
    vm_add_chunk(vm, host, chunk);
    vm_enter(vm, instruction->target, data, count, instruction->size, instruction->flags);
}

VM_INLINE struct vm_mark_key vm_mark_key(struct vm *vm, struct vm_host *host, uint32_t kind)
{
    uint64_t thread = host_thread(host), owner = vm->registers[VM_OWNER];
    return (struct vm_mark_key){owner ? owner : thread, vm->registers[VM_FRAME], (uint32_t)(thread >> 32),
                                kind};
}

VM_INLINE bool vm_begin(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction)
{
    struct vm_record *record = (struct vm_record *)vm->record;
    record->owner = vm->registers[VM_OWNER];
    record->frame = vm->registers[VM_FRAME];
    record->action = instruction->tag;
    uint64_t *words = (uint64_t *)(record + 1);
    words[0] = *vm_register(vm, instruction->a);
    words[1] = *vm_register(vm, instruction->b);
    words[2] = *vm_register(vm, instruction->c);
    for (unsigned i = 3; i < VM_BEGIN_WORDS; i++)
        words[i] = *vm_register(vm, (uint8_t)(instruction->count >> 8 * (i - 3)));
    vm->registers[VM_BIAS] = vm->registers[REG_IP] - instruction->offset;
    vm->used = instruction->size;
    vm->limit = host_limits(host).record - host_limits(host).scratch;
    record->since = vm->registers[VM_SINCE];
    if (record->since)
        host_stamp(host, record);
    return record->since != 0;
}

/* A return whose entry was lost is lost too: the reader could only take it for the end of some other call. */
VM_INLINE void vm_emit(struct vm *vm, struct vm_host *host, uint32_t flags)
{
    uint64_t lost = host_lost(host), unused;
    ((struct vm_record *)vm->record)->lost = (uint32_t)lost;
    if (lost && flags & VM_CLOSES_CALL) {
        struct vm_mark_key key = vm_mark_key(vm, host, VM_MARK_LOST);
        if (host_take(host, &key, &unused)) {
            host_count_loss(host);
            return;
        }
    }
    if (host_send(host, vm->record, vm->used))
        return;
    host_count_loss(host);
    if (flags & VM_OPENS_CALL) {
        struct vm_mark_key key = vm_mark_key(vm, host, VM_MARK_LOST);
        host_mark(host, &key, 0);
    }
}

VM_INLINE uint64_t vm_calculate(uint8_t operation, uint64_t b, uint64_t x)
{
    switch (operation) {
    case VM_ADD:
        return b + x;
    case VM_SUBTRACT:
        return b - x;
    case VM_MULTIPLY:
        return b * x;
    case VM_AND:
        return b & x;
    case VM_OR:
        return b | x;
    case VM_XOR:
        return b ^ x;
    case VM_SHIFT_LEFT:
        return b << (x & 63);
    case VM_SHIFT_RIGHT:
        return b >> (x & 63);
    case VM_SHIFT_RIGHT_SIGNED:
        return (uint64_t)((int64_t)b >> (x & 63));
    default:
        return b == x;
    }
}

/* Runs an instruction that may jump to its target, and says whether it does. */
VM_INLINE bool vm_branch(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                         uint64_t x)
{
    uint64_t b = *vm_register(vm, instruction->b), result = 0;
    bool failed;
    switch (instruction->operation) {
    case VM_JUMP_EQUAL:
        return b == x;
    case VM_JUMP_UNEQUAL:
        return b != x;
    case VM_JUMP_BELOW:
        return b < x;
    case VM_JUMP_NOT_BELOW:
        return b >= x;
    case VM_JUMP_FLAGS:
        return instruction->value >> flags_state(vm->registers[REG_FLAGS]) & 1;
    case VM_BEGIN:
        return !vm_begin(vm, host, instruction);
    case VM_OPEN:
        return !vm_open(vm, host, instruction, vm->base + instruction->offset);
    case VM_APPEND:
        return !vm_append(vm, host, instruction->size, x);
    case VM_LOAD:
        failed = !host_read(host, &result, instruction->size, sizeof result, x);
        break;
    default: {
        struct vm_mark_key key = vm_mark_key(vm, host, instruction->offset);
        key.frame = instruction->flags & VM_ANY_FRAME ? 0 : key.frame;
        failed = !host_take(host, &key, &result);
    }
    }
    *vm_register(vm, instruction->a) = failed ? 0 : result;
    vm->pc += !failed && result && instruction->flags & VM_THEN_SKIP_IF_SET;
    return failed;
}

#include "vm/scripting.h"

/* The target's registers, VM_SINCE and VM_CONTEXT are the caller's to fill in. */
VM_INLINE void vm_start(struct vm *vm, uint32_t pc)
{
    vm->registers[VM_ZERO] = vm->registers[VM_OWNER] = vm->registers[VM_FRAME] = 0;
    vm->pc = pc;
    vm->base = vm->depth = vm->level = vm->next_case = vm->hurried = 0;
}

/* Runs one instruction. False once the machine has halted. */
VM_INLINE bool vm_step(struct vm *vm, struct vm_host *host)
{
    const struct vm_instruction *instruction = host_fetch(host, vm->pc++);
    if (!instruction)
        return false;
    uint64_t x = *vm_register(vm, instruction->c) + instruction->value;
    uint32_t slot = vm->base + instruction->offset;
    switch (instruction->operation) {
    case VM_ADD ... VM_EQUAL:
        *vm_register(vm, instruction->a) =
            vm_calculate(instruction->operation, *vm_register(vm, instruction->b), x);
        return true;
    case VM_JUMP_EQUAL ... VM_LOAD:
    case VM_TAKE:
    case VM_BEGIN:
    case VM_OPEN:
    case VM_APPEND:
        if (vm_branch(vm, host, instruction, x) && instruction->target)
            vm->pc = instruction->target;
        return true;
    case VM_THREAD_POINTER:
        *vm_register(vm, instruction->a) = host_thread_pointer(host);
        return true;
    case VM_MARK: {
        struct vm_mark_key key = vm_mark_key(vm, host, instruction->offset);
        key.frame = instruction->flags & VM_ANY_FRAME ? 0 : key.frame;
        host_mark(host, &key, *vm_register(vm, instruction->b));
        return true;
    }
    case VM_PUT:
        VM_WORD(vm_at(vm, host, slot)) = x;
        return true;
    case VM_COPY: {
        bool failed = !vm_read(vm, host, slot, instruction->size, x);
        *vm_at(vm, host, instruction->target) = failed;
        return true;
    }
    case VM_LIMIT:
        vm->limit = vm->hurried ? 0 : instruction->size;
        return true;
    case VM_EMIT:
        vm_emit(vm, host, instruction->flags);
        return !(instruction->flags & VM_THEN_HALT);
    case VM_FOLLOW:
    case VM_SEQUENCE: {
        uint64_t length = instruction->operation == VM_FOLLOW ? 1 : VM_WORD(vm_at(vm, host, slot + 8));
        vm_fetch(vm, host, instruction, slot,
                 (uint32_t)(length < instruction->count ? length : instruction->count), instruction->flags);
        break;
    }
    case VM_STRING:
    case VM_C_STRING:
        vm_fetch_string(vm, host, instruction, slot);
        break;
    case VM_DYNAMIC:
        vm_dynamic(vm, host, instruction, slot);
        return true;
    case VM_GET:
        *vm_register(vm, instruction->a) = VM_WORD(vm_at(vm, host, slot));
        return true;
    case VM_CLOSE:
        vm_close(vm, host, instruction);
        return true;
    case VM_EACH:
        vm_enter(vm, instruction->target, slot, instruction->count, instruction->size, 0);
        return true;
    case VM_RETURN:
        vm_leave(vm);
        return true;
    default:
        if (instruction->operation == VM_HALT || !host_runs_scripts(host))
            return false;
        if (!vm_step_script(vm, host, instruction, x) && instruction->target)
            vm->pc = instruction->target;
        return true;
    }
    if (instruction->flags & VM_THEN_RETURN)
        vm_leave(vm);
    return true;
}

/* Runs VM_ROUND instructions; `round` counts from 0. False once the machine has halted. */
VM_INLINE bool vm_round(struct vm *vm, struct vm_host *host, uint32_t round)
{
    if (round == VM_PATIENCE / VM_ROUND)
        vm_hurry(vm);
    for (int i = 0; i < VM_ROUND; i++)
        if (!vm_step(vm, host))
            return false;
    return true;
}
