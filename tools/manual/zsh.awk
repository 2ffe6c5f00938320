# Completions for zsh.

# For use within single quotes, in a specification of _arguments.
function escape(string) {
    gsub(/\[|\]|:/, "\\\\&", string)
    gsub(/'/, "'\\''", string)
    return string
}

function specify(c, o,    action) {
    if (value[c, o] == "")
        return flag[c, o] "[" escape(help[c, o]) "]"
    action = takes[c, o] == "words" ? "(" words[c, o] ")" : takes[c, o] == "files" ? "_files" : \
             takes[c, o] == "folders" ? "_files -/" : " "
    return (help[c, o] ~ /repeat/ ? "*" : "") flag[c, o] (flag[c, o] ~ /^--/ ? "=" : "+") \
           "[" escape(help[c, o]) "]:" escape(value[c, o]) ":" action
}

END {
    print "#compdef ptxlab\n\nlocal -a subcommands=("
    for (c = 1; c <= commands; c++)
        print "  '" name[c] ":" escape(summary[c]) "'"
    print ")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n  _describe command subcommands\n  return\nfi"
    print "shift words\n((CURRENT--))\ncase $words[1] in"
    for (c = 1; c <= commands; c++) {
        print name[c] ")\n  _arguments -S \\"
        for (o = 1; o <= options[c]; o++)
            print "    '" specify(c, o) "' \\"
        print "    '" (usage[c] ~ / -- / ? "*:::program:_normal" : "*:file:_files") "' ;;"
    }
    print "esac"
}
