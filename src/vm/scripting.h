/* The part of the interpreter that only scripts and filters use. */
#pragma once

#include "vm/access.h"

enum {
    VM_COMMAND_NAME = 16,
    VM_LARGEST_ATTEMPTS = 6
};

/* A map's value starts with these. */
struct vm_tally {
    uint64_t total, count, largest;
};

VM_INLINE bool vm_in_kernel(const struct vm_instruction *instruction, uint64_t address)
{
    return instruction->flags & VM_ANY_SPACE && (int64_t)address < 0;
}

/* BPF has no signed division. */
VM_INLINE uint64_t vm_divide(const struct vm_instruction *instruction, uint64_t b, uint64_t x)
{
    bool b_negative = instruction->flags & VM_SIGNED && (int64_t)b < 0,
         x_negative = instruction->flags & VM_SIGNED && (int64_t)x < 0;
    b = b_negative ? -b : b;
    x = x_negative ? -x : x;
    if (instruction->operation == VM_REMAINDER)
        return b_negative ? -(b % x) : b % x;
    return b_negative != x_negative ? -(b / x) : b / x;
}

VM_INLINE bool vm_read_padded(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                              uint64_t length, uint64_t address)
{
    const uint64_t most = host_limits(host).read;
    uint8_t *to = vm_at(vm, host, instruction->offset);
    if (length < instruction->size || instruction->operation == VM_READ_STRING)
        host_copy(host, to, instruction->size, most, 0);
    length = length < instruction->size ? length : instruction->size;
    if (instruction->operation == VM_READ_STRING && !length)
        *vm_register(vm, instruction->a) = 0;
    if (!length)
        return true;
    if (instruction->operation == VM_READ)
        return vm_in_kernel(instruction, address) ? host_read_kernel(host, to, length, most, address)
                                                  : host_read(host, to, length, most, address);
    long copied = vm_in_kernel(instruction, address)
                      ? host_read_kernel_string(host, to, length, most, address)
                      : host_read_string(host, to, length, most, address);
    *vm_register(vm, instruction->a) = copied > 0 ? (uint64_t)copied - 1 : 0;
    return copied > 0;
}

VM_INLINE bool vm_tally(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                        const void *key, uint64_t amount)
{
    if (host_limits(host).value < sizeof(struct vm_tally))
        return false;
    struct vm_tally *tally = host_map_find(host, key);
    if (!tally) {
        host_map_put(host, key, vm_at(vm, host, instruction->count), false);
        tally = host_map_find(host, key);
        if (!tally)
            return false;
    }
    __sync_fetch_and_add(&tally->count, 1);
    if (amount)
        __sync_fetch_and_add(&tally->total, amount);
    if (!(instruction->flags & VM_KEEPS_LARGEST))
        return true;
    uint64_t largest = tally->largest;
    for (int i = 0; i < VM_LARGEST_ATTEMPTS && largest < amount; i++) {
        uint64_t seen = __sync_val_compare_and_swap(&tally->largest, largest, amount);
        largest = seen == largest ? amount : seen;
    }
    return true;
}

VM_INLINE bool vm_use_map(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction)
{
    if (!host_limits(host).key)
        return false;
    uint8_t *key = vm_at(vm, host, instruction->offset);
    VM_WORD(key) = instruction->tag | *vm_register(vm, instruction->b) << 32;
    if (instruction->operation == VM_MAP_TALLY)
        return vm_tally(vm, host, instruction, key, *vm_register(vm, instruction->c));
    if (instruction->operation == VM_MAP_STORE)
        return host_map_put(host, key, vm_at(vm, host, instruction->count), true);
    if (instruction->operation == VM_MAP_DELETE) {
        host_map_delete(host, key);
        return true;
    }
    const void *value = host_map_find(host, key);
    host_copy(host, vm_at(vm, host, instruction->count), instruction->size, host_limits(host).value, value);
    return value != 0;
}

/* Runs one of the instructions from VM_DIVIDE on. False if it is to go to its target. */
VM_INLINE bool vm_step_script(struct vm *vm, struct vm_host *host, const struct vm_instruction *instruction,
                              uint64_t x)
{
    uint64_t *a = vm_register(vm, instruction->a), b = *vm_register(vm, instruction->b);
    const uint64_t most = host_limits(host).read;
    switch (instruction->operation) {
    case VM_DIVIDE:
    case VM_REMAINDER:
        VM_ONLY_IF_USED(VM_BIT(VM_DIVIDE) | VM_BIT(VM_REMAINDER));
        if (x)
            *a = vm_divide(instruction, b, x);
        return x != 0;
    case VM_LESS:
        *a = instruction->flags & VM_SIGNED ? (int64_t)b < (int64_t)x : b < x;
        return true;
    case VM_BUCKET:
        VM_ONLY_IF_USED(VM_BIT(VM_BUCKET));
        *a = (int64_t)x < 0 ? 0 : 1 + vm_bucket(x, instruction->size & 7);
        return true;
    case VM_BUILTIN:
        VM_ONLY_IF_USED(VM_BIT(VM_BUILTIN));
        *a = instruction->offset == VM_BUILTIN_RECORD_SIZE ? vm->used
                                                           : host_builtin(host, instruction->offset);
        return true;
    case VM_COMMAND:
        host_command_name(host, vm_at(vm, host, instruction->offset));
        return true;
    case VM_USER_REGISTERS:
        VM_ONLY_IF_USED(VM_BIT(VM_USER_REGISTERS));
        return host_user_registers(host, vm_at(vm, host, instruction->offset));
    case VM_KERNEL_STACK:
        VM_ONLY_IF_USED(VM_BIT(VM_KERNEL_STACK));
        host_kernel_stack(host, vm_at(vm, host, instruction->offset), instruction->size, most);
        return true;
    case VM_LOAD_KERNEL: {
        VM_ONLY_IF_USED(VM_BIT(VM_LOAD_KERNEL));
        uint64_t word = 0;
        bool read = (int64_t)x < 0 ? host_read_kernel(host, &word, instruction->size, sizeof word, x)
                                   : host_read(host, &word, instruction->size, sizeof word, x);
        *a = word;
        return read;
    }
    case VM_READ:
    case VM_READ_STRING:
        VM_ONLY_IF_USED(VM_BIT(VM_READ) | VM_BIT(VM_READ_STRING));
        return vm_read_padded(vm, host, instruction, b, x);
    case VM_GET_AT:
        *a = VM_WORD(vm_at(vm, host, (uint32_t)x));
        return true;
    case VM_MOVE:
        VM_ONLY_IF_USED(VM_BIT(VM_MOVE));
        host_copy(host, vm_at(vm, host, instruction->offset), instruction->size, most,
                  instruction->count ? vm_at(vm, host, instruction->count) : 0);
        return true;
    case VM_COUNT:
        host_count(host, instruction->offset);
        return false;
    case VM_MAP_LOAD ... VM_MAP_TALLY:
        return vm_use_map(vm, host, instruction);
    case VM_STASH:
    case VM_UNSTASH: {
        VM_ONLY_IF_USED(VM_BIT(VM_STASH) | VM_BIT(VM_UNSTASH));
        if (!host_limits(host).stash)
            return false;
        struct vm_mark_key key = vm_mark_key(vm, host, (uint32_t)x);
        uint8_t *bytes = vm_at(vm, host, instruction->offset + (uint32_t)b);
        return instruction->operation == VM_STASH ? host_stash(host, &key, bytes)
                                                  : host_unstash(host, &key, bytes);
    }
    case VM_RESUME:
        vm->used = (uint32_t)x;
        return true;
    default:
        host_count_loss(host);
        return true;
    }
}
