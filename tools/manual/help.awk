# Reads the overview and each command's help, each after a line that begins with "==". For command c of `commands`
# it fills name[c], summary[c], usage[c], text[c, 1..lines[c]] and, for option o of options[c], flag[c, o],
# value[c, o], help[c, o] and takes[c, o]. The last is "files", "folders", "words" with words[c, o], or "".

function trim(string) {
    gsub(/^ +| +$/, "", string)
    return string
}

# The names of the engines that a line of help mentions.
function engines_in(string,    count, parts, i, found) {
    count = split(string, parts, /[^a-z-]+/)
    for (i = 1; i <= count; i++)
        if (parts[i] in is_engine)
            found = found " " parts[i]
    return trim(found)
}

function classify(c, o,    count, parts, i) {
    # The first list of engines is that of `run`, which has them all.
    if (value[c, o] == "ENGINE" && !knows_engines++) {
        count = split(help[c, o], parts, /( \(default\))?(, | or )/)
        for (i = 1; i <= count; i++)
            is_engine[parts[i]] = 1
    }
    if (value[c, o] == "ENGINE") {
        words[c, o] = engines_in(help[c, o])
    } else if (value[c, o] ~ /^[a-z0-9|]+$/) {
        words[c, o] = value[c, o]
        gsub(/\|/, " ", words[c, o])
    }
    takes[c, o] = words[c, o] != "" ? "words" : value[c, o] ~ /^(FILE|OUT|SOURCE)/ ? "files" : \
                  value[c, o] ~ /^(FOLDER|DIR)/ ? "folders" : ""
}

/^== ptxlab / { version = $3; next }
/^== / { c = number[$2]; in_option = 0; next }

!c && /^  [a-z]/ {
    name[number[$1] = ++commands] = $1
    summary[commands] = trim(substr($0, length($1) + 3))
    next
}
!c && /^Exit status: / { statuses = substr($0, 14); next }
!c && statuses != "" { statuses = statuses " " $0 }
!c && !/^Usage/ && NF && tagline == "" { tagline = $0 }
!c { next }

/^[Uu]sage: / { usage[c] = trim(substr($0, length("usage: ptxlab " name[c]) + 1)); next }
/^Options.*:$/ { next }
/^  -[-A-Za-z]/ {
    o = ++options[c]
    flag[c, o] = $1
    value[c, o] = substr($0, length($1) + 4, 1) == " " ? "" : $2
    help[c, o] = trim(substr($0, length($1) + length(value[c, o]) + 4))
    classify(c, o)
    in_option = 1
    next
}
in_option && /^   / { help[c, o] = help[c, o] " " trim($0); next }
{ text[c, ++lines[c]] = $0 }
