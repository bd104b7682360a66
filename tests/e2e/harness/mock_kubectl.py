"""Stands in for kubectl. It answers from cluster.json beside it, and `exec` runs the real agent here."""

import json
import os
import sys
from pathlib import Path

FOLDER = Path(os.environ["MOCK_CLUSTER"])


def refuse(message):
    sys.exit(message)


def take(words, flag, default=None):
    if flag not in words:
        return default
    at = words.index(flag)
    return words.pop(at) and words.pop(at)


def has_labels(item, selector):
    labels = item["metadata"].get("labels", {})
    wanted = selector.replace(" in (", "=").replace(")", "").split(",")
    return all(labels.get(key) == value for key, _, value in (term.partition("=") for term in wanted))


def get(cluster, words):
    namespace, selector = take(words, "-n", "default"), take(words, "-l")
    assert take(words, "-o") == "json"
    kinds, *name = words[0].split("/") + words[1:]
    kinds = [{"deploy": "deployment"}.get(kind, kind.rstrip("s")) for kind in kinds.split(",")]
    items = [item for item in cluster["objects"] if item["kind"].lower() in kinds]
    items = [item for item in items if item["metadata"]["namespace"] == namespace]
    if selector:
        return {"kind": "List", "items": [item for item in items if has_labels(item, selector)]}
    named = [item for item in items if item["metadata"]["name"] == name[0]]
    return named[0] if named else refuse(f'Error from server (NotFound): {kinds[0]}s "{name[0]}" not found')


def execute(cluster, words):
    split = words.index("--")
    agent, (program, *arguments) = words[split - 1], words[split + 1 :]
    quirks = cluster["quirks"].get(agent, {})
    assert program == "glim" and take(words, "-n") == "glim-system"
    if "refusal" in quirks:
        refuse(quirks["refusal"])
    if "plugin_version" in quirks:
        arguments[arguments.index("--plugin-version") + 1] = quirks["plugin_version"]
    (FOLDER / f"{agent}.pid").write_text(str(os.getpid()))
    os.chdir("/")
    environment = {"GLIM_RUN_DIR": str(FOLDER / "run"), "TMPDIR": str(FOLDER), **quirks.get("env", {})}
    os.execve(cluster["glim"], ["glim", *arguments], {**os.environ, **environment})


def main(words):
    with open(FOLDER / "calls", "a") as calls:
        calls.write(json.dumps(words) + "\n")
    cluster = json.loads((FOLDER / "cluster.json").read_text())
    take(words, "--context")
    take(words, "--kubeconfig")
    verb = words.pop(0)
    if verb == "get":
        print(json.dumps(get(cluster, words), indent=4))
    elif verb == "exec":
        execute(cluster, words)
    elif verb == "apply":
        (FOLDER / "applied.yaml").write_text(sys.stdin.read())
    else:
        assert verb == "delete"
        print('namespace "glim-system" deleted')


if __name__ == "__main__":
    main(sys.argv[1:])
