/* What the interpreter needs from whatever runs it. The file that includes machine.h defines these. */
#pragma once

#include "vm/state.h"

#define VM_INLINE static inline __attribute__((always_inline))

struct vm_host;

VM_INLINE struct vm_limits host_limits(const struct vm_host *host);
VM_INLINE const struct vm_instruction *host_fetch(struct vm_host *host, uint32_t pc);
/* These two clamp `size` to `most`. */
VM_INLINE bool host_read(struct vm_host *host, void *to, uint64_t size, uint64_t most, uint64_t address);
/* Copies at most `size` bytes, the last a NUL, and returns how many; or a negative number. What follows the
 * NUL is left alone, or zeroed. */
VM_INLINE long host_read_string(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                uint64_t address);
VM_INLINE uint64_t host_thread_pointer(struct vm_host *host);
/* Differs between any two live threads; the process is in the upper half. */
VM_INLINE uint64_t host_thread(struct vm_host *host);
VM_INLINE void host_mark(struct vm_host *host, const struct vm_mark_key *key, uint64_t value);
VM_INLINE bool host_take(struct vm_host *host, const struct vm_mark_key *key, uint64_t *value);
/* False if only the instructions before VM_DIVIDE occur. */
VM_INLINE bool host_runs_scripts(const struct vm_host *host);
/* False if the code has none of these operations. The verifier then skips theirs, and its time is most of
 * start-up. */
VM_INLINE bool host_uses(const struct vm_host *host, uint64_t operations);
#define VM_ONLY_IF_USED(operations)   \
    if (!host_uses(host, operations)) \
    return false
/* Fills in the time and the thread. */
VM_INLINE void host_stamp(struct vm_host *host, struct vm_record *record);
VM_INLINE bool host_send(struct vm_host *host, void *record, uint32_t size);
VM_INLINE uint64_t host_lost(struct vm_host *host);
VM_INLINE void host_count_loss(struct vm_host *host);

/* Only scripts and filters use the rest. */
VM_INLINE bool host_read_kernel(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                uint64_t address);
VM_INLINE long host_read_kernel_string(struct vm_host *host, void *to, uint64_t size, uint64_t most,
                                       uint64_t address);
/* Copies within the machine's own memory or from a map's value; without `from`, zeroes. */
VM_INLINE void host_copy(struct vm_host *host, void *to, uint64_t size, uint64_t most, const void *from);
VM_INLINE uint64_t host_builtin(struct vm_host *host, uint32_t which);
VM_INLINE void host_command_name(struct vm_host *host, void *to);
/* The registers with which the thread left user space, REG_COUNT words. False for a thread of the kernel's
 * own. */
VM_INLINE bool host_user_registers(struct vm_host *host, void *to);
/* Return addresses, then zeros. */
VM_INLINE void host_kernel_stack(struct vm_host *host, void *to, uint64_t size, uint64_t most);
VM_INLINE void host_count(struct vm_host *host, uint32_t counter);
/* One hash table holds all of a script's maps. Keys have limits.key bytes, and values limits.value. */
VM_INLINE void *host_map_find(struct vm_host *host, const void *key);
VM_INLINE bool host_map_put(struct vm_host *host, const void *key, const void *value, bool replace);
VM_INLINE void host_map_delete(struct vm_host *host, const void *key);
/* Another keeps limits.stash bytes from a call's entry to its end. Nothing is ever evicted from it. */
VM_INLINE bool host_stash(struct vm_host *host, const struct vm_mark_key *key, const void *bytes);
VM_INLINE bool host_unstash(struct vm_host *host, const struct vm_mark_key *key, void *to);
