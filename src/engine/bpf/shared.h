/* What the BPF program and its loader both see. */
#pragma once

#include "vm/bytecode.h"

/* Constant once loaded, so the verifier knows them. */
struct bpf_settings {
    struct vm_limits limits;
    uint32_t slots;
    uint32_t watermark;     /* the bytes in the ring at which the reader is woken */
    uint32_t pid_namespace; /* the inode of glim's own, or 0 if that is the first one */
};

struct bpf_status {
    uint64_t lost;
    uint32_t recording;
    uint32_t pid_level; /* how deep glim's pid namespace is, once the program has found out */
};

/* A slot starts with a word that says whether it is in use. The machine's state follows. */
enum {
    BPF_SLOT_HEADER = 8
};
