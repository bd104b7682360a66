#include "cli/programs.h"

struct program program_glim(void)
{
    struct program glim = {"glim",
                           "glim",
                           "glim asks a running Go, C, C++ or Rust program questions in the words of its "
                           "source,\nwithout stopping it.",
                           "glim COMMAND [OPTION]...",
                           "  glim list -p 1234 'main.*'\n"
                           "  glim trace -p 1234 main.price\n"
                           "  glim trace -p 1234 orders.go:88\n"
                           "  glim trace --container 3f2a --stack libc:getaddrinfo\n"
                           "  glim trace 'parse_*' -- ./server\n"
                           "  glim ask -p 1234 -e 'uprobe:main.price { @[args.user] = count(); }'\n"
                           "  glim peek -p 1234 main.config\n"
                           "  glim syscalls -p 1234 -e trace=%file\n"
                           "  glim profile -p 1234 -d 10s\n",
                           .count = 0};
    const struct command *const commands[] = {command_list(),    command_trace(),    command_ask(),
                                              command_peek(),    command_syscalls(), command_flight(),
                                              command_profile(), command_bench(),    command_report(),
                                              command_doctor(),  command_agent()};
    for (; glim.count < COUNT_OF(commands); glim.count++)
        glim.commands[glim.count] = *commands[glim.count];
    return glim;
}
