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

struct program program_plugin(void)
{
    return (struct program){
        "kubectl glim",
        "kubectl-glim",
        "kubectl glim asks the pods of a Kubernetes cluster what glim asks one machine's processes,\nand "
        "merges the answers.",
        "kubectl glim [-n NAMESPACE] [-l LABELS] [-c CONTAINER] [--context NAME] COMMAND [OPTION]...",
        "  kubectl glim apply --image REF\n"
        "  kubectl glim -n shop trace deploy/web --hist -d 30s main.serve\n"
        "  kubectl glim -l app=web profile --web 8080\n"
        "  kubectl glim flight dump web-5d78c9869d-x2x7k\n"
        "  kubectl glim delete\n",
        .count = 0};
}
