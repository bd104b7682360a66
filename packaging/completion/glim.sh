# shellcheck shell=bash

_glim() {
    local words=() candidates delegated i
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]] && ((i < COMP_CWORD)) && declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
            return
        fi
        # bash makes three words of --option=value.
        if [[ ${COMP_WORDS[i]} != = ]]; then
            words+=("${COMP_WORDS[i]}")
        elif ((i == COMP_CWORD)); then
            words+=('')
        fi
    done
    _glim_candidates "${words[@]}"
    COMPREPLY=("${candidates[@]%%$'\t'*}")
    case $delegated in
    @files) compopt -o default ;;
    @folders) compopt -o dirnames ;;
    @commands | @launched)
        compopt -o default
        mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
        ;;
    esac
}

complete -F _glim glim
