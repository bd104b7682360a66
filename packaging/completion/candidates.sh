# shellcheck shell=bash disable=SC2034
# What can come next on a command line. A generated table goes before this, and defines:
#   _glim_commands      sets `commands`: NAME, a tab and its purpose
#   _glim_command NAME  sets `options` (LONG|SHORT|VALUES|HELP), `verbs` and `operands`; '' is before any command
# VALUES and `operands` are words, or a kind such as @files.

# Sets `option` to the long name, and `values`, if the word is an option that takes a value.
_glim_takes_value() {
    local entry short
    for entry in "${options[@]}"; do
        if [[ $entry == "$1|"* || ($1 == -? && $entry == --*"|$1|"*) ]]; then
            option=${entry%%|*} short=${entry#*|}
            values=${short#*|}
            values=${values%%|*}
            [[ -n $values ]]
            return
        fi
    done
    return 1
}

# Adds those of its arguments that start with the current word.
_glim_offer() {
    local candidate
    for candidate; do
        [[ $candidate != "$current"* ]] || candidates+=("$candidate")
    done
}

# Offers what kubectl prints, for the namespace and cluster that the line names.
_glim_offer_from_kubectl() {
    local names
    mapfile -t names < <(kubectl "${kubectl_flags[@]}" --request-timeout=3s "$@" -o name 2>/dev/null)
    names=("${names[@]#pod/}")
    names=("${names[@]#namespace/}")
    _glim_offer "${names[@]/#deployment.apps/deploy}"
}

_glim_offer_values() {
    local names
    case $1 in
    @nothing | '') ;;
    @files | @folders | @commands) delegated=$1 ;;
    @pids)
        names=(/proc/[0-9]*)
        _glim_offer "${names[@]/#\/proc\//${current%"${current##*,}"}}"
        ;;
    @units)
        names=(/sys/fs/cgroup/system.slice/*.service)
        [[ ! -e ${names[0]} ]] || _glim_offer "${names[@]##*/}"
        ;;
    @pods) _glim_offer_from_kubectl get pods,deployments ;;
    @namespaces) _glim_offer_from_kubectl get namespaces ;;
    @contexts) _glim_offer_from_kubectl config get-contexts ;;
    *)
        read -ra names <<<"$1"
        _glim_offer "${names[@]}"
        ;;
    esac
}

# _glim_candidates WORD... CURRENT, with each option apart from its value. Sets `candidates`, in which a tab and a
# description may follow a word, or leaves the shell to find what `delegated` names.
_glim_candidates() {
    local current=${*: -1} command='' commands options verbs operands option values entry kubectl_flags=()
    candidates=() delegated=''
    _glim_command ''
    while (($# > 1)); do
        if [[ $1 == -- ]]; then
            delegated=@launched
            return
        elif _glim_takes_value "$1"; then
            (($# > 2)) || {
                _glim_offer_values "$values"
                return
            }
            [[ ! $option =~ ^--(namespace|context|kubeconfig|cluster|user|as|as-group)$ ]] ||
                kubectl_flags+=("$option=${2/#\~\//$HOME/}")
            shift
        elif [[ -z $command && $1 != -* && $1 != help ]]; then
            command=$1
            _glim_command "$command"
        elif [[ $1 != -* ]]; then
            # After the pods come probes or expressions, or a script's file.
            [[ -n $verbs || $operands != @pods ]] || operands=@nothing
            [[ $command != ask ]] || operands=@files
            verbs=''
        fi
        shift
    done
    if [[ $current == -* ]]; then
        for entry in "${options[@]}"; do _glim_offer "${entry%%|*}"$'\t'"${entry#*|*|*|}"; done
    elif [[ -z $command ]]; then
        _glim_commands
        _glim_offer "${commands[@]}"
    else
        _glim_offer_values "${verbs:-$operands}"
    fi
}
