# shellcheck shell=bash
# The words come from --help, so they are always those of the installed program.

_plimsoll() {
  local current=${COMP_WORDS[COMP_CWORD]} command=() words
  ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")
  if [[ $current == -* ]]; then
    words=$("$1" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
  elif ((COMP_CWORD == 1)); then
    words=$("$1" --help 2>/dev/null | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _plimsoll plimsoll plimsolld plimsoll-aggregator
