# Completion for kubectl-glim under its own name. For `kubectl glim`, kubectl's own completion asks the same program.

function __kubectl_glim_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l lines (kubectl_complete-glim $words[2..] "$current")
    if test "$lines[-1]" = :4
        set -e lines[-1]
    else
        set lines (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current"))
    end
    printf '%s\n' "$option"$lines
end

complete -c kubectl-glim -f -a '(__kubectl_glim_candidates)'
