# The manual page.

function roff(string) {
    gsub(/\\/, "\\e", string)
    gsub(/-/, "\\-", string)
    gsub(/'/, "\\(aq", string)
    return string ~ /^\./ ? "\\&" string : string
}

# Indented lines keep their layout.
function print_text(c,    i, line, is_table, was_table, wants_paragraph) {
    for (i = 1; i <= lines[c]; i++) {
        if ((line = text[c, i]) == "") {
            wants_paragraph = i > 1
            continue
        }
        is_table = line ~ /^ /
        if (is_table != was_table)
            print is_table ? ".EX" : ".EE"
        if (wants_paragraph || (was_table && !is_table))
            print ".PP"
        print roff(line)
        was_table = is_table
        wants_paragraph = 0
    }
    if (was_table)
        print ".EE"
}

function print_command(c,    o) {
    print ".SS ptxlab " roff(trim(name[c] " " usage[c]))
    print_text(c)
    for (o = 1; o <= options[c]; o++) {
        if (flag[c, o] == "--help")
            continue
        print ".TP\n\\fB" roff(flag[c, o]) "\\fR" (value[c, o] == "" ? "" : " \\fI" roff(value[c, o]) "\\fR")
        print roff(help[c, o])
    }
}

# From the table in the library's page.
function print_environment(    line, cells, inside) {
    while ((getline line <(ENVIRON["DOCS"] "/library.md")) > 0) {
        if (line ~ /^## /)
            inside = line == "## Environment"
        if (inside && gsub(/`/, "", line) && split(line, cells, "|") == 4)
            print ".TP\n.B " trim(cells[2]) "\n" roff(trim(cells[3]))
    }
}

END {
    sub(/\.$/, "", tagline)
    print ".TH PTXLAB 1 \"\" \"ptxlab " version "\""
    print ".SH NAME\nptxlab \\- " tolower(substr(tagline, 1, 1)) substr(tagline, 2)
    print ".SH SYNOPSIS\n.B ptxlab\n.I COMMAND\n\\&...\n.br\n.B ptxlab\n.RI [ COMMAND ]\n.B \\-\\-help"
    print ".br\n.B ptxlab \\-\\-version\n.SH DESCRIPTION"
    for (c = 1; c <= commands; c++)
        print ".TP 9\n.B " name[c] "\n" roff(summary[c])
    print ".SH COMMANDS"
    for (c = 1; c <= commands; c++)
        print_command(c)
    print ".SH EXIT STATUS\n" roff(statuses) "\n.SH ENVIRONMENT"
    print_environment()
    print ".SH SEE ALSO\nThe full manual and the examples are in\n.I share/doc/ptxlab\nof the installation."
}
