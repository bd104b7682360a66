#include "cli/plugin.h"
#include "cli/programs.h"

#define ON_PODS (FOR_CLUSTER | FOR_PODS)

/* One of glim's own, with pods for its target. */
static struct command on_pods(const struct command *local, const char *usage, const char *examples)
{
    return (struct command){local->name, local->question,      usage,         local->description,
                            examples,    local->bit | ON_PODS, plugin_observe};
}

struct program program_plugin(void)
{
    const struct command commands[] = {
        {"apply", "Start an agent on each node", "kubectl glim apply [OPTION]... [--flight [PODS]]",
         "Applies a DaemonSet and a Role in namespace " AGENT_NAMESPACE
         ", and waits for the agents. They do nothing until\n"
         "they are asked. With --flight they record the system calls of the pods, or of all in the "
         "namespace,\n"
         "and of those that replace them.",
         "  kubectl glim apply --image REGISTRY/glim:" GLIM_VERSION "\n"
         "  kubectl glim -n shop apply --ttl 24h --flight deploy/web\n"
         "  kubectl glim apply --dry-run >glim.yaml\n",
         ON_PODS | FOR_APPLY, plugin_apply},
        {"status", "Which nodes have an agent, and until when?", "kubectl glim status [OPTION]...",
         "Lists the agents, with their states, images and the times at which they expire.",
         "  kubectl glim status\n", FOR_CLUSTER | FOR_STATUS, plugin_status},
        {"delete", "Remove the agents, and all that they hold", "kubectl glim delete [OPTION]...",
         "Deletes namespace " AGENT_NAMESPACE
         ". Every probe and recording goes with it; nothing stays on the nodes.",
         "  kubectl glim delete\n", FOR_CLUSTER, plugin_delete},
        on_pods(command_list(), "kubectl glim list [OPTION]... PODS [PATTERN]...",
                "  kubectl glim list deploy/web 'main.*'\n"),
        on_pods(command_trace(), "kubectl glim trace [OPTION]... PODS PROBE...",
                "  kubectl glim -n shop trace deploy/web --hist -d 30s main.serve\n"
                "  kubectl glim -l app=web trace --errors --debug-file server.debug main.lookup\n"),
        on_pods(command_ask(), "kubectl glim ask [OPTION]... PODS (-e SCRIPT | FILE) [PARAMETER]...",
                "  kubectl glim ask deploy/web -e 'uprobe:main.price { @[args.user] = count(); }'\n"
                "  kubectl glim -l app=web ask --web 8080 latency.bt\n"),
        on_pods(command_peek(), "kubectl glim peek [OPTION]... PODS EXPRESSION...",
                "  kubectl glim peek deploy/web main.config\n"),
        on_pods(command_syscalls(), "kubectl glim syscalls [OPTION]... PODS",
                "  kubectl glim -c nginx syscalls web-0 -e trace=%file -Z\n"),
        on_pods(command_profile(), "kubectl glim profile [OPTION]... PODS",
                "  kubectl glim profile deploy/web -d 30s --json -o cpu.jsonl\n"),
        {"flight", command_flight()->question, "kubectl glim flight start|status|dump|stop [OPTION]... PODS",
         "Works on the flight recorders of pods; `apply --flight` also starts them, for later pods too.\n"
         "dump shows the last system calls of the present container, and of the one that ended before it.\n"
         "With -o or --json it saves them as a run, for `glim report`.",
         "  kubectl glim flight start deploy/web\n"
         "  kubectl glim flight dump --previous --last 5s web-5d78c9869d-x2x7k\n",
         ON_PODS | FOR_FLIGHT | FOR_POD_FLIGHT, plugin_flight},
        {"exec", "A shell beside a pod, at its container's root",
         "kubectl glim exec [OPTION]... PODS [-- COMMAND...]",
         "Starts a shell, or the command, in the agent on the pod's node. Its working directory is the "
         "container's\n"
         "root, and $GLIM_CONTAINER and $GLIM_PID name the container. Of several pods it takes the first.",
         "  kubectl glim exec deploy/web\n"
         "  kubectl glim exec web-0 -- cat etc/hosts\n",
         ON_PODS, plugin_exec},
    };
    struct program plugin = {
        "kubectl glim",
        "kubectl-glim",
        "kubectl glim asks the pods of a Kubernetes cluster what glim asks one machine's processes,\nand "
        "merges the answers.",
        "kubectl glim [-n NAMESPACE] [-l LABELS] [-c CONTAINER] [--context NAME] COMMAND [OPTION]...",
        "  kubectl glim apply --image REGISTRY/glim:" GLIM_VERSION "\n"
        "  kubectl glim -n shop trace deploy/web --hist -d 30s main.serve\n"
        "  kubectl glim -l app=web profile --web 8080\n"
        "  kubectl glim flight dump web-5d78c9869d-x2x7k\n"
        "  kubectl glim delete\n",
        .count = COUNT_OF(commands)};
    memcpy(plugin.commands, commands, sizeof commands);
    return plugin;
}
