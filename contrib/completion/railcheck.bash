# shellcheck shell=bash
# Bash completion for railcheck. Commands and options come from the program's own help.

_railcheck_ports() {
    local port device
    for port in /sys/class/infiniband/*/ports/*; do
        device=${port%/ports/*}
        [[ ! -e $port ]] || echo "${device##*/}/${port##*/}"
    done
}

_railcheck_commands() {
    "$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# Prints what may stand where the cursor is. $1 is the program, $2 the word, $3 the one before.
_railcheck_candidates() {
    local commands command='' word
    case $3 in
    --config) compgen -f -- "$2"; return ;;
    --state-dir | --sysfs) compgen -d -- "$2"; return ;;
    --node | --nodes) compgen -A hostname -- "$2"; return ;;
    --user) compgen -u -- "$2"; return ;;
    --scheduler) compgen -W 'slurm pbs none' -- "$2"; return ;;
    --verdict) compgen -W 'ok warn drain stop' -- "$2"; return ;;
    --port) compgen -W "$(_railcheck_ports)" -- "$2"; return ;;
    --job | --restarts | --exit-status | --for | --since) return ;;
    esac
    commands=$(_railcheck_commands "$1")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && $'\n'$commands$'\n' = *$'\n'"$word"$'\n'* ]] && command=$word
    done
    case $command:$2 in
    *:-*)
        compgen -W "$("$1" ${command:+"$command"} --help 2>/dev/null |
            sed -n 's/^  \(--[a-z-]*\) .*/\1/p')" -- "$2"
        ;;
    :*) compgen -W "$commands" -- "$2" ;;
    forget:*) compgen -W "$(_railcheck_ports)" -- "$2" ;;
    probe:* | trace:*) compgen -A hostname -- "$2" ;;
    esac
}

_railcheck() {
    local word=${2#=} before=$3
    # Bash splits --option=value into three words.
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $before != --@(config|state-dir|sysfs) ]] || compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(_railcheck_candidates "$1" "$word" "$before")
}

complete -F _railcheck railcheck
