# Completions for bash. Where they offer nothing, bash offers files.

END {
    print "_ptxlab() {\n    local words= word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}"
    print "    COMPREPLY=()"
    print "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]] || return 0"
    print "    # bash splits --name=value in three."
    print "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n    [[ $word != = ]] || word="
    print "    case $COMP_CWORD,${COMP_WORDS[1]},$previous,$word in"
    for (c = 1; c <= commands; c++)
        names = names " " name[c]
    print "    1,* | 2,help,*) words='" trim(names) " --help --version' ;;"
    for (c = 1; c <= commands; c++) {
        flags = ""
        for (o = 1; o <= options[c]; o++) {
            flags = flags " " flag[c, o]
            action = takes[c, o] == "words" ? "words='" words[c, o] "'" : takes[c, o] == "files" ? "return 0" : \
                     "compopt +o default" (takes[c, o] == "folders" ? " -o dirnames" : "")
            if (value[c, o] != "")
                print "    *," name[c] "," flag[c, o] ",*) " action " ;;"
        }
        print "    *," name[c] ",*,-*) words='" trim(flags) "' ;;"
    }
    print "    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}"
    print "complete -o default -F _ptxlab ptxlab"
}
