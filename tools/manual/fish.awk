# Completions for fish.

function quote(string) {
    gsub(/'/, "'\\''", string)
    return "'" string "'"
}

END {
    for (c = 1; c <= commands; c++) {
        print "complete -c ptxlab -n __fish_use_subcommand -f -a " name[c] " -d " quote(summary[c])
        condition = quote("__fish_seen_subcommand_from " name[c] "; and not contains -- -- (commandline -opc)")
        for (o = 1; o <= options[c]; o++) {
            spelling = flag[c, o] ~ /^--/ ? "-l " substr(flag[c, o], 3) : "-s " substr(flag[c, o], 2)
            action = takes[c, o] == "words" ? " -x -a " quote(words[c, o]) : takes[c, o] == "files" ? " -r" : \
                     takes[c, o] == "folders" ? " -x -a '(__fish_complete_directories)'" : value[c, o] != "" ? " -x" : ""
            print "complete -c ptxlab -n " condition " " spelling action " -d " quote(help[c, o])
        }
    }
}
