# shellcheck shell=bash disable=SC2154

# kubectl runs this with the words after `kubectl glim`. It takes candidates, one a line, and then a directive.
words=()
for word in "${@:-}"; do
    if [[ $word == --*=* ]]; then words+=("${word%%=*}" "${word#*=}"); else words+=("$word"); fi
done
_glim_candidates "${words[@]}"
((${#candidates[@]} == 0)) || printf '%s\n' "${candidates[@]}"
case $delegated in
@files) echo :0 ;;
@folders) echo :16 ;;
*) echo :4 ;; # not files
esac
