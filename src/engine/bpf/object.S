/* The compiled BPF program, as data. */
    .section .rodata
    .balign 8
    .globl bpf_machine_start, bpf_machine_end
    .hidden bpf_machine_start, bpf_machine_end
bpf_machine_start:
    .incbin "machine.bpf.o"
bpf_machine_end:
    .section .note.GNU-stack, "", @progbits
