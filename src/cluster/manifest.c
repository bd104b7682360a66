#include "cluster/manifest.h"

#include "base/clock.h"
#include "base/escape.h"
#include "cluster/agents.h"

#include <time.h>

#define LABELS(indent) indent "labels:\n" indent "  " AGENT_LABEL ": glim\n"

static const char opening[] =
    "apiVersion: v1\n"
    "kind: Namespace\n"
    "metadata:\n"
    "  name: " AGENT_NAMESPACE "\n" LABELS(
        "  ") "    pod-security.kubernetes.io/enforce: privileged\n"
              "---\n"
              "# Whoever may exec into an agent can read and change every process on its node: bind this as "
              "you would grant root.\n"
              "#   kubectl create rolebinding NAME -n " AGENT_NAMESPACE " --role " AGENT_ROLE " --user USER\n"
              "apiVersion: rbac.authorization.k8s.io/v1\n"
              "kind: Role\n"
              "metadata:\n"
              "  name: " AGENT_ROLE "\n"
              "  namespace: " AGENT_NAMESPACE "\n" LABELS(
                  "  ") "rules:\n"
                        "  - apiGroups: [\"\"]\n"
                        "    resources: [pods]\n"
                        "    verbs: [get, list]\n"
                        "  - apiGroups: [\"\"]\n"
                        "    resources: [pods/exec]\n"
                        "    verbs: [create, get]\n"
                        "---\n"
                        "apiVersion: apps/v1\n"
                        "kind: DaemonSet\n"
                        "metadata:\n"
                        "  name: glim\n"
                        "  namespace: " AGENT_NAMESPACE "\n" LABELS(
                            "  ") "spec:\n"
                                  "  selector:\n"
                                  "    matchLabels:\n"
                                  "      " AGENT_LABEL ": glim\n"
                                  "  updateStrategy:\n"
                                  "    rollingUpdate:\n"
                                  "      maxUnavailable: 100%\n"
                                  "  template:\n"
                                  "    metadata:\n" LABELS(
                                      "      ") "        app.kubernetes.io/version: \"" GLIM_VERSION "\"\n"
                                                "    spec:\n"
                                                "      hostPID: true\n"
                                                "      automountServiceAccountToken: false\n"
                                                "      enableServiceLinks: false\n"
                                                "      terminationGracePeriodSeconds: 10\n"
                                                "      nodeSelector:\n"
                                                "        kubernetes.io/os: linux\n"
                                                "        kubernetes.io/arch: amd64\n"
                                                "      tolerations:\n"
                                                "        - operator: Exists\n"
                                                "      containers:\n"
                                                "        - name: glim\n"
                                                "          imagePullPolicy: IfNotPresent\n"
                                                "          resources:\n"
                                                "            requests:\n"
                                                "              cpu: 10m\n"
                                                "              memory: 32Mi\n"
                                                "            limits:\n"
                                                "              cpu: \"1\"\n"
                                                "              memory: 1Gi\n"
                                                "          securityContext:\n"
                                                "            runAsUser: 0\n"
                                                "            privileged: false\n"
                                                "            allowPrivilegeEscalation: false\n"
                                                "            readOnlyRootFilesystem: true\n"
                                                "            capabilities:\n"
                                                "              drop: [ALL]\n"
                                                "              add:\n"
                                                "                - SYS_ADMIN # BPF, uprobes and perf events\n"
                                                "                - SYS_PTRACE # the memory, mappings and "
                                                "roots of other processes\n"
                                                "                - DAC_READ_SEARCH # their files, whoever "
                                                "owns them\n"
                                                "                - SYSLOG # the names of the kernel's "
                                                "functions\n"
                                                "            # The usual profiles keep a container from "
                                                "looking at any other.\n"
                                                "            appArmorProfile:\n"
                                                "              type: Unconfined\n"
                                                "            seLinuxOptions:\n"
                                                "              type: spc_t\n";

struct volume {
    const char *name, *path;
    const char *size; /* NULL if it is the node's own folder */
};

static void write_volumes(struct text *out, const struct manifest *manifest)
{
    static const struct volume volumes[] = {{"run", "/run/glim", "512Mi"},
                                            {"tmp", "/tmp", "4Gi"},
                                            {"cgroups", "/sys/fs/cgroup", NULL},
                                            {"pods", "/var/log/pods", NULL}};
    const struct volume *end = volumes + COUNT_OF(volumes) - !manifest->recorded.count;
    text_add(out, "          volumeMounts:\n");
    for (const struct volume *volume = volumes; volume < end; volume++)
        text_format(out, "            - name: %s\n              mountPath: %s\n%s", volume->name,
                    volume->path, volume->size ? "" : "              readOnly: true\n");
    text_add(out, "      volumes:\n");
    for (const struct volume *volume = volumes; volume < end; volume++)
        text_format(out, "        - name: %s\n          %s:\n            %s: %s\n", volume->name,
                    volume->size ? "emptyDir" : "hostPath", volume->size ? "sizeLimit" : "path",
                    volume->size ? volume->size : volume->path);
}

static void write_environment(struct text *out, uint64_t expires)
{
    const time_t seconds = (time_t)((expires + SECOND - 1) / SECOND);
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    text_add(out, "          env:\n"
                  "            - name: GLIM_NODE\n"
                  "              valueFrom:\n"
                  "                fieldRef:\n"
                  "                  fieldPath: spec.nodeName\n");
    if (expires)
        text_format(out, "            - name: GLIM_EXPIRES\n              value: \"%s\"\n", date);
}

/* A JSON string is one in YAML too. */
void manifest_write(struct text *out, const struct manifest *manifest)
{
    text_add(out, opening);
    text_add(out, "          image: ");
    escape_json_string(out, manifest->image);
    text_add(out, "\n          command: [glim, agent, serve");
    vec_each (pods, &manifest->recorded) {
        text_add(out, ", \"--record\", ");
        escape_json_string(out, *pods);
    }
    text_add(out, "]\n");
    write_environment(out, manifest->expires);
    write_volumes(out, manifest);
}
