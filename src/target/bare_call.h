/* A system call that does not pass through the C library. A failure is a negative errno. */
#pragma once

static inline __attribute__((always_inline)) long bare_call(long number, long a, long b, long c, long d)
{
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
}
