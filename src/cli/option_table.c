#include "cli/option_table.h"

enum {
    MOST_BUFFER = 32000
};

// clang-format off
static const struct option options[] = {
    {"--pid", 'p', FOR_TARGETED | NOT_IN_CLUSTER, PIDS, 0, "PID[,PID]", "these running processes, with all their threads", 0, 0},
    {"--children", 0, FOR_PROBING | FOR_LIST | FOR_PROFILE | NOT_IN_CLUSTER, FLAG, FIELD(target.children), NULL, "with -p: also their descendants, now or later", 0, 0},
    {"--children", 'f', FOR_SYSCALLS | FOR_FLIGHT | NOT_IN_CLUSTER, FLAG, FIELD(follows_forks), NULL, "with -p: also their descendants, now or later", 0, 0},
    {"--exe", 0, FOR_TARGETED | NOT_IN_CLUSTER, TEXT, FIELD(target.executable), "PATH", "all that run this file, now or later", 0, 0},
    {"--cgroup", 0, FOR_TARGETED | NOT_IN_CLUSTER, TEXT, FIELD(target.cgroup), "PATH", "all in this cgroup and below it, now or later", 0, 0},
    {"--unit", 0, FOR_TARGETED | NOT_IN_CLUSTER, TEXT, FIELD(target.unit), "NAME", "the same for a systemd unit", 0, 0},
    {"--container", 0, FOR_TARGETED | NOT_IN_CLUSTER, TEXT, FIELD(target.container), "ID", "the same for a container, by its id or the start of that", 0, 0},
    {"--pod", 0, FOR_TARGETED | NOT_IN_CLUSTER, TEXT, FIELD(target.pod), "UID", "the same for a Kubernetes pod on this node, by its uid", 0, 0},
    {"--all", 0, FOR_TARGETED | NOT_IN_CLUSTER, FLAG, FIELD(target.everything), NULL, "every process on the machine", 0, 0},
    {"--command", 'c', FOR_ASK | NOT_IN_CLUSTER, TEXT, FIELD(launch), "COMMAND", "launch this, split at spaces; the same as -- COMMAND", 0, 0},
    {"--script", 'e', FOR_ASK, TEXT, FIELD(script), "SCRIPT", "the script itself, instead of a file", 0, 0},
    {"--list", 'l', FOR_ASK, FLAG, FIELD(list), NULL, "list the probes that fit a pattern", 0, 0},
    {"--verbose", 'v', FOR_ASK, FLAG, FIELD(verbose), NULL, "with -l: also their arguments", 0, 0},
    {"--quiet", 'q', FOR_TRACE | FOR_PEEK | FOR_ASK | FOR_SYSCALLS | FOR_PROFILE | FOR_BENCH, FLAG, FIELD(quiet), NULL, "print only results, and what went wrong", 0, 0},
    {"--format", 'f', FOR_ASK | NOT_IN_CLUSTER, TEXT, FIELD(format), "text|json", "as bpftrace prints it", 0, 0},
    {"--at", 0, FOR_PEEK, TEXT, FIELD(at), "FUNCTION", "sample at its entry, one call in each period", 0, 0},
    {"--every", 0, FOR_PEEK, DURATION, FIELD(every), "TIME", "keep sampling with this period (with --at, default 1s)", 0, 0},
    {"--entry", 0, FOR_TRACE, FLAG, FIELD(entry), NULL, "entries only, the cheapest form", 0, 0},
    {"--show", 0, FOR_TRACE, TEXTS, FIELD(shown), "EXPR", "show this instead of every argument; repeatable", 0, 0},
    {"--if", 0, FOR_TRACE, TEXT, FIELD(condition), "EXPR", "only the calls for which this holds", 0, 0},
    {"--slower", 0, FOR_TRACE | FOR_SYSCALLS, DURATION, FIELD(slower), "TIME", "only the calls that take this long", 0, 0},
    {"--errors", 0, FOR_TRACE, FLAG, FIELD(errors), NULL, "only an error, Err, negative C result, panic or throw", 0, 0},
    {"--hist", 0, FOR_TRACE, FLAG, FIELD(histogram), NULL, "no events: counts, percentiles and a latency histogram", 0, 0},
    {"--by", 0, FOR_TRACE, TEXT, FIELD(by), "EXPR", "the same, for each value of this", 0, 0},
    {"--stack", 0, FOR_TRACE | FOR_SYSCALLS, FLAG, FIELD(stack), NULL, "with the call stack", 0, 0},
    {"--follow-calls", 0, FOR_TRACE, LIMIT, FIELD(follow_calls), "N", "also what it calls, N levels down", 0, 16},
    {"--syscalls", 0, FOR_TRACE, FLAG, FIELD(syscalls), NULL, "also the system calls, inside the tree", 0, 0},
    {"--expr", 'e', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, TEXTS, FIELD(expressions), "trace=SET", "only these system calls: names, %classes, /regex; ! for all but", 0, 0},
    {"--trace", 0, FOR_SYSCALLS | FOR_FLIGHT, TEXTS, FIELD(traced), "SET", "the same as -e trace=SET", 0, 0},
    {"--decode-fds", 'y', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, FLAG, FIELD(descriptor_names), NULL, "show what each descriptor stands for", 0, 0},
    {"--string-limit", 's', FOR_TRACE | FOR_SYSCALLS | FOR_FLIGHT, LIMIT, FIELD(string_size), "N", "bytes of a system call's buffer (default 32)", 0, MOST_BUFFER},
    {"--summary-only", 'c', FOR_SYSCALLS, FLAG, FIELD(only_counts), NULL, "no lines: calls, errors and time for each system call", 0, 0},
    {"--failed-only", 'Z', FOR_SYSCALLS, FLAG, FIELD(only_failures), NULL, "only the calls that fail", 0, 0},
    {"--successful-only", 'z', FOR_SYSCALLS, FLAG, FIELD(only_successes), NULL, "only the calls that succeed", 0, 0},
    {"--syscall-times", 'T', FOR_SYSCALLS | FOR_REPORT | STAYS_HERE, FLAG, FIELD(style.durations), NULL, "show how long each call took", 0, 0},
    {"--timestamps", 't', FOR_SYSCALLS | FOR_REPORT | STAYS_HERE, TALLY, FIELD(style.clock), NULL, "show the time; -tt with microseconds, -ttt since 1970", 0, 0},
    {"--size", 0, FOR_FLIGHT, SIZE, FIELD(ring_size), "BYTES", "of each ring, rounded up to a power of two (default 4M; 1M for a pod)", 0, 0},
    {"--rings", 0, FOR_FLIGHT | NOT_IN_CLUSTER, LIMIT, FIELD(rings), "N", "how many; each cgroup or pid gets one while they last", 1, 1024},
    {"--dump-dir", 0, FOR_FLIGHT | NOT_IN_CLUSTER, TEXT, FIELD(dump_folder), "DIR", "where to dump when a process fails", 0, 0},
    {"--dump-dir-size", 0, FOR_FLIGHT | NOT_IN_CLUSTER, SIZE, FIELD(folder_size), "BYTES", "the oldest dumps there go beyond this (default 256M)", 0, 0},
    {"--last", 0, FOR_FLIGHT, DURATION, FIELD(last), "TIME", "dump only the latest calls: 30s", 0, 0},
    {"--name", 0, FOR_FLIGHT | NOT_IN_CLUSTER, TEXT, FIELD(name), "NAME", "of the recorder, to use in place of its target", 0, 0},
    {"--frequency", 'F', FOR_PROFILE, LIMIT, FIELD(frequency), "HZ", "samples for each second on a CPU (default 99)", 1, 10000},
    {"--off-cpu", 0, FOR_PROFILE, FLAG, FIELD(off_cpu), NULL, "where threads wait, and for how long", 0, 0},
    {"--runs", 0, FOR_BENCH, LIMIT, FIELD(runs), "N", "how often to run the command (default 5)", 1, 100000},
    {"--warmup", 0, FOR_BENCH, LIMIT, FIELD(warm_ups), "N", "runs before those, which are not measured", 0, 100000},
    {"--show-output", 0, FOR_BENCH, FLAG, FIELD(shows_output), NULL, "pass on what the command prints", 0, 0},
    {"--format", 0, FOR_REPORT, TEXT, FIELD(format), "FORMAT", "text (the default), html, folded, pprof, perfetto or json", 0, 0},
    {"--compare", 0, FOR_REPORT, FLAG, FIELD(compares), NULL, "what changed from the first of two runs to the second", 0, 0},
    {"--top", 0, FOR_PROFILE | FOR_REPORT | STAYS_HERE, LIMIT, FIELD(top), "N", "how many functions of a profile to list (default 25)", 1, 100000},
    {"--duration", 'd', FOR_LIVE | FOR_FLIGHT, DURATION, FIELD(duration), "TIME", "stop after this long: 500ms, 10s, 2m", 0, 0},
    {"--count", 'n', FOR_LIVE, COUNT, FIELD(count), "N", "stop after N events", 0, 0},
    {"--budget", 0, FOR_LIVE, SHARE, FIELD(budget), "PERCENT|off", "of one core, for probes (default 10%; off when launching)", 0, 0},
    {"--max-depth", 0, FOR_PROBING, LIMIT, FIELD(limits.depth), "N", "pointers to follow from a value (default 3)", 0, MOST_DEPTH},
    {"--max-string", 0, FOR_PROBING, LIMIT, FIELD(limits.string), "N", "bytes of a string (default 256)", 0, MOST_STRING},
    {"--max-items", 0, FOR_PROBING, LIMIT, FIELD(limits.items), "N", "elements of an array, slice or map (default 16)", 0, MOST_ITEMS},
    {"--debug-file", 0, FOR_LIVE | FOR_LIST, PATHS, FIELD(target.debug_files), "FILE", "debug data that is kept outside the program; repeatable", 0, 0},
    {"--debug-dir", 0, FOR_LIVE | FOR_LIST | NOT_IN_CLUSTER, PATHS, FIELD(target.debug_folders), "DIR", "also look for debug data there; repeatable", 0, 0},
    {"--engine", 0, FOR_WATCHING | NOT_IN_CLUSTER, TEXT, FIELD(engine), "bpf|ptrace", "ptrace needs no privilege, but stops the target at each hit", 0, 0},
    {"--every", 0, FOR_TRACE | FOR_ASK, DURATION, FIELD(snapshot_period), "TIME", "with --json: also save the maps this often, for heatmaps", 0, 0},
    {"--every", 0, FOR_BENCH, DURATION, FIELD(every), "TIME", "the period of the timeline (default 100ms)", 0, 0},
    {"--json", 0, FOR_TARGETED | FOR_STATUS | FOR_BENCH | FOR_REPORT | STAYS_HERE, FLAG, FIELD(json), NULL, "JSON Lines instead of text", 0, 0},
    {"--output", 'o', FOR_TARGETED | FOR_STATUS | FOR_APPLY | FOR_REPORT | FOR_BENCH | STAYS_HERE, TEXT, FIELD(output), "FILE", "write there, readable by its owner alone", 0, 0},
    {"--web", 0, FOR_LIVE | STAYS_HERE, TEXT, FIELD(web), "[ADDR:]PORT", "also show it live in a browser, and serve /metrics", 0, 0},
    {"--web-token-file", 0, FOR_LIVE | STAYS_HERE, TEXT, FIELD(token_file), "FILE", "a fixed token for --web; GLIM_WEB_TOKEN gives one too", 0, 0},
    {"--max-series", 0, FOR_LIVE | STAYS_HERE, LIMIT, FIELD(series_limit), "N", "keys of each map in /metrics (default 200)", 1, 100000},
    {"--explain", 0, FOR_LIVE, FLAG, FIELD(explain), NULL, "attach nothing; show the probe sites, their code and cost", 0, 0},
    {"--dry-run", 0, FOR_APPLY, FLAG, FIELD(dry_run), NULL, "print the manifest; it needs no cluster", 0, 0},
    {"--image", 0, FOR_APPLY, TEXT, FIELD(image), "REF", "of the agents (default glim:" GLIM_VERSION ")", 0, 0},
    {"--ttl", 0, FOR_APPLY, TEXT, FIELD(lifetime), "TIME|off", "after which the agents refuse work (default 2h)", 0, 0},
    {"--flight", 0, FOR_APPLY, FLAG, FIELD(keeps_flight), NULL, "keep the flight recorder on for the pods", 0, 0},
    {"--previous", 0, FOR_POD_FLIGHT | STAYS_HERE, FLAG, FIELD(only_previous), NULL, "dump only the container that ended last", 0, 0},
    {"--namespace", 'n', FOR_PODS | STAYS_HERE, TEXT, FIELD(namespace), "NAME", "of the pods (default: the context's)", 0, 0},
    {"--selector", 'l', FOR_PODS | STAYS_HERE, TEXT, FIELD(selector), "LABELS", "the pods with these labels: app=web,tier!=cache", 0, 0},
    {"--container", 'c', FOR_PODS | STAYS_HERE, TEXT, FIELD(container), "NAME", "in pods that have several", 0, 0},
    {"--context", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "NAME", "as for kubectl", 0, 0},
    {"--kubeconfig", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "FILE", "as for kubectl", 0, 0},
    {"--cluster", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "NAME", "as for kubectl", 0, 0},
    {"--user", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "NAME", "as for kubectl", 0, 0},
    {"--as", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "USER", "as for kubectl", 0, 0},
    {"--as-group", 0, FOR_CLUSTER | STAYS_HERE, OF_KUBECTL, 0, "GROUP", "as for kubectl", 0, 0},
    {"--plugin-version", 0, FOR_AGENT, TEXT, FIELD(plugin_version), "VERSION", "refuse to work unless it is the agent's own", 0, 0},
    {"--file", 0, FOR_AGENT, TEXTS, FIELD(sent_files), "SIZE:NAME", "take this file from standard input first; repeatable", 0, 0},
    {"--record", 0, FOR_AGENT, TEXTS, FIELD(recorded_pods), "NAMESPACE/PODS", "keep a flight recorder on these pods; repeatable", 0, 0},
    {"--container", 0, FOR_AGENT, TEXT, FIELD(container), "ID", "at whose root the shell starts", 0, 0},
    {"--help", 'h', NOT_IN_CLUSTER - 1, FLAG, FIELD(help), NULL, "show this help", 0, 0},
};
// clang-format on

const struct option *option_next(const struct command *command, const struct option *previous)
{
    for (const struct option *option = previous ? previous + 1 : options;
         option < options + COUNT_OF(options); option++)
        if (option->commands & command->bit &&
            !(option->commands & NOT_IN_CLUSTER && command->bit & FOR_CLUSTER))
            return option;
    return NULL;
}

char option_letter(const struct command *command, const struct option *option)
{
    for (const struct option *earlier = option_next(command, NULL); earlier != option;
         earlier = option_next(command, earlier))
        if (earlier->letter == option->letter)
            return 0;
    return option->letter;
}
