# shellcheck shell=bash
# Completion for kubectl-glim under its own name. For `kubectl glim`, kubectl's own completion asks the same program.

_kubectl_glim() {
    local words lines line=${COMP_LINE:0:COMP_POINT}
    read -ra words <<<"$line"
    [[ $line != *' ' ]] || words+=('')
    mapfile -t lines < <(kubectl_complete-glim "${words[@]:1}")
    ((${#lines[@]})) || return
    [[ ${lines[-1]} == :4 ]] || compopt -o default
    unset 'lines[-1]'
    COMPREPLY=("${lines[@]%%$'\t'*}")
}

complete -F _kubectl_glim kubectl-glim
