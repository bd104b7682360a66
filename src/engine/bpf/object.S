/* The compiled BPF programs, as gzip files. */
    .macro embed name, file
    .globl \name\()_start, \name\()_end
    .hidden \name\()_start, \name\()_end
\name\()_start:
    .incbin "\file"
\name\()_end:
    .endm

    .section .rodata
    embed bpf_machine, machine.bpf.o.gz
    embed bpf_syscalls, syscalls.bpf.o.gz
    .section .note.GNU-stack, "", @progbits
